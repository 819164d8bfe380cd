// Package queue runs message queue triggers, and serves the topics' HTTP API.
package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/internal/brokers"
	"fission.local/fission/internal/brokers/broker"
	"fission.local/fission/internal/brokers/nats"
	"fission.local/fission/internal/limits"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/async"
	"fission.local/fission/pkg/server/internal/background/trigger"
	"fission.local/fission/pkg/server/internal/storage/store"
)

// Config configures Queues.
type Config struct {
	// Dir holds the built-in broker's topics, unless Cluster is set.
	Dir     string
	Cluster *nats.Cluster
	Limits  limits.Limits
	Brokers brokers.Defaults
	// Calls keeps the failed messages that have no error topic, and runs those that are replayed.
	Calls *async.Calls
}

// Queues connects triggers and publishers with their brokers.
type Queues struct {
	host    trigger.Host
	brokers brokers.Defaults
	calls   *async.Calls
	builtin *nats.Builtin
	// replaying makes replays take turns, or two at once could each take the same message.
	replaying sync.Mutex
	// importing does the same for restores.
	importing sync.Mutex
}

// New starts nothing.
func New(host trigger.Host, config Config) *Queues {
	q := &Queues{host: host, brokers: config.Brokers, calls: config.Calls}
	q.builtin = &nats.Builtin{
		Dir: config.Dir, Cluster: config.Cluster, Limits: config.Limits.WithDefaults(), Readers: q.readers,
	}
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
func (q *Queues) brokerName(obj *api.MessageQueueTrigger) string {
	kind, _, err := q.brokers.For(&obj.Spec)
	if err != nil || api.Validate(obj) != nil {
		return ""
	}
	return cmp.Or(kind.Address(&obj.Spec), builtinName)
}

func (q *Queues) open(ctx context.Context, obj *api.MessageQueueTrigger) (broker.Broker, error) {
	kind, _, err := q.brokers.For(&obj.Spec)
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

// readers are the triggers that read a topic of the built-in broker, and those that have it as their error topic.
func (q *Queues) readers(namespace, topic string) (readers []nats.Reader) {
	for _, obj := range store.All[*api.MessageQueueTrigger](q.host.Cache) {
		if obj.Namespace != namespace || obj.Spec.Topic != topic && obj.Spec.ErrorTopic != topic ||
			q.brokerName(obj) != builtinName {
			continue
		}
		reader := nats.Reader{Subscription: q.subscriptionOf(obj), Trigger: obj.Name}
		reader.Wants = func(message api.Message) bool { return !doneBefore(obj, message) }
		if obj.Spec.ErrorTopic == topic {
			reader.Subscription = q.replayOf(obj)
			reader.Wants = func(message api.Message) bool { return awaitsReplay(obj, message) }
		}
		readers = append(readers, reader)
	}
	return readers
}

// removeUnusedSubscriptions unsubscribes a trigger that is deleted, or moves to another topic or broker.
// It tries once: a subscription that is left behind holds back no message of the built-in broker.
func (q *Queues) removeUnusedSubscriptions(ctx context.Context) {
	q.host.Cache.OnChange(ctx, api.KindMessageQueueTrigger, func(before, after api.Object) {
		old, _ := before.(*api.MessageQueueTrigger)
		latest, _ := after.(*api.MessageQueueTrigger)
		if old == nil || q.brokerName(old) == "" {
			return
		}
		// A trigger that has become invalid keeps its progress, for when it is fixed.
		if latest != nil && subscriptionName(old) == subscriptionName(latest) &&
			(q.brokerName(latest) == "" || q.brokerName(latest) == q.brokerName(old)) {
			return
		}
		b, err := q.open(ctx, old)
		if err == nil {
			defer b.Close()
			err = b.Unsubscribe(ctx, q.subscriptionOf(old))
			if latest == nil && old.Spec.ErrorTopic != "" {
				err = errors.Join(err, b.Unsubscribe(ctx, q.replayOf(old)))
			}
		}
		if err != nil {
			slog.Warn("cannot remove a trigger's subscription", "object", api.KeyOf(old).Path(), "error", err)
		}
	})
}
