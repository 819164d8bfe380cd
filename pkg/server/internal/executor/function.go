package executor

import (
	"context"
	"reflect"
	"slices"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/table"
)

// maxHandover bounds how long the old version serves while the new one starts. After it,
// requests wait for the new one.
const maxHandover = 30 * time.Second

// function is the only record of a function's instances and of how they are used.
type function struct {
	key driver.Key
	resolution
	outdated  bool // The resolution may no longer be what the store says.
	instances []*instance
	grace     time.Duration // Of the last load.
	entry     *table.Function
	calls     map[string]*api.Calls // By route.

	startsTried, startsFailed int

	// needed[n] is the last time that the function needed more than n instances.
	needed []time.Time
	// handoverEnds is set from a change of version until the routers may switch to it.
	handoverEnds time.Time
	health

	starting     int // Calls of Specialize under way for this version.
	startContext context.Context
	cancelStarts context.CancelFunc
	replicas     *driver.Replicas // As last asked of the driver.
}

// executorType is a way of giving a function its instances.
type executorType interface {
	// keep is how many instances the function should have, given how many it has recently needed.
	keep(f *function, recently int) int
	// provide starts the instances that the function lacks. Drained ones are about to be stopped.
	provide(f *function, keep int, use usage, drained []*instance, now time.Time)
}

func (e *Executor) typeOf(f *function) executorType {
	if f.load.Function.Spec.Executor() == api.PoolManager {
		return poolManager{e}
	}
	return replicaSet{e}
}

// reconcile brings one function's instances and table entry into line with its load and its use.
func (e *Executor) reconcile(f *function, now time.Time) {
	if f.outdated {
		e.refresh(f, now)
	}
	use := e.routers.usage(f)
	e.retireUnfit(f, use, now)
	e.retireOldVersions(f, now)
	keep := 0
	if f.load != nil {
		f.need(f.instancesFor(use.peak), now)
		if !f.handoverEnds.IsZero() {
			f.need(1, now)
		}
		keep = e.typeOf(f).keep(f, f.recentNeed(now))
		e.restOrWake(f, keep, use)
	}
	drained := e.takeDrained(f, use, now)
	if f.load != nil {
		e.typeOf(f).provide(f, keep, use, drained, now)
	}
	e.releaseDrained(f, drained)
	e.publishFunction(f, now)
	e.reportCondition(f)

	if len(f.instances) > 0 || len(f.needed) > 0 || now.Before(f.retryAt) {
		e.active[f] = struct{}{}
		return
	}
	delete(e.active, f)
	if f.object == nil {
		delete(e.functions, f.key)
	}
}

// refresh takes up what the store now says.
func (e *Executor) refresh(f *function, now time.Time) {
	old := f.resolution
	f.resolution, f.outdated = e.resolve(f.key), false
	if f.load != nil {
		f.grace = f.load.Grace()
	} else {
		f.needed = nil
	}
	if old.load != nil && f.load != nil && old.load.Version == f.load.Version {
		return
	}
	if f.cancelStarts != nil {
		f.cancelStarts()
	}
	f.health, f.starting, f.startContext, f.cancelStarts = health{}, 0, nil, nil
	f.handoverEnds = time.Time{}
	// An adopted instance of another version gets no handover, as it may have been withdrawn already.
	if f.load != nil && old.load != nil && old.object.UID == f.object.UID && !f.object.Spec.OnceOnly {
		f.handoverEnds = now.Add(maxHandover)
	}
}

// retireOldVersions lets the old version serve until the new one has an instance, or has
// failed to start. A write waits for that, so its effect is there when it returns.
func (e *Executor) retireOldVersions(f *function, now time.Time) {
	for _, i := range f.instances {
		if i.state == onTrial && f.isCurrent(i) {
			i.state = serving
		}
	}
	hasOld := slices.ContainsFunc(f.instances, func(i *instance) bool { return i.state == serving && !f.isCurrent(i) })
	if !hasOld || len(f.current(serving)) > 0 || f.startError != "" || now.After(f.handoverEnds) {
		f.handoverEnds = time.Time{}
	}
	for _, i := range f.instances {
		switch {
		case f.isCurrent(i), i.state == serving && !f.handoverEnds.IsZero(), i.state == onTrial && now.Before(e.trials[i.Version]):
		case f.object == nil:
			e.retire(i, now, "its function is gone")
		default:
			e.retire(i, now, "the function has changed")
		}
	}
}

func (f *function) isCurrent(i *instance) bool { return f.load != nil && i.Version == f.load.Version }

// current returns the instances of the present version that are in one of the states.
func (f *function) current(states ...state) (found []*instance) {
	for _, i := range f.instances {
		if f.isCurrent(i) && slices.Contains(states, i.state) {
			found = append(found, i)
		}
	}
	return found
}

func (f *function) need(count int, now time.Time) {
	for n := range count {
		if n == len(f.needed) {
			f.needed = append(f.needed, now)
		}
		f.needed[n] = now
	}
}

// recentNeed is the most instances that the function has needed within its idle timeout.
func (f *function) recentNeed(now time.Time) int {
	idle := f.load.Function.Spec.IdleAfter()
	f.needed = slices.DeleteFunc(f.needed, func(last time.Time) bool { return now.Sub(last) > idle })
	return len(f.needed)
}

func (e *Executor) publishFunction(f *function, now time.Time) {
	key := table.Key(f.key)
	if f.object == nil {
		if f.entry != nil {
			e.routers.next.RemovedFunctions = append(e.routers.next.RemovedFunctions, key)
		}
		f.entry, f.calls = nil, nil
		return
	}
	spec := &f.object.Spec
	entry := &table.Function{
		Key: key, UID: string(f.object.UID), ResourceVersion: f.object.ResourceVersion,
		Timeout: spec.Timeout(), StartTimeout: spec.StartTimeout(), OnceOnly: spec.OnceOnly,
	}
	entry.Problem, entry.Delay = f.obstacle(now)
	if f.load != nil {
		entry.RequestsPerInstance = f.load.RequestsPerInstance
		entry.Foreign, entry.KeepsConnections = f.builtin == "" && f.load.Environment != nil, f.builtin != ""
	}
	if !f.handoverEnds.IsZero() && f.entry != nil {
		// The old instances are still the ones that serve.
		entry.Foreign, entry.KeepsConnections, entry.RequestsPerInstance = f.entry.Foreign, f.entry.KeepsConnections, f.entry.RequestsPerInstance
	}
	for _, i := range f.instances {
		if i.state == serving && (i.router != "" || !entry.OnceOnly) {
			entry.Instances = append(entry.Instances, table.Instance{ID: i.ID, Address: i.Address, Router: i.router})
		}
	}
	if !reflect.DeepEqual(entry, f.entry) {
		f.entry = entry
		e.routers.next.Functions = append(e.routers.next.Functions, entry)
	}
}
