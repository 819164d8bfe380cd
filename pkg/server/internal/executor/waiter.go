package executor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/executor/rollout"
	"fission.local/fission/pkg/server/internal/storage/store"
)

// waiter is a command that waits for the rollouts of some functions, and then for the routers.
type waiter struct {
	members      []*function
	awaitsBuilds bool
	failureOf    func(*function) *rollout.Cause

	failures []api.RolloutFailure
	// unsaved are the functions whose stored status would mislead if the command returned before it is written.
	unsaved         []api.Key
	seq             uint64 // The update that completes it, once that is known.
	decided, served chan struct{}
}

func newWaiter(failureOf func(*function) *rollout.Cause) *waiter {
	return &waiter{failureOf: failureOf, decided: make(chan struct{}), served: make(chan struct{})}
}

// wait runs prepare on the executor's goroutine, and returns once the routers serve the outcome.
func wait(ctx context.Context, e *Executor, w *waiter, prepare func()) ([]api.RolloutFailure, error) {
	e.loop.post(func() {
		prepare()
		e.waiters[w] = struct{}{}
	})
	defer e.loop.post(func() { delete(e.waiters, w) })
	select {
	case <-w.decided:
	case <-e.loop.stopped:
		return nil, errStopped
	case <-ctx.Done():
		return nil, fmt.Errorf("the new version is still starting: %w", ctx.Err())
	}
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	select {
	case <-w.served:
		e.statuses.await(ctx, w.unsaved)
		return w.failures, nil
	case <-e.loop.stopped:
		return nil, errStopped
	case <-ctx.Done():
	}
	var behind []string
	_ = e.loop.do(func() { behind = e.routers.behind(w.seq) })
	return nil, fmt.Errorf("router %s has not acknowledged it: %w", strings.Join(behind, ", "), ctx.Err())
}

func (w *waiter) waitsFor(f *function) bool {
	onlyBuilding := f.rollout.Latest.Building() && f.rollout.Phase == rollout.Idle
	return f.outdated || f.awaitsWorkers() ||
		f.rollout.Request.Level != rollout.Unasked && (w.awaitsBuilds || !onlyBuilding)
}

func (w *waiter) decide(cache *store.Cache, seq uint64) {
	for _, f := range w.members {
		if f.object == nil {
			continue
		}
		why := w.failureOf(f)
		if why != nil {
			w.failures = append(w.failures, report(f, f.rollout.Latest, why))
		}
		// With the old status, a restart would run the release command again, or give the data to the old version.
		lasting := f.object.Spec.Release != "" || f.object.Spec.KeepsData()
		key := keyOf(api.KindFunction, f.key)
		// A workflow's next run would likewise keep the old revision.
		inWorkflow := len(store.Referrers[*api.Workflow](cache, key)) > 0
		if why != nil || lasting || inWorkflow || showsTrouble(cache.Lookup(key)) {
			w.unsaved = append(w.unsaved, key)
		}
	}
	slices.SortFunc(w.failures, func(a, b api.RolloutFailure) int { return cmp.Compare(a.Function.Name, b.Function.Name) })
	w.seq = seq
	close(w.decided)
}

// report is the failure of a version as a command hears of it.
func report(f *function, version rollout.Version, why *rollout.Cause) api.RolloutFailure {
	failure := api.RolloutFailure{Function: api.Reference(f.key), Reason: why.Reason, Message: why.Message}
	if f.rollout.HasFallback() && version.ID != f.rollout.Serving {
		failure.Kept, failure.Revision = true, f.serving.revision
	}
	return failure
}

type waiters map[*waiter]struct{}

// advance comes after an update has been sent.
func (all waiters) advance(cache *store.Cache, routers *routers) {
	for w := range all {
		if w.seq == 0 && !slices.ContainsFunc(w.members, w.waitsFor) {
			w.decide(cache, routers.seq)
		}
		if w.seq != 0 && routers.acknowledged() >= w.seq {
			close(w.served)
			delete(all, w)
		}
	}
}
