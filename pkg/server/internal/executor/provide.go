package executor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/executor/rollout"
)

// fallbackAfter is how long the call that starts a new version waits for it, before the old one starts too.
const fallbackAfter = 5 * time.Second

// specialize loads a poolmgr function into generic instances while requests wait for one.
func (r *reconciliation) specialize() {
	e, f := r.e, r.f
	if f.isBackground() || f.awaitsData() {
		return
	}
	want := instancesFor(f, r.use.demand)
	if keepsData(f.serving.load) { // A release may have stopped the instance that it should have.
		want = max(want, r.keep)
	}
	startedByCall := f.rollout.Attempting() && f.rollout.Request.Level == rollout.Unasked
	if f.rollout.NeedsInstance() {
		want = max(want, 1)
	} else if startedByCall && len(f.current(serving)) == 0 && r.now.Sub(f.rollout.Began) < fallbackAfter {
		return // The waiting requests are likely to get the new version.
	}
	if want == 0 || r.now.Before(f.backoff.RetryAt) {
		return
	}
	e.pools.use(f.serving.load.Environment)
	if f.starts.ctx == nil {
		f.starts.ctx, f.starts.cancel = context.WithCancel(e.loop.ctx)
	}
	ctx, load := f.starts.ctx, f.serving.load
	allowed := load.Function.Spec.MaxInstances() - len(f.current(serving, surplus, retiring))
	for ; f.starts.count < startsAtOnce(want, len(f.current(serving)), allowed); f.starts.count++ {
		r.startFromPool(ctx, load, func(err error) {
			f.starts.count--
			if err != nil {
				startFailed(f, &e.events, load.Version, err)
			}
			e.functions.touch(f.key)
		})
	}
}

// startFromPool loads an instance in the background. One that callers wait for counts towards its pool's peak.
func (r *reconciliation) startFromPool(ctx context.Context, load *driver.Load, done func(error)) {
	e, began, awaited := r.e, r.now, r.use.demand > 0 && !keepsData(load)
	e.loop.start(ctx, func() error { return specialize(ctx, e.config.Driver, load) }, func(err error) {
		if p := e.pools.byEnvironment[nameOf(api.KeyOf(load.Environment))]; p != nil && awaited && err == nil {
			p.peak.add(began, time.Now())
		}
		done(err)
	})
}

func specialize(ctx context.Context, d driver.Driver, load *driver.Load) error {
	timeout := load.Function.Spec.StartTimeout()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := d.Specialize(ctx, load)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("the function did not load within %s (--specializationtimeout): %w", timeout, err)
	}
	return err
}

// replicaLoad is what the function's one set of replicas should run, or nil if it needs none.
func replicaLoad(f *function) *driver.Load {
	for _, load := range []*driver.Load{candidateLoad(f), f.serving.load} {
		if load != nil && !usesPool(load) {
			return load
		}
	}
	return nil
}

// keepReplicas tells the driver how many replicas a newdeploy or container function should have.
func (r *reconciliation) keepReplicas(load *driver.Load) {
	f := r.f
	desired := driver.Replicas{Load: load, Count: r.keep, Candidate: load != f.serving.load}
	if desired.Candidate {
		desired.Count = min(max(len(f.current(serving)), 1), load.Function.Spec.MaxInstances())
	}
	if load.Autoscaled {
		desired.Count = min(desired.Count, 1)
	}
	if f.replicas != nil && !desired.Candidate {
		// The count falls only as instances drain, or the driver could choose a busy one to go.
		desired.Count = max(desired.Count, min(f.replicas.Count, len(f.current(serving, surplus))))
	}
	for _, i := range r.drained {
		if i.state == surplus {
			desired.Shed = append(desired.Shed, i.ID)
		}
	}
	if desired.Count == 0 {
		f.health = health{} // Nothing is being started any more, so the next request tries afresh.
	}
	if old := f.replicas; old == nil || old.Load != load || old.Count != desired.Count ||
		old.Candidate != desired.Candidate || len(desired.Shed) > 0 {
		f.replicas = &desired
		r.e.config.Driver.KeepReplicas(desired)
	}
}
