package executor

import (
	"cmp"
	"slices"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/table"
)

type state int

const (
	// serving instances are in the table.
	serving state = iota
	// onTrial instances wait to see whether their code is published.
	onTrial
	// resting instances are withdrawn because the function has more than it needs. They take
	// as long to drain as their requests do, and serve again if they are needed first.
	resting
	// retiring instances are withdrawn for good, and stop at a deadline even if still in use.
	retiring
)

type instance struct {
	driver.Instance
	function *function
	state    state
	started  time.Time
	adopted  bool
	router   string // The one that may use it, for a onceOnly function.

	withdrawnIn uint64 // The first update without it.
	deadline    time.Time
	why         string
}

func (i *instance) withdrawn() bool { return i.state == resting || i.state == retiring }

func (e *Executor) withdraw(i *instance, to state, why string) {
	if !i.withdrawn() {
		i.withdrawnIn, e.routers.announce = e.routers.seq+1, true
	}
	i.state, i.why = to, why
	e.touch(i.function)
	e.changed.Raise()
}

func (e *Executor) retire(i *instance, now time.Time, why string) {
	if i.state != retiring {
		e.withdraw(i, retiring, why)
		i.deadline = now.Add(cmp.Or(i.function.grace, time.Minute))
	}
}

// retireUnfit retires the instances that a router has given up on.
func (e *Executor) retireUnfit(f *function, use usage, now time.Time) {
	for _, i := range f.instances {
		switch use.unfit[i.ID] {
		case table.Unreachable:
			e.retire(i, now, "it could not be reached")
		case table.TimedOut:
			e.retire(i, now, "a request timed out in it")
		case table.Spent:
			e.retire(i, now, "it has served its one request")
		}
		if i.adopted && f.object != nil && f.object.Spec.OnceOnly {
			e.retire(i, now, "it may have served its one request")
		}
	}
}

// restOrWake makes keep instances serve, as far as the function has them.
func (e *Executor) restOrWake(f *function, keep int, use usage) {
	// An instance is worth most if it is busy, and then if it is old, which a warmed-up one is.
	candidates := f.current(serving, resting)
	slices.SortStableFunc(candidates, func(a, b *instance) int { return use.inFlight[b.ID] - use.inFlight[a.ID] })
	count := len(f.current(serving))
	for _, i := range candidates {
		if i.state == resting && count < keep {
			i.state, count = serving, count+1
		}
	}
	for _, i := range slices.Backward(candidates) {
		if i.state == serving && count > keep {
			e.withdraw(i, resting, "it was idle")
			count--
		}
	}
}

// takeDrained forgets the withdrawn instances that every router has finished with, and returns them.
func (e *Executor) takeDrained(f *function, use usage, now time.Time) (drained []*instance) {
	acknowledged := e.routers.acknowledged()
	for _, i := range slices.Clone(f.instances) {
		overdue := i.state == retiring && now.After(i.deadline)
		if overdue || i.withdrawn() && acknowledged >= i.withdrawnIn && use.inFlight[i.ID] == 0 {
			if use.inFlight[i.ID] > 0 {
				e.routers.died(i.ID, "the instance was stopped at the end of its grace period, as "+i.why)
			}
			e.forget(i)
			drained = append(drained, i)
		}
	}
	return drained
}

// releaseDrained stops drained instances, and what held the function's replicas once it has none to hold.
func (e *Executor) releaseDrained(f *function, drained []*instance) {
	for _, i := range drained {
		e.config.Driver.Stop(i.ID)
		e.event(f, false, "Stopped", i.Pod+" was stopped, as "+i.why)
	}
	isReplica := func(i *instance) bool { return i.Executor != api.PoolManager }
	if f.replicas != nil && (f.load == nil || f.load.Function.Spec.Executor() == api.PoolManager) && !slices.ContainsFunc(f.instances, isReplica) {
		f.replicas = nil
		e.config.Driver.DropReplicas(f.key)
	}
}

func (e *Executor) forget(i *instance) {
	delete(e.instances, i.ID)
	i.function.instances = slices.DeleteFunc(i.function.instances, func(other *instance) bool { return other == i })
	e.touch(i.function)
}

// touchDraining has every function with a withdrawn instance looked at again.
func (e *Executor) touchDraining() {
	for f := range e.active {
		if slices.ContainsFunc(f.instances, (*instance).withdrawn) {
			e.touch(f)
		}
	}
}
