package store

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"

	"fission.local/fission/pkg/server/api"
)

// Queue hands out the keys of objects that need attention, each to one worker at a time.
type Queue struct {
	workqueue.TypedRateLimitingInterface[api.Key]
}

// NewQueue returns an empty queue. Run shuts it down.
func NewQueue() Queue {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[api.Key](50*time.Millisecond, 30*time.Second)
	return Queue{workqueue.NewTypedRateLimitingQueue(backoff)}
}

// Follow queues each object of a kind when it changes or goes, and also when an object
// of one of the referenced kinds that it names does.
func (q Queue) Follow(ctx context.Context, c *Cache, kind api.Kind, referenced ...api.Kind) {
	c.OnChange(ctx, kind, func(old, latest api.Object) { q.Add(api.KeyOf(cmp.Or(latest, old))) })
	for _, other := range referenced {
		c.OnLaterChange(ctx, other, func(old, latest api.Object) {
			for _, referrer := range c.Referrers(kind, api.KeyOf(cmp.Or(latest, old))) {
				q.Add(api.KeyOf(referrer))
			}
		})
	}
}

// Run calls reconcile for each key until ctx ends. A key that fails comes back after a delay.
func (q Queue) Run(ctx context.Context, workers int, reconcile func(context.Context, api.Key) error) {
	context.AfterFunc(ctx, q.ShutDown)
	var group sync.WaitGroup
	for range workers {
		group.Go(func() {
			for {
				key, closed := q.Get()
				if closed || ctx.Err() != nil {
					return
				}
				if err := reconcile(ctx, key); err != nil && ctx.Err() == nil {
					slog.Warn("will try again", "object", key.Path(), "error", err)
					q.AddRateLimited(key)
				} else {
					q.Forget(key)
				}
				q.Done(key)
			}
		})
	}
	group.Wait()
}
