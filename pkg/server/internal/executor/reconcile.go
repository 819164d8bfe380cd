package executor

import (
	"reflect"
	"slices"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/executor/rollout"
	"fission.local/fission/pkg/server/internal/table"
)

// briefAttempt is how long an attempt may take before the function's status mentions it.
const briefAttempt = time.Second

// reconciliation is one look at one function. Its methods are the phases.
type reconciliation struct {
	e   *Executor
	f   *function
	now time.Time
	use usage
	// keep is how many instances should serve.
	keep    int
	drained []*instance
}

// reconcile brings one function's instances and table entry into line with its load and its use.
func reconcile(e *Executor, f *function, now time.Time) {
	r := &reconciliation{e: e, f: f, now: now, use: e.routers.usage(f)}
	r.expireExposure()
	r.refresh()
	retireUnfit(f, r.use, now)
	r.rollOut()
	r.retireOtherVersions()
	r.holdRequests()
	r.scale()
	r.takeDrained()
	r.provide()
	r.stopDrained()
	r.keepTasks()
	r.publish()
	r.schedule()
}

// refresh takes up what the store now says.
func (r *reconciliation) refresh() {
	if f := r.f; f.outdated && !r.e.holds.has(keyOf(api.KindFunction, f.key)) {
		rs := r.e.resolver
		latest := rs.resolve(f.key, f.exposed(), rs.Cache.Lookup)
		if f.object != nil && (latest.object == nil || latest.object.UID != f.object.UID) {
			f.forgetPast(&r.e.events)
		}
		takeLatest(f, rs, latest)
		r.revokeTasks()
		f.proposed = resolution{}
		if f.proposal != nil {
			f.proposed = rs.resolve(f.key, false, f.proposal.lookup(rs.Cache))
		}
		f.outdated = false
	}
}

// retireOtherVersions leaves the instances of the serving version, and those of the candidate.
func (r *reconciliation) retireOtherVersions() {
	f, candidate := r.f, candidateLoad(r.f)
	for _, i := range f.instances {
		switch {
		case i.state == retiring:
		case f.isCurrent(i) && i.state == standby:
			i.state = serving
		case f.isCurrent(i):
		case candidate != nil && i.Version == candidate.Version && i.state != surplus:
			i.state = standby
		case i.state == standby:
			i.retire(r.now, "it was only started to try a new version")
		case f.object == nil:
			i.retire(r.now, "its function is gone")
		default:
			i.retire(r.now, "the function has changed")
		}
	}
}

// scale makes as many instances serve as the function has needed within its idle timeout.
func (r *reconciliation) scale() {
	f := r.f
	f.kept = nil
	if f.serving.load == nil {
		return
	}
	f.need(instancesFor(f, r.use.peak), r.now)
	idle := f.serving.load.Function.Spec.IdleAfter()
	f.needed = slices.DeleteFunc(f.needed, func(last time.Time) bool { return r.now.Sub(last) > idle })
	r.keep = instancesToKeep(f.serving.load, len(f.needed))
	if candidate := candidateLoad(f); candidate != nil && !usesPool(candidate) {
		r.keep = max(r.keep, len(f.current(serving))) // The driver's count is the new version's for now.
	} else if f.rollout.NeedsInstance() {
		r.keep = max(r.keep, 1)
	}
	r.keepLast()
	keepServing(f.current(serving, surplus), r.keep, r.use)
	if f.serving.load.Function.Spec.OnceOnly {
		assignToRouters(f.current(serving), r.use, r.now)
	}
}

// takeDrained forgets the withdrawn instances that every router has finished with.
func (r *reconciliation) takeDrained() {
	routers := &r.e.routers
	for _, i := range slices.Clone(r.f.instances) {
		if i.withdrawn() && i.withdrawnIn == 0 {
			i.withdrawnIn, routers.announce = routers.seq+1, true
			r.e.events.changed.Raise()
		}
		if i.timedOut && routers.acknowledged() >= i.withdrawnIn {
			i.timedOut = false
			routers.next.Withdrawn, routers.announce = append(routers.next.Withdrawn, i.ID), true
		}
		if i.drained(routers.acknowledged(), r.use.inFlight[i.ID], r.now) {
			if r.use.inFlight[i.ID] > 0 {
				routers.died(i.ID, "the instance was stopped at the end of its grace period, as "+i.why)
			}
			r.e.functions.forget(i)
			r.drained = append(r.drained, i)
		}
	}
}

// provide starts the instances that the function lacks.
func (r *reconciliation) provide() {
	if r.f.serving.load != nil && usesPool(r.f.serving.load) && !isSite(r.f.serving.load) {
		r.specialize()
	}
	if load := replicaLoad(r.f); load != nil {
		r.keepReplicas(load)
	}
}

// stopDrained stops drained instances, and drops the function's replica set once it is unused.
func (r *reconciliation) stopDrained() {
	f := r.f
	for _, i := range r.drained {
		r.e.config.Driver.Stop(i.ID)
		r.e.events.addAbout(i, false, "Stopped", i.Pod+" was stopped, as "+i.why)
	}
	isReplica := func(i *instance) bool { return i.Executor != api.PoolManager }
	if f.replicas != nil && replicaLoad(f) == nil && !slices.ContainsFunc(f.instances, isReplica) {
		f.replicas = nil
		r.e.config.Driver.DropReplicas(f.key)
	}
}

// publish tells the routers and the store what has changed.
func (r *reconciliation) publish() {
	f, next := r.f, &r.e.routers.next
	if f.object == nil {
		if f.entry != nil {
			next.RemovedFunctions = append(next.RemovedFunctions, table.Key(f.key))
		}
		f.entry, f.startsSucceeded, f.startsFailed = nil, 0, 0
		return
	}
	if f.callHealth.since == 0 && len(f.current(serving)) > 0 {
		f.callHealth.since = r.e.routers.seq + 1
	}
	if entry := tableEntry(f, r.now); !reflect.DeepEqual(entry, f.entry) {
		f.entry, next.Functions = entry, append(next.Functions, entry)
	}
	if f.key.Name == f.object.Name { // A pinned revision has no status of its own.
		brief := candidateLoad(f) != nil && !f.rollout.Proposing() && r.now.Sub(f.rollout.Began) < briefAttempt
		r.e.statuses.set(api.KeyOf(f.object), statusOf(f, brief))
	}
}

// schedule keeps a function active while it has deadlines, and forgets it once nothing of it is left.
func (r *reconciliation) schedule() {
	f, all := r.f, &r.e.functions
	refusesCalls := f.rollout.Health == rollout.Withheld && r.now.Before(f.rollout.Verdicts[f.latest.version()].RetryAt)
	if len(f.instances)+len(f.needed)+len(f.tasks)+len(f.runs)+len(f.workers) > 0 ||
		f.rollout.Phase > rollout.Pending || f.rollout.NeedsInstance() || f.exposed() ||
		r.now.Before(f.backoff.RetryAt) || refusesCalls {
		all.active[f] = struct{}{}
		return
	}
	delete(all.active, f)
	if f.object == nil && f.proposal == nil && !f.outdated && all.byKey[f.key] == f {
		delete(all.byKey, f.key)
	}
}
