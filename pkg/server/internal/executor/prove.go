package executor

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// prove starts, advances or ends the proof of the function's next version.
func (r *reconciliation) prove() {
	f := r.f
	if !f.retryAt.IsZero() && r.now.After(f.retryAt) {
		f.rejected, f.retryAt = nil, time.Time{}
	}
	if f.proof != nil && f.terms.force && r.now.Sub(f.proof.began) > maxForcedWait {
		reject(f, &r.e.events, notef(reasonStartFailed, "it had not loaded after %s", maxForcedWait), r.now)
	}
	switchUnproved(f)
	next := unproved(f)
	if f.proof != nil && (next == nil || next.version() != f.proof.version()) {
		endProof(f)
	}
	if next == nil {
		f.asked, f.verify = f.asked && f.latest.building(), f.verify && f.latest.building()
		return
	}
	inUse := r.use.demand > 0 || slices.ContainsFunc(f.instances, func(i *instance) bool { return !i.withdrawn() }) ||
		instancesToKeep(next.load, 0) > 0
	if f.proof == nil {
		if !f.asked && (!inUse || f.terms.group != nil || next.version() == f.version()) {
			return
		}
		f.proof, f.discard = &proof{began: r.now, onCall: !f.asked}, f.discard && !inUse
		f.proof.ctx, f.proof.cancel = context.WithCancel(r.e.loop.ctx)
	}
	f.proof.resolution = *next
	advanceProof(r.e, f)
	switch p := f.proof; {
	case !p.passed:
	case f.terms.group == nil || p.version() == f.version():
		promote(f, r.now)
	case f.discard, !usesPool(p.load) && r.use.demand > 0 && len(f.current(serving)) == 0:
		// A function has one set of replicas, and the old version needs it for these requests.
		p.stopped = true
	}
}

// advanceProof loads an instance from the pool, and checks the first one there is.
// Replicas, and instances of the serving version, are started by the later phases.
func advanceProof(e *Executor, f *function) {
	p := f.proof
	at := slices.IndexFunc(f.instances, func(i *instance) bool { return i.Version == p.version() && !i.withdrawn() })
	load := p.load
	hasRoom := countOf(f, load.Version) < load.Function.Spec.MaxInstances()
	switch {
	case p.passed || p.checking:
	case at >= 0 && (f.terms.check == "" || p.version() != f.latest.version()):
		p.passed = true
	case at >= 0:
		p.checking = true
		i, path := f.instances[at], f.terms.check
		e.loop.start(p.ctx, func() error { return e.config.Check(p.ctx, i.Instance, load, path) }, func(err error) {
			if load.Function.Spec.OnceOnly {
				i.retire(time.Now(), "it has served its one request")
			}
			if p.passed = err == nil; err != nil {
				reject(f, &e.events, notef(reasonCheckFailed, "GET %s %v", path, err), time.Now())
			}
			e.functions.touch(f.key)
		})
	case !p.started && trialOf(f) != nil && usesPool(load) && hasRoom:
		p.started = true
		e.pools.use(load.Environment)
		e.loop.start(p.ctx, func() error { return specialize(p.ctx, e.config.Driver, load) }, func(err error) {
			// Without an error, the instance has been reported. Should it be gone again, another is loaded.
			if p.started = false; err != nil {
				startFailed(f, &e.events, load.Version, err, time.Now())
			}
			e.functions.touch(f.key)
		})
	}
}

// countOf includes the instances that are still draining from an earlier time that the version served.
func countOf(f *function, version string) (count int) {
	for _, i := range f.instances {
		if i.Version == version {
			count++
		}
	}
	return count
}

// startFailed takes in that an instance of some version could not start.
func startFailed(f *function, log *events, version string, cause error, now time.Time) {
	why := &note{reasonStartFailed, cause.Error()}
	switch trial := trialOf(f); {
	case version == f.version():
		if why.message != f.startError {
			log.add(f, true, why.reason, why.message)
		}
		if f.startError, f.failure = why.message, why; verifying(f) {
			endProof(f)
			f.verify = false
		}
		f.backoff.Failed(now)
	case trial != nil && trial.Version == version:
		reject(f, log, why, now)
	default:
		return
	}
	f.startsFailed++
}

// died takes in the death of an instance.
func died(i *instance, log *events, cause string, now time.Time) {
	if f := i.function; f.isCurrent(i) {
		f.crashCause = cause
		f.backoff.Crashed(i.started, now)
	} else if i.state == onTrial {
		startFailed(f, log, i.Version, fmt.Errorf("it died after loading: %s", cause), now)
	}
}
