package executor

import (
	"cmp"
	"context"
	"slices"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/executor/rollout"
)

// attempt is the work under way for a rollout's candidate.
type attempt struct {
	number             int // As in the rollout's state.
	version            string
	ctx                context.Context
	cancel             context.CancelFunc
	starting, checking bool
	staging, releasing bool
	// discard stops the instance once it has passed, and stopped says that this has been done.
	discard, stopped bool
}

// handle passes an event to the function's rollout.
func (f *function) handle(event rollout.Event) {
	f.rollout = rollout.Next(f.rollout, event, time.Now())
}

// handleLogged is handle for an event that may reject a version.
func (f *function) handleLogged(event rollout.Event, log *events) {
	before := f.rollout.LastRejection
	f.handle(event)
	if why := f.rollout.LastRejection; why != before {
		log.add(f, true, why.Reason, why.Message)
	}
}

// observe is how things stand, for the rollout.
func (r *reconciliation) observe() rollout.Observed {
	f := r.f
	seen := rollout.Observed{
		Wanted: f.wanted(), Stale: f.outdated, Fallbacks: f.usableFallbacks(),
		InUse: r.use.demand > 0 || f.latest.load != nil && instancesToKeep(f.latest.load, 0) > 0 || f.worksUncalled(),
	}
	seen.Working, seen.Holding = f.dataHolders()
	if f.isBackground() && f.workersRun() {
		seen.Running = append(seen.Running, f.serving.version())
	}
	for _, i := range f.instances {
		if !i.withdrawn() {
			seen.Running, seen.InUse = append(seen.Running, i.Version), true
		}
	}
	observeSites(f, &seen)
	return seen
}

// follow shows the rollout how things stand, and serves the version that it then names.
func (r *reconciliation) follow(seen rollout.Observed) {
	f, rs, rejection := r.f, r.e.resolver, r.f.rollout.LastRejection
	f.handleLogged(seen, &r.e.events)

	state, replaced, back := &f.rollout, f.serving, f.fallbackOf(f.rollout.Serving)
	switches := state.Serving != f.serving.version() || f.suspended && state.Health != rollout.Withheld
	if switches {
		serve(f, f.find(state.Serving))
	}
	keepFallbacks(f, rs, replaced)
	if switches && back.load != nil {
		fallBack(f, rs, back, replaced, state.LastRejection != rejection)
		// Its new data is tried at once, before an instance starts with a password that has been replaced.
		seen = r.observe()
		seen.InUse = true
		r.follow(seen)
	}
}

// rollOut moves the rollout on, and does what it then asks for.
func (r *reconciliation) rollOut() {
	f, state, seen := r.f, &r.f.rollout, r.observe()
	r.follow(seen)
	r.keepAttempt(seen.InUse)
	switch state.Phase {
	case rollout.Staging:
		r.stageCandidate()
	case rollout.Yielding:
		r.limitYielding()
	case rollout.Releasing:
		r.runRelease()
	case rollout.Starting:
		r.startCandidate()
	case rollout.Checking:
		r.checkCandidate()
	case rollout.Passed:
		// A function has one set of replicas, and the old version may need it for these requests.
		needed := !usesPool(f.find(state.Candidate.ID).load) && r.use.demand > 0 && len(f.current(serving)) == 0
		f.attempt.stopped = f.attempt.stopped || f.attempt.discard || needed
	}
}

// keepAttempt ends the work for an attempt that is over, and prepares that for a new one.
func (r *reconciliation) keepAttempt(inUse bool) {
	f, state := r.f, &r.f.rollout
	if a := f.attempt; a.cancel != nil && (state.Phase <= rollout.Pending || a.number != state.Attempt) {
		a.cancel()
		f.attempt = attempt{}
		if a.version == state.Serving && !a.discard && len(f.current(serving, standby)) > 0 {
			f.need(1, r.now)
		}
	}
	if a := &f.attempt; a.cancel == nil && state.Phase > rollout.Pending {
		// A function gets its UID when it is stored, which makes it another version.
		a.number, a.version, a.discard = state.Attempt, state.Candidate.ID, a.discard && !inUse || f.object == nil
		a.ctx, a.cancel = context.WithCancel(r.e.loop.ctx)
		if a.version == state.Serving {
			f.health = health{} // A command does not wait for a backoff.
		}
	}
}

