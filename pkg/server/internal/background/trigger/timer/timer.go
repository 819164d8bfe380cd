// Package timer runs time triggers. It makes a stored call of each tick.
package timer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/async"
	"fission.local/fission/pkg/server/internal/background/trigger"
)

const (
	// maxLateness is how long after its time a tick counts as missed.
	maxLateness = time.Minute
	// reasonNotStored says that ticks cannot be stored, for lack of space for example.
	reasonNotStored = "TickNotStored"
)

// Run serves every time trigger until ctx ends.
func Run(ctx context.Context, host trigger.Host, calls *async.Calls) {
	r := &runner{calls: calls}
	calls.OnTick(r.report)
	trigger.Supervise(ctx, host, r)
}

type runner struct {
	calls *async.Calls
	runs  sync.Map // The latest *trigger.Run of each timer, by its api.Reference.
}

func (*runner) Refuse(*api.TimeTrigger) error { return nil }

func (r *runner) report(tick api.AsyncCall) {
	if run, found := r.runs.Load(api.Reference{Namespace: tick.Namespace, Name: tick.Timer}); found {
		run.(*trigger.Run).UpdateStatus(func(status *api.TriggerStatus) { status.LastError = tick.LastError })
	}
}

func (r *runner) Run(ctx context.Context, obj *api.TimeTrigger, run *trigger.Run) {
	schedule, err := obj.Spec.Schedule(obj.CreationTimestamp.Time)
	if err != nil {
		run.Down("Invalid", err)
		return
	}
	name := api.Reference{Namespace: obj.Namespace, Name: obj.Name}
	r.runs.Store(name, run)
	defer r.runs.CompareAndDelete(name, run)

	t := timer{obj: obj, schedule: schedule, run: run, calls: r.calls, lateCause: "the trigger was not running"}
	tick := t.resume()
	t.up()
	for sleepUntil(ctx, tick) {
		tick = t.fire(ctx, tick)
		run.UpdateStatus(func(status *api.TriggerStatus) {
			if ctx.Err() == nil {
				status.NextRun = trigger.Stamp(tick)
			}
		})
	}
}

type timer struct {
	obj      *api.TimeTrigger
	schedule *api.Schedule
	run      *trigger.Run
	calls    *async.Calls
	// claimed is a tick that needs no claim, as this replica or one that has ended has made it.
	claimed time.Time
	// lateCause is why the tick that the timer waits for would be late.
	lateCause string
}

func (t *timer) up() { t.run.Up("ticks in the time zone " + t.schedule.Zone.String()) }

// resume returns the first tick to fire, which is in the past if one was missed. Otherwise it lies
// after both the present and the last call, so none fires twice, even if the clock has been set back.
func (t *timer) resume() (tick time.Time) {
	t.run.UpdateStatus(func(status *api.TriggerStatus) {
		now := time.Now()
		if status.LastRun != nil {
			t.claimed = status.LastRun.Time
		}
		if t.claimed.After(now) {
			now = t.claimed
		}
		tick = t.schedule.Next(now)
		if status.NextRun != nil && !status.NextRun.After(now) {
			// The schedule may have changed since.
			missed := t.schedule.Next(status.NextRun.Add(-time.Second))
			if t.makesUp(missed) {
				tick = missed
			} else {
				t.skip(status, missed, now, t.lateCause)
			}
		}
		status.NextRun = trigger.Stamp(tick)
	})
	return tick
}

// makesUp reports whether a missed tick is owed. It is not if the timer
// was paused, lacked its function or did not exist at the time.
func (t *timer) makesUp(missed time.Time) bool {
	ready := meta.FindStatusCondition(t.obj.Status.Conditions, api.ConditionReady)
	wasRunning := ready != nil && (ready.Status == metav1.ConditionTrue || ready.Reason == reasonNotStored)
	return wasRunning && !t.obj.Spec.SkipMissed && missed.After(t.obj.CreationTimestamp.Time)
}

// fire makes one call for the ticks that are due from first on, or skips them. It returns the tick to wait for next.
func (t *timer) fire(ctx context.Context, first time.Time) time.Time {
	now := time.Now()
	tick, count := t.lastOf(first, now)
	skip := func(from, to time.Time, reason string) {
		t.run.UpdateStatus(func(status *api.TriggerStatus) { t.skip(status, from, to, reason) })
	}
	lateCause := t.lateCause
	t.lateCause = "the server was suspended or too busy"
	if t.obj.Spec.SkipMissed && (count > 1 || now.Sub(tick) > maxLateness) {
		skip(first, now, lateCause)
		return t.schedule.Next(now)
	}
	skip(first, tick.Add(-time.Second), lateCause)

	switch err := t.store(ctx, tick, now); {
	case errors.Is(err, errBusy):
		skip(tick, tick, err.Error())
	case err != nil && ctx.Err() == nil:
		t.lateCause = "ticks could not be stored"
		t.run.Down(reasonNotStored, fmt.Errorf("cannot store a tick: %w", err))
		sleepUntil(ctx, time.Now().Add(3*time.Second))
		return tick
	}
	t.up()
	return t.schedule.Next(now)
}

var errBusy = errors.New("the call before was still running")

// store leaves a tick that another replica has claimed to that one.
func (t *timer) store(ctx context.Context, tick, now time.Time) error {
	if busy, err := t.calls.Ticking(t.obj); busy || err != nil {
		return cmp.Or(err, errBusy)
	}
	if !tick.Equal(t.claimed) {
		if claimed, err := t.run.Claim(ctx, tick); !claimed {
			return err
		}
		t.claimed = tick
	}
	if err := t.calls.Tick(t.obj, tick); err != nil {
		return err
	}
	t.run.UpdateStatus(func(status *api.TriggerStatus) { status.LastRun = trigger.Stamp(now) })
	return nil
}

// lastOf counts the ticks from first up to an end, and returns the last. Of very many, the end stands for the last.
func (t *timer) lastOf(first, end time.Time) (last time.Time, count int64) {
	const mostCounted = 100_000
	for tick := first; !tick.After(end); tick = t.schedule.Next(tick) {
		if count == mostCounted {
			return end.Truncate(time.Second), count
		}
		last = tick
		count++
	}
	return last, count
}

// skip reports the ticks from first up to an end.
func (t *timer) skip(status *api.TriggerStatus, first, end time.Time, reason string) {
	if _, count := t.lastOf(first, end); count > 0 {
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
