// Package queue runs message queue triggers, and serves the topics' HTTP API.
package queue

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/internal/limits"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/store"
	"fission.local/fission/pkg/server/internal/trigger"
	"fission.local/fission/pkg/server/internal/trigger/broker"
)

// Queues connects triggers and publishers with their brokers.
type Queues struct {
	host    trigger.Host
	builtin *broker.Builtin
}

// New keeps the built-in broker's topics in dir.
func New(host trigger.Host, dir string, bounds limits.Limits) *Queues {
	q := &Queues{host: host}
	q.builtin = &broker.Builtin{Dir: dir, Limits: bounds.WithDefaults(), Readers: q.readers}
	return q
}

// Run serves every message queue trigger until ctx ends.
func (q *Queues) Run(ctx context.Context) {
	var group sync.WaitGroup
	defer group.Wait()
	group.Go(func() { q.forgetEnded(ctx) })
	trigger.Supervise(ctx, q.host, runner{q})
}

// Close stops the built-in broker, once Run has returned and nothing publishes any more.
func (q *Queues) Close() { q.builtin.Close() }

func (q *Queues) open(obj *api.MessageQueueTrigger) (broker.Broker, error) {
	address := obj.Spec.QueueSettings().Server
	if address == "" {
		return q.builtin.Namespace(obj.Namespace)
	}
	secret := store.Get[*corev1.Secret](q.host.Cache, obj.Namespace, obj.Spec.Secret)
	if secret == nil && obj.Spec.Secret != "" {
		return nil, fmt.Errorf("secret %q does not exist", obj.Spec.Secret)
	}
	return broker.DialNATS(address, secret)
}

func brokerName(obj *api.MessageQueueTrigger) string {
	return cmp.Or(obj.Spec.QueueSettings().Server, "the built-in broker")
}

func subscriptionOf(obj *api.MessageQueueTrigger) broker.Subscription {
	topic := sha256.Sum256([]byte(obj.Spec.Topic))
	return broker.Subscription{Name: fmt.Sprintf("fission-%s-%x", obj.UID, topic[:4]), Topic: obj.Spec.Topic, QueueSettings: obj.Spec.QueueSettings()}
}

func runnable(obj *api.MessageQueueTrigger) bool {
	return obj.Spec.Unsupported() == nil && api.Validate(obj) == nil
}

func (q *Queues) readers(namespace, topic string) (names []string) {
	for _, obj := range store.All[*api.MessageQueueTrigger](q.host.Cache) {
		if obj.Namespace == namespace && obj.Spec.Topic == topic && runnable(obj) && obj.Spec.QueueSettings().Server == "" {
			names = append(names, subscriptionOf(obj).Name)
		}
	}
	return names
}

// forgetEnded removes the subscription of a trigger that is deleted, or moves to another topic or
// broker. It tries once: one that is left behind holds back no message of the built-in broker.
func (q *Queues) forgetEnded(ctx context.Context) {
	ended := make(chan *api.MessageQueueTrigger)
	q.host.Cache.OnChange(ctx, api.KindMessageQueueTrigger, func(before, after api.Object) {
		old, _ := before.(*api.MessageQueueTrigger)
		latest, _ := after.(*api.MessageQueueTrigger)
		if old == nil || latest != nil && subscriptionOf(old).Name == subscriptionOf(latest).Name && brokerName(old) == brokerName(latest) || !runnable(old) {
			return
		}
		select {
		case ended <- old:
		case <-ctx.Done():
		}
	})
	for {
		select {
		case old := <-ended:
			if err := q.unsubscribe(ctx, old); err != nil {
				slog.Warn("cannot remove a trigger's subscription", "object", store.KeyOf(old).String(), "error", err)
			}
		case <-ctx.Done():
			return
		}
	}
}

func (q *Queues) unsubscribe(ctx context.Context, obj *api.MessageQueueTrigger) error {
	b, err := q.open(obj)
	if err != nil {
		return err
	}
	defer b.Close()
	return b.Unsubscribe(ctx, subscriptionOf(obj))
}
