package queue

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"fission.local/fission/internal/brokers/broker"
	"fission.local/fission/internal/retry"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/trigger"
	"fission.local/fission/pkg/server/internal/storage/store"
)

type runner struct{ *Queues }

func (r runner) Refuse(obj *api.MessageQueueTrigger) error {
	_, _, err := r.brokers.For(&obj.Spec)
	return err
}

// current returns a trigger with its latest status, or nil if its spec has changed or it has gone.
// A deleted trigger's subscription may be removed before its run is told to stop, and must not be made again.
func (q *Queues) current(obj *api.MessageQueueTrigger) *api.MessageQueueTrigger {
	latest := store.Get[*api.MessageQueueTrigger](q.host.Cache, obj.Namespace, obj.Name)
	if latest == nil || latest.UID != obj.UID || latest.Generation != obj.Generation {
		return nil
	}
	return latest
}

func (r runner) Run(ctx context.Context, obj *api.MessageQueueTrigger, run *trigger.Run) {
	health := &health{run: run, reading: "reads " + obj.Spec.Topic + " from " + r.brokerName(obj)}
	pace, attempts := newPace(health.setSlowed), &broker.Attempts{}
	trigger.OnRelease(ctx, r.host.Cache, func(function api.Reference) {
		if function == (api.Reference{Namespace: obj.Namespace, Name: trigger.TargetOf(obj).Function}) {
			time.AfterFunc(routerLag, pace.released)
		}
	})
	retry.Until(ctx, retry.Patient, func() bool {
		latest := r.current(obj)
		if latest == nil {
			return true
		}
		b, err := r.open(ctx, obj)
		if err == nil {
			defer b.Close()
			subscription := r.subscriptionOf(latest)
			subscription.Attempts = attempts
			c := &consumer{Queues: r.Queues, obj: obj, run: run, broker: b, health: health, pace: pace}
			err = c.consume(ctx, subscription)
		}
		health.disconnected(fmt.Errorf("cannot read from %s: %s", r.brokerName(obj), trigger.Brief(err.Error())))
		return false
	})
}

// routerLag lets the routers hear of a release too. An attempt at the old version would begin another long wait.
const routerLag = 250 * time.Millisecond

// Wait subscribes a trigger that does not run yet, or it would miss what is published until it does.
// A paused one leaves an outside broker alone, since it may be a copy of a trigger that runs elsewhere.
func (r runner) Wait(ctx context.Context, obj *api.MessageQueueTrigger, report func()) {
	report = sync.OnceFunc(report)
	defer report()
	switch name := r.brokerName(obj); {
	case name == "",
		name == builtinName && !obj.Spec.QueueSettings().OnlyNew,
		name != builtinName && api.PauseOf(obj) != api.NotPaused:
		return
	}
	defer time.AfterFunc(5*time.Second, report).Stop()
	retry.Until(ctx, retry.Patient, func() bool {
		defer report()
		latest := r.current(obj)
		if latest == nil {
			return true
		}
		b, err := r.open(ctx, obj)
		if err != nil {
			return false
		}
		defer b.Close()
		if b.Subscribe(ctx, r.subscriptionOf(latest)) != nil {
			return false
		}
		r.savePosition(ctx, b, obj, r.subscriptionOf(latest))
		return true
	})
}

// consumer is a trigger's broker.Handler, for one connection.
type consumer struct {
	*Queues
	obj    *api.MessageQueueTrigger
	run    *trigger.Run
	broker broker.Broker
	health *health
	pace   *pace

	subscribed       chan struct{}
	replaySubscribed atomic.Bool
}

func (c *consumer) consume(ctx context.Context, subscription broker.Subscription) error {
	c.subscribed = make(chan struct{})
	watching, stop := context.WithCancel(ctx)
	defer stop()
	go c.watchProgress(watching, subscription)
	return c.broker.Consume(ctx, subscription, c)
}

// watchProgress keeps the last figures while the broker cannot tell.
func (c *consumer) watchProgress(ctx context.Context, subscription broker.Subscription) {
	counts, saves := time.Tick(2*time.Second), time.Tick(10*time.Second)
	select {
	case <-c.subscribed:
		c.savePosition(ctx, c.broker, c.obj, subscription)
	case <-ctx.Done():
	}
	for {
		select {
		case <-counts:
			if backlog, err := c.broker.Backlog(ctx, subscription); err == nil {
				c.run.UpdateStatus(func(status *api.TriggerStatus) { status.Backlog = backlog })
			}
		case <-saves:
			c.savePosition(ctx, c.broker, c.obj, subscription)
		case <-ctx.Done():
			return
		}
	}
}

func (c *consumer) Subscribed() {
	close(c.subscribed)
	c.health.connected()
}

func (c *consumer) Lost(count int64, where string) {
	loss := fmt.Sprintf("at %s, the broker had deleted %s of topic %s before they were read",
		time.Now().UTC().Format(time.RFC3339), where, c.obj.Spec.Topic)
	slog.Error("a queue trigger has lost messages", "object", api.KeyOf(c.obj).Path(), "loss", loss)
	c.run.UpdateStatus(func(status *api.TriggerStatus) {
		status.LostMessages += count
		status.LastLoss = loss
	})
	c.health.setLoss(loss)
}
