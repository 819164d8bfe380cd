package executor

import (
	"reflect"
	"slices"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/store"
	"fission.local/fission/pkg/server/internal/table"
)

// maxHandover bounds how long the old version serves while the new one starts. After it,
// requests wait for the new one.
const maxHandover = 30 * time.Second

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
	r.refresh()
	retireUnfit(f, r.use, now)
	r.retireOldVersions()
	r.scale()
	r.takeDrained()
	r.provide()
	r.stopDrained()
	r.publish()
	r.schedule()
}

// refresh takes up what the store now says.
func (r *reconciliation) refresh() {
	f, old := r.f, r.f.resolution
	if !f.outdated || r.e.holds.has(keyOf(api.KindFunction, f.key)) {
		return
	}
	f.resolution, f.outdated = r.e.resolver.resolve(f.key), false
	if f.load != nil {
		f.grace = f.load.Grace()
	} else {
		f.needed = nil
	}
	if old.load != nil && f.load != nil && old.load.Version == f.load.Version {
		return
	}
	if f.starts.cancel != nil {
		f.starts.cancel()
	}
	f.health, f.starts, f.handoverEnds = health{}, starts{}, time.Time{}
	// An adopted instance of another version gets no handover, as it may have been withdrawn already.
	if f.load != nil && old.load != nil && old.object.UID == f.object.UID && !f.object.Spec.OnceOnly {
		f.handoverEnds = r.now.Add(maxHandover)
	}
}

// retireOldVersions lets the old version serve until the new one has an instance, or has
// failed to start. A write waits for that, so its effect is there when it returns.
func (r *reconciliation) retireOldVersions() {
	f := r.f
	for _, i := range f.current(onTrial) {
		i.state = serving
	}
	hasOld := slices.ContainsFunc(f.instances, func(i *instance) bool { return i.state == serving && !f.isCurrent(i) })
	if !hasOld || len(f.current(serving)) > 0 || f.startError != "" || r.now.After(f.handoverEnds) {
		f.handoverEnds = time.Time{}
	}
	for _, i := range f.instances {
		switch {
		case f.isCurrent(i), i.state == serving && !f.handoverEnds.IsZero():
		case i.state == onTrial && r.now.Before(r.e.trials[i.Version]):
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
	if f.load == nil {
		return
	}
	f.need(instancesFor(f.load, r.use.peak), r.now)
	if !f.handoverEnds.IsZero() {
		f.need(1, r.now)
	}
	idle := f.load.Function.Spec.IdleAfter()
	f.needed = slices.DeleteFunc(f.needed, func(last time.Time) bool { return r.now.Sub(last) > idle })
	r.keep = instancesToKeep(f.load, len(f.needed))
	keepServing(f.current(serving, resting), r.keep, r.use)
	if f.load.Function.Spec.OnceOnly {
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
	switch {
	case r.f.load == nil:
	case usesPool(r.f.load):
		r.specialize()
	default:
		r.keepReplicas()
	}
}

// stopDrained stops drained instances, and drops the function's replica set once it is unused.
func (r *reconciliation) stopDrained() {
	f := r.f
	for _, i := range r.drained {
		r.e.config.Driver.Stop(i.ID)
		r.e.events.add(f, false, "Stopped", i.Pod+" was stopped, as "+i.why)
	}
	isReplica := func(i *instance) bool { return i.Executor != api.PoolManager }
	if f.replicas != nil && (f.load == nil || usesPool(f.load)) && !slices.ContainsFunc(f.instances, isReplica) {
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
		f.entry, f.calls = nil, nil
		return
	}
	if entry := tableEntry(f, r.now); !reflect.DeepEqual(entry, f.entry) {
		f.entry, next.Functions = entry, append(next.Functions, entry)
	}
	if f.key.Name == f.object.Name { // A pinned revision has no status of its own.
		r.e.conditions.set(store.KeyOf(f.object), readiness(f))
	}
}

// schedule keeps a function active while it has deadlines, and forgets it once nothing of it is left.
func (r *reconciliation) schedule() {
	f, all := r.f, &r.e.functions
	if len(f.instances) > 0 || len(f.needed) > 0 || r.now.Before(f.backoff.RetryAt) {
		all.active[f] = struct{}{}
		return
	}
	delete(all.active, f)
	if f.object == nil {
		delete(all.byKey, f.key)
	}
}
