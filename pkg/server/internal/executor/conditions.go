package executor

import (
	"context"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/executor/rollout"
	"fission.local/fission/pkg/server/internal/storage/store"
)

func ready(holds bool, why *rollout.Cause) metav1.Condition {
	return store.Condition(api.ConditionReady, holds, why.Reason, why.Message)
}

// conditions writes routes' Ready conditions in the background, so that no request waits for the store.
type conditions struct {
	store store.Store
	cache *store.Cache
	queue store.Queue

	mu     sync.Mutex
	wanted map[api.Key]metav1.Condition
}

func newConditions(s store.Store, cache *store.Cache) *conditions {
	return &conditions{store: s, cache: cache, queue: store.NewQueue(), wanted: map[api.Key]metav1.Condition{}}
}

func (c *conditions) set(key api.Key, condition metav1.Condition) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.wanted[key] != condition {
		c.wanted[key] = condition
		c.queue.Add(key)
	}
}

func (c *conditions) run(ctx context.Context) {
	// Following the objects corrects a condition that is out of date after any write.
	c.queue.Follow(ctx, c.cache, api.KindHTTPTrigger)
	c.queue.Run(ctx, 4, func(ctx context.Context, key api.Key) error {
		c.mu.Lock()
		obj := c.cache.Lookup(key)
		condition, known := c.wanted[key]
		if obj == nil {
			delete(c.wanted, key)
		}
		c.mu.Unlock()
		if obj == nil || !known {
			return nil
		}
		return store.SetCondition(ctx, c.store, obj, condition)
	})
}
