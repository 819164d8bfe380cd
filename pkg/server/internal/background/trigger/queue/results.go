package queue

import (
	"context"
	"fmt"

	"fission.local/fission/internal/brokers/broker"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/trigger"
)

// Publish stores a message on a topic of the built-in broker.
func (q *Queues) Publish(ctx context.Context, namespace, topic string, message api.Message) error {
	b, err := q.builtin.Namespace(namespace)
	if err != nil {
		return err
	}
	defer b.Close()
	return q.publishWithinLimit(ctx, b, topic, message)
}

// Respond publishes the answer to a replayed message on its trigger's response topic, if there is one.
func (q *Queues) Respond(
	ctx context.Context, obj *api.MessageQueueTrigger, call trigger.Call, answer trigger.Answer,
) error {
	if obj.Spec.ResponseTopic == "" {
		return nil
	}
	b, err := q.open(ctx, obj)
	if err != nil {
		return err
	}
	defer b.Close()
	return q.publishWithinLimit(ctx, b, obj.Spec.ResponseTopic, responseTo(call, answer))
}

func (q *Queues) publishWithinLimit(ctx context.Context, b broker.Broker, topic string, message api.Message) error {
	if limit := q.builtin.Limits.MessageBytes; int64(len(message.Data)) > limit {
		return fmt.Errorf("%w: the limit is %d bytes (--max-message-size)", broker.ErrTooLarge, limit)
	}
	return b.Publish(ctx, topic, message)
}
