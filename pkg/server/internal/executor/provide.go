package executor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"fission.local/fission/pkg/server/internal/driver"
)

// specialize loads a poolmgr function into generic instances while requests wait for one.
func (r *reconciliation) specialize() {
	e, f := r.e, r.f
	want := instancesFor(f.load, r.use.demand)
	if !f.handoverEnds.IsZero() {
		want = max(want, 1)
	}
	if want == 0 || r.now.Before(f.backoff.RetryAt) {
		return
	}
	e.pools.fill(driver.Key(f.load.Function.Spec.Environment))
	if f.starts.ctx == nil {
		f.starts.ctx, f.starts.cancel = context.WithCancel(e.loop.ctx)
	}
	ctx, load := f.starts.ctx, f.load
	room := load.Function.Spec.MaxInstances() - len(f.current(serving, resting, retiring))
	for ; f.starts.count < startsAtOnce(want, len(f.current(serving)), room); f.starts.count++ {
		e.loop.start(ctx, func() error { return specialize(ctx, e.config.Driver, load) }, func(err error) {
			if f.starts.count--; err != nil {
				startFailed(f, &e.events, err, time.Now())
			}
			e.functions.touch(f.key)
		})
	}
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

// keepReplicas tells the driver how many replicas a newdeploy or container function should have.
func (r *reconciliation) keepReplicas() {
	f := r.f
	desired := driver.Replicas{Load: f.load, Count: r.keep}
	if f.load.Autoscaled {
		desired.Count = min(r.keep, 1)
	}
	if f.replicas != nil {
		// The count falls only as instances drain, or the driver could choose a busy one to go.
		desired.Count = max(desired.Count, min(f.replicas.Count, len(f.current(serving, resting))))
	}
	for _, i := range r.drained {
		if i.state == resting {
			desired.Shed = append(desired.Shed, i.ID)
		}
	}
	if desired.Count == 0 {
		f.health = health{} // Nothing is being started any more, so the next request tries afresh.
	}
	if f.replicas == nil || f.replicas.Load != desired.Load || f.replicas.Count != desired.Count || len(desired.Shed) > 0 {
		f.replicas = &desired
		r.e.config.Driver.KeepReplicas(desired)
	}
}
