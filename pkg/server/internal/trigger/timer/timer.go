// Package timer runs time triggers.
package timer

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/trigger"
)

// maxLateness is how long after its time a tick is still worth a call.
const maxLateness = time.Minute

// Run serves every time trigger until ctx ends.
func Run(ctx context.Context, host trigger.Host) { trigger.Supervise(ctx, host, runner{}) }

type runner struct{}

func (runner) Refuse(*api.TimeTrigger) error { return nil }

func (runner) Run(ctx context.Context, obj *api.TimeTrigger, run *trigger.Run) {
	schedule, err := obj.Spec.Schedule(obj.CreationTimestamp.Time)
	if err != nil {
		run.Down("Invalid", err)
		return
	}
	t := timer{spec: obj, schedule: schedule, run: run}
	defer t.calls.Wait()
	tick := t.resume()
	run.Up("ticks in the time zone " + schedule.Zone.String())
	for sleepUntil(ctx, tick) {
		tick = t.fire(ctx, tick)
		run.Note(func(status *api.TriggerStatus) {
			if ctx.Err() == nil {
				status.NextRun = trigger.Stamp(tick)
			}
		})
	}
}

type timer struct {
	spec     *api.TimeTrigger
	schedule *api.Schedule
	run      *trigger.Run
	calling  atomic.Bool
	calls    sync.WaitGroup
}

// resume returns the first tick to fire. That lies after both the present and the last
// call, so none fires twice, even if the clock has been set back.
func (t *timer) resume() (tick time.Time) {
	t.run.Note(func(status *api.TriggerStatus) {
		now := time.Now()
		if status.LastRun != nil && status.LastRun.After(now) {
			now = status.LastRun.Time
		}
		if status.NextRun != nil {
			t.skip(status, status.NextRun.Time, now, "the trigger was not running")
		}
		tick = t.schedule.Next(now)
		status.NextRun = trigger.Stamp(tick)
	})
	return tick
}

// fire calls the function for a tick that is due, or skips it, and returns the next tick.
func (t *timer) fire(ctx context.Context, tick time.Time) time.Time {
	now, next := time.Now(), t.schedule.Next(tick)
	var reason string
	switch {
	case !next.After(now) || now.Sub(tick) > maxLateness:
		reason = "the server was suspended or too busy"
	case t.calling.Swap(true):
		reason = "the call before was still running"
	default:
		t.calls.Go(func() { t.call(ctx, tick, min(next.Sub(now)/2, maxLateness)) })
		return next
	}
	t.run.Note(func(status *api.TriggerStatus) { t.skip(status, tick, now, reason) })
	return t.schedule.Next(now)
}

// call retries a call that does not reach the function, until the timeout.
func (t *timer) call(ctx context.Context, tick time.Time, timeout time.Duration) {
	defer t.calling.Store(false)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if !t.run.Claim(ctx, tick) {
		return
	}
	call := t.spec.Call()
	// The outcome is in the status, and a failed tick is not repeated.
	_, _ = t.run.Call(ctx, trigger.Call{Method: call.Method, Path: call.Path, Header: call.Header})
}

// skip reports the ticks from first up to now.
func (t *timer) skip(status *api.TriggerStatus, first, now time.Time, reason string) {
	const mostCounted = 100_000
	var count int64
	for tick := first; !tick.After(now) && count < mostCounted; tick = t.schedule.Next(tick) {
		count++
	}
	if count > 0 {
		status.SkippedTicks += count
		status.LastSkip = fmt.Sprintf("%d from %s, as %s", count, first.In(t.schedule.Zone).Format(time.RFC3339), reason)
	}
}

// sleepUntil reports whether the time came before ctx ended. It looks at the clock again
// now and then, because timers stand still while a machine is suspended.
func sleepUntil(ctx context.Context, tick time.Time) bool {
	for time.Now().Before(tick) {
		select {
		case <-time.After(min(time.Until(tick), maxLateness/2)):
		case <-ctx.Done():
			return false
		}
	}
	return ctx.Err() == nil
}