// candidateLoad is the load whose instances must be kept out of the table, or nil.
func candidateLoad(f *function) *driver.Load {
	state := &f.rollout
	if state.Phase < rollout.Starting || f.attempt.stopped || state.Candidate.ID == state.Serving {
		return nil
	}
	return f.find(state.Candidate.ID).load
}

// startCandidate loads an instance from the pool. Later phases start replicas, and the serving version.
func (r *reconciliation) startCandidate() {
	e, f, load := r.e, r.f, candidateLoad(r.f)
	if load == nil || !usesPool(load) || f.attempt.starting {
		return
	}
	// Some may still be draining from an earlier time that the version served.
	draining := slices.DeleteFunc(slices.Clone(f.instances), func(i *instance) bool { return i.Version != load.Version })
	if len(draining) >= load.Function.Spec.MaxInstances() {
		return
	}
	f.attempt.starting = true
	e.pools.use(load.Environment)
	r.startFromPool(f.attempt.ctx, load, func(err error) {
		// Without an error, the instance has been reported. Should it be gone again, another is loaded.
		f.attempt.starting = false
		if err != nil {
			startFailed(f, &e.events, load.Version, err)
		}
		e.functions.touch(f.key)
	})
}

func (r *reconciliation) checkCandidate() {
	e, f, candidate := r.e, r.f, r.f.rollout.Candidate
	if f.attempt.checking {
		return
	}
	f.attempt.checking = true
	if load := f.find(candidate.ID).load; isSite(load) {
		r.checkSite(load)
		return
	}
	i := f.instances[slices.IndexFunc(f.instances, func(i *instance) bool {
		return i.Version == candidate.ID && !i.withdrawn()
	})]
	ctx, load := f.attempt.ctx, f.find(candidate.ID).load
	e.loop.start(ctx, func() error { return e.config.Check(ctx, i.Instance, load, candidate.Check) }, func(err error) {
		if load.Function.Spec.OnceOnly {
			i.retire(time.Now(), "it has served its one request")
		}
		var result rollout.Checked
		if err != nil {
			result.Failure = rollout.Causef(api.ReasonCheckFailed, "GET %s %v", cmp.Or(candidate.Check, "/"), err)
		}
		if err != nil && candidate.Check == "" {
			result.Failure.Message += "\nIf that is as it should be, name another path with --check"
		}
		f.handleLogged(result, &e.events)
		e.functions.touch(f.key)
	})
}

// startFailed takes in that an instance of some version could not start.
func startFailed(f *function, log *events, version string, cause error) {
	why := &rollout.Cause{Reason: api.ReasonStartFailed, Message: cause.Error()}
	switch candidate := candidateLoad(f); {
	case version == f.serving.version():
		if why.Message != f.startError {
			log.add(f, true, why.Reason, why.Message)
		}
		f.startError = why.Message
		f.backoff.Failed(time.Now())
	case candidate == nil || candidate.Version != version:
		return
	}
	f.startsFailed++
	f.handleLogged(rollout.StartFailed{Version: version, Cause: why}, log)
}

// died takes in the death of an instance.
func died(i *instance, log *events, cause string) {
	f := i.function
	if f.isCurrent(i) {
		f.crashCause = cause
		f.backoff.Crashed(i.started, time.Now())
	}
	if !i.withdrawn() {
		why := rollout.Causef(api.ReasonStartFailed, "it started, and then ended: %s", cause)
		f.handleLogged(rollout.Died{Version: i.Version, Cause: why, Started: i.started}, log)
	}
}
