package executor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"fission.local/fission/pkg/server/internal/driver"
)

// firstStarts is how many instances a function may start at once. Beyond it the count can only
// double, so that a burst of quick requests is served before it has emptied the pool many times.
const firstStarts = 4

// poolManager loads a function into generic instances when requests wait for one.
type poolManager struct{ *Executor }

func (poolManager) keep(f *function, recently int) int {
	spec := &f.load.Function.Spec
	return min(max(recently, spec.RetainPods), spec.MaxInstances())
}

func (p poolManager) provide(f *function, _ int, use usage, _ []*instance, now time.Time) {
	if f.load.Function.Spec.OnceOnly {
		p.assign(f, use, now)
	}
	want := f.instancesFor(use.demand)
	if !f.handoverEnds.IsZero() {
		want = max(want, 1)
	}
	if want == 0 || now.Before(f.retryAt) {
		return
	}
	p.fillPool(driver.Key(f.load.Function.Spec.Environment))
	ready := len(f.current(serving))
	room := f.load.Function.Spec.MaxInstances() - len(f.current(serving, resting, retiring))
	for f.starting < min(want-ready, room, max(firstStarts, ready)) {
		p.start(f)
	}
}

// assign gives each router as many instances of a onceOnly function as it has requests for it.
func (p poolManager) assign(f *function, use usage, now time.Time) {
	unmet := use.demandByRouter
	instances := f.current(serving)
	slices.SortStableFunc(instances, func(a, b *instance) int { return use.inFlight[b.ID] - use.inFlight[a.ID] })
	for _, i := range instances {
		if i.router == "" {
			continue
		}
		if unmet[i.router]--; unmet[i.router] < 0 {
			p.retire(i, now, "the request that it was for has gone")
		}
	}
	for _, i := range instances {
		for router, count := range unmet {
			if i.router == "" && count > 0 {
				i.router, unmet[router] = router, count-1
			}
		}
	}
}

func (p poolManager) start(f *function) {
	if f.startContext == nil {
		f.startContext, f.cancelStarts = context.WithCancel(p.ctx)
	}
	f.starting++
	ctx, load := f.startContext, f.load
	p.starts.Go(func() {
		err := p.specialize(ctx, load)
		p.post(func() {
			if ctx.Err() != nil {
				return // The function has moved on to another version.
			}
			if f.starting--; err != nil {
				p.startFailed(f, err, time.Now())
			}
			p.touch(f)
		})
	})
}

func (e *Executor) specialize(ctx context.Context, load *driver.Load) error {
	timeout := load.Function.Spec.StartTimeout()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := e.config.Driver.Specialize(ctx, load)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("the function did not load within %s (--specializationtimeout): %w", timeout, err)
	}
	return err
}
