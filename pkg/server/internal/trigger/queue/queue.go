// Package queue runs message queue triggers, and serves the topics' HTTP API.
package queue

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"

	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/internal/brokers"
	"fission.local/fission/internal/brokers/broker"
	"fission.local/fission/internal/brokers/nats"
	"fission.local/fission/internal/limits"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/store"
	"fission.local/fission/pkg/server/internal/trigger"
)

// Queues connects triggers and publishers with their brokers.
type Queues struct {
	host    trigger.Host
	builtin *nats.Builtin
}

// New keeps the built-in broker's topics in dir.
func New(host trigger.Host, dir string, bounds limits.Limits) *Queues {
	q := &Queues{host: host}
	q.builtin = &nats.Builtin{Dir: dir, Limits: bounds.WithDefaults(), Readers: q.readers}
	return q
}

// Run serves every message queue trigger until ctx ends.
func (q *Queues) Run(ctx context.Context) {
	q.removeUnusedSubscriptions(ctx)
	trigger.Supervise(ctx, q.host, runner{q})
}

// Close stops the built-in broker, once Run has returned and nothing publishes any more.
func (q *Queues) Close() { q.builtin.Close() }

const builtinName = "the built-in broker"

// brokerName is "" for a trigger that cannot run.
func brokerName(obj *api.MessageQueueTrigger) string {
	kind, _, err := brokers.For(&obj.Spec)
	if err != nil || api.Validate(obj) != nil {
		return ""
	}
	return cmp.Or(kind.Address(&obj.Spec), builtinName)
}

func (q *Queues) open(ctx context.Context, obj *api.MessageQueueTrigger) (broker.Broker, error) {
	kind, _, err := brokers.For(&obj.Spec)
	switch {
	case err != nil:
		return nil, err
	case kind.Address(&obj.Spec) == "":
		return q.builtin.Namespace(obj.Namespace)
	case obj.Spec.Secret == "":
		return kind.Dial(ctx, &obj.Spec, nil)
	}
	secret := store.Get[*corev1.Secret](q.host.Cache, obj.Namespace, obj.Spec.Secret)
	if secret == nil {
		return nil, fmt.Errorf("secret %q does not exist", obj.Spec.Secret)
	}
	return kind.Dial(ctx, &obj.Spec, secret.Data)
}

func subscriptionOf(obj *api.MessageQueueTrigger) broker.Subscription {
	topic := sha256.Sum256([]byte(obj.Spec.Topic))
	return broker.Subscription{Name: fmt.Sprintf("fission-%s-%x", obj.UID, topic[:4]), Spec: &obj.Spec}
}

func (q *Queues) readers(namespace, topic string) (names []string) {
	for _, obj := range store.All[*api.MessageQueueTrigger](q.host.Cache) {
		if obj.Namespace == namespace && obj.Spec.Topic == topic && brokerName(obj) == builtinName {
			names = append(names, subscriptionOf(obj).Name)
		}
	}
	return names
}

// removeUnusedSubscriptions unsubscribes a trigger that is deleted, or moves to another topic or broker.
// It tries once: a subscription that is left behind holds back no message of the built-in broker.
func (q *Queues) removeUnusedSubscriptions(ctx context.Context) {
	q.host.Cache.OnChange(ctx, api.KindMessageQueueTrigger, func(before, after api.Object) {
		old, _ := before.(*api.MessageQueueTrigger)
		latest, _ := after.(*api.MessageQueueTrigger)
		if old == nil || brokerName(old) == "" {
			return
		}
		// A trigger that has become invalid keeps its progress, for when it is fixed.
		if latest != nil && subscriptionOf(old).Name == subscriptionOf(latest).Name &&
			(brokerName(latest) == "" || brokerName(latest) == brokerName(old)) {
			return
		}
		b, err := q.open(ctx, old)
		if err == nil {
			defer b.Close()
			err = b.Unsubscribe(ctx, subscriptionOf(old))
		}
		if err != nil {
			slog.Warn("cannot remove a trigger's subscription", "object", store.KeyOf(old).String(), "error", err)
		}
	})
}
