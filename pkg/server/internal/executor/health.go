package executor

import (
	"fmt"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/store"
)

const (
	// A function whose instances die this young this many times in a row, with no
	// good answer in between, is in a crash loop.
	youngAge     = 10 * time.Second
	loopingAfter = 3
)

// health is how the present version of a function has been faring.
type health struct {
	failures   int // Starts, in a row.
	startError string
	crashes    int
	crashCause string
	retryAt    time.Time // No instance is started before it.
}

func backoff(attempt int) time.Duration {
	return min(250*time.Millisecond<<min(attempt, 6), 10*time.Second)
}

func (e *Executor) startFailed(f *function, cause error, now time.Time) {
	if cause.Error() != f.startError {
		e.event(f, true, "StartFailed", cause.Error())
	}
	f.startError, f.retryAt = cause.Error(), now.Add(backoff(f.failures))
	f.failures++
	f.startsTried++
	f.startsFailed++
}

func (f *function) crashed(i *instance, cause string, now time.Time) {
	if now.Sub(i.started) > youngAge {
		f.crashes = 0
	}
	f.crashes, f.crashCause = f.crashes+1, cause
	if f.crashes >= loopingAfter {
		f.retryAt = now.Add(backoff(f.crashes - loopingAfter))
	}
}

func (f *function) crashLoop() string {
	if f.crashes < loopingAfter {
		return ""
	}
	return fmt.Sprintf("%d instances in a row have died soon after starting; the last: %s", f.crashes, f.crashCause)
}

// obstacle is why the function's calls should fail at once, or else why they may wait long.
func (f *function) obstacle(now time.Time) (problem, delay string) {
	switch {
	case f.load == nil && f.note.reason == reasonBuilding:
		return "", f.note.message
	case f.load == nil:
		return f.note.message, ""
	case f.startError != "" && (f.load.Function.Spec.Executor() != api.PoolManager || f.starting == 0 && now.Before(f.retryAt)):
		return f.startError, ""
	}
	return "", f.crashLoop()
}

func (e *Executor) reportCondition(f *function) {
	if target, _ := api.ParseTarget(f.key.Name); f.object == nil || target.Revision != 0 {
		return
	}
	ready, why := f.load != nil, f.note
	switch {
	case f.startError != "":
		ready, why = false, &note{"StartFailed", f.startError}
	case f.crashLoop() != "":
		ready, why = false, &note{"CrashLoop", f.crashLoop()}
	case why == nil:
		why = &note{reason: "Deployed"}
	}
	e.conditions.set(store.KeyOf(f.object), store.Condition(api.ConditionReady, ready, why.reason, why.message))
}
