package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/executor/rollout"
	"fission.local/fission/pkg/server/internal/storage/store"
)

// syncTimeout bounds each wait for a watch, the routers or the store. Attempts have their own limits.
const syncTimeout = 45 * time.Second

// Hold keeps the functions and routes that depend on some objects as they are, until Release
// or the end of the lease. The objects can then be written one by one, and take effect as one.
func (e *Executor) Hold(id string, keys []api.Key, lease time.Duration) error {
	h := hold{keys: map[api.Key]struct{}{}, until: time.Now().Add(lease)}
	for _, key := range keys {
		for _, dependent := range dependents(e.config.Cache, key, nil) {
			h.keys[dependent] = struct{}{}
		}
	}
	var refusal error
	err := e.loop.do(func() {
		if p := e.proposals[id]; p != nil && p.withdrawn {
			refusal = apierrors.NewConflict(schema.GroupResource{Resource: "changes"}, id, errors.New("it was superseded"))
			return
		}
		e.holds[id] = h
	})
	return cmp.Or(err, refusal)
}

// Release ends the hold and the proposal with this id, if any, and returns once every router serves some writes.
// It waits for the new versions of the functions that they change, except those that are named: see Await.
func (e *Executor) Release(ctx context.Context, id string, writes []store.Write, named api.Rollout,
) ([]api.RolloutFailure, error) {
	cache, written := e.config.Cache, map[api.Key]bool{}
	watching, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	for _, write := range writes {
		if err := cache.Await(watching, write); err != nil {
			return nil, fmt.Errorf("the executor's watch has not seen it: %w", err)
		}
		written[write.Key] = write.Deleted == ""
	}
	w := newWaiter(func(f *function) *rollout.Cause { return failureOfWrites(f, written) })
	return wait(ctx, e, w, func() {
		e.changed(e.holds.end(id)...)
		e.endProposals(id)
		seen := map[*function]bool{}
		for _, f := range e.retry(named) {
			f.commanded, seen[f] = true, true
		}
		for _, write := range writes { // The watch's own notices may still be on their way.
			for _, f := range e.changed(dependents(cache, write.Key, nil)...) {
				key := keyOf(api.KindFunction, f.key)
				created := written[key] && generationOf(cache, key) == 1
				if !seen[f] && !created && write.Deleted == "" && !write.Incidental {
					seen[f], w.members = true, append(w.members, f)
				}
			}
		}
		e.request(w.members, rollout.Requested{Level: rollout.TryNew})
	})
}

// retry has the functions that a command names tried afresh. That supersedes any proposal that they are part of.
func (e *Executor) retry(command api.Rollout) []*function {
	named := e.invalidateAll(command.Functions)
	for _, f := range named {
		f.quick, f.release.unread = command.Quick, nil
		if f.proposal != nil {
			e.withdraw(f.proposal, []api.RolloutFailure{api.Superseded(api.Reference(f.key))})
		}
	}
	e.request(named, rollout.Requested{
		Level: rollout.Retry, Force: command.Force, Quick: command.Quick, Recheck: command.Check != "",
		Rollback: command.Rollback,
	})
	return named
}

func (e *Executor) invalidateAll(names []api.Reference) (all []*function) {
	for _, name := range names {
		all = append(all, e.functions.invalidate(driver.Key(name)))
	}
	return all
}

func generationOf(cache *store.Cache, key api.Key) int64 {
	if obj := cache.Lookup(key); obj != nil {
		return obj.GetGeneration()
	}
	return 0
}

// Await does what api.Client.AwaitChange describes.
func (e *Executor) Await(
	ctx context.Context, functions []api.Reference, follow func(api.BuildProgress),
) ([]api.RolloutFailure, error) {
	defer e.followReleases(functions, follow)()
	w := newWaiter(latestFailure)
	w.awaitsBuilds = true
	return wait(ctx, e, w, func() {
		w.members = e.invalidateAll(functions)
		e.request(w.members, rollout.Requested{Level: rollout.Verify})
	})
}

func latestFailure(f *function) *rollout.Cause { return f.rollout.Failure(f.rollout.Latest) }

// failureOfWrites is how some writes have failed to reach a function whose last good version goes on serving.
func failureOfWrites(f *function, written map[api.Key]bool) *rollout.Cause {
	if !f.rollout.HasFallback() || f.rollout.UpToDate() {
		return nil
	}
	for key, obj := range f.serving.reads {
		if written[key] && (obj == nil || isCopy(obj)) {
			return cmp.Or(f.rollout.Failure(f.rollout.Refreshed), latestFailure(f))
		}
	}
	if written[api.KeyOf(f.object)] || written[packageOf(f.object)] {
		return latestFailure(f)
	}
	return nil
}
