package queue

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"fission.local/fission/internal/brokers/broker"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/store"
)

func subscriptionName(obj *api.MessageQueueTrigger) string {
	topic := sha256.Sum256([]byte(obj.Spec.Topic))
	return fmt.Sprintf("fission-%s-%x", obj.UID, topic[:4])
}

func (q *Queues) subscriptionOf(obj *api.MessageQueueTrigger) broker.Subscription {
	return broker.Subscription{
		Name: subscriptionName(obj), Spec: &obj.Spec, Created: obj.CreationTimestamp.Time,
		From: q.storedPosition(obj, obj.Spec.Topic),
	}
}

// replayOf is how far a trigger's error topic has been replayed.
func (q *Queues) replayOf(obj *api.MessageQueueTrigger) broker.Subscription {
	return broker.Subscription{
		Name: "fission-replay-" + string(obj.UID), Spec: &api.MessageQueueTriggerSpec{Topic: obj.Spec.ErrorTopic},
		From: q.storedPosition(obj, obj.Spec.ErrorTopic), Replay: true,
	}
}

func (q *Queues) storedPosition(obj *api.MessageQueueTrigger, topic string) api.QueuePosition {
	for _, position := range obj.Status.Positions {
		if position.Topic == topic && position.Broker == q.brokerName(obj) {
			return position
		}
	}
	return api.QueuePosition{}
}

// savePosition copies a position on an outside broker to the trigger's status. Kafka forgets a group that has had
// no member for a week, and a dump may be made while the broker is away. A failure leaves the last copy.
func (q *Queues) savePosition(
	ctx context.Context, b broker.Broker, obj *api.MessageQueueTrigger, subscription broker.Subscription,
) {
	if !api.ReadsOutsideBroker(obj) {
		return
	}
	position, err := b.Position(ctx, subscription)
	latest := q.current(obj)
	if err != nil || len(position.Next) == 0 || latest == nil || !q.setPosition(latest.DeepCopy(), position) {
		return
	}
	_ = store.ChangeStatus(ctx, q.host.Store, obj, func(latest *api.MessageQueueTrigger) bool {
		return latest.Generation == obj.Generation && q.setPosition(latest, position)
	})
}

// setPosition also drops those in topics that the trigger has left. It reports whether it changed anything.
func (q *Queues) setPosition(obj *api.MessageQueueTrigger, position api.QueuePosition) bool {
	position.Broker = q.brokerName(obj)
	var positions []api.QueuePosition
	for _, topic := range []string{obj.Spec.Topic, obj.Spec.ErrorTopic} {
		if topic == position.Topic {
			positions = append(positions, position)
		} else {
			positions = append(positions, q.storedPosition(obj, topic))
		}
	}
	positions = slices.DeleteFunc(positions, func(kept api.QueuePosition) bool { return len(kept.Next) == 0 })
	changed := !equality.Semantic.DeepEqual(positions, obj.Status.Positions)
	obj.Status.Positions = positions
	return changed
}
