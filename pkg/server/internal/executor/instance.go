package executor

import (
	"cmp"
	"slices"
	"time"

	"fission.local/fission/internal/runtimes"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/table"
)

type state int

const (
	// serving instances are in the table.
	serving state = iota
	// standby instances are of a candidate, and get no requests until that serves.
	standby
	// surplus instances are withdrawn because the function has more than it needs. They take
	// as long to drain as their requests do, and serve again if they are needed first.
	surplus
	// retiring instances are withdrawn for good, and stop at a deadline even if still in use.
	retiring
)

type instance struct {
	driver.Instance
	function *function
	state    state
	started  time.Time
	adopted  bool
	orphaned bool   // Its function has been deleted, and another may have the name.
	timedOut bool   // A router waits to hear that the others have dropped it.
	router   string // The one that may use it, for a onceOnly function.

	withdrawnIn uint64 // The first update without it, once that is known.
	deadline    time.Time
	why         string
}

func (i *instance) withdrawn() bool { return i.state == surplus || i.state == retiring }

func (i *instance) retire(now time.Time, why string) {
	if i.state != retiring {
		i.state, i.why, i.deadline = retiring, why, now.Add(cmp.Or(i.function.grace, time.Minute))
	}
}

// drained reports whether the instance may be stopped, given the last update that all routers have applied.
func (i *instance) drained(acknowledged uint64, inFlight int, now time.Time) bool {
	overdue := i.state == retiring && now.After(i.deadline)
	return overdue || i.withdrawn() && acknowledged >= i.withdrawnIn && inFlight == 0
}

func isDraining(f *function) bool { return slices.ContainsFunc(f.instances, (*instance).withdrawn) }

// retireUnfit retires the instances that a router has given up on.
func retireUnfit(f *function, use usage, now time.Time) {
	for _, i := range f.instances {
		switch fault := use.unfit[i.ID]; {
		case fault == table.Unreachable:
			i.retire(now, "it could not be reached")
		case fault == table.TimedOut:
			i.timedOut = i.timedOut || i.state != retiring
			i.retire(now, "a request timed out in it")
		case fault == table.Spent:
			i.retire(now, "it has served its one request")
		case i.adopted && f.object != nil && f.object.Spec.OnceOnly:
			i.retire(now, "it may have served its one request")
		case i.adopted && i.Requests == 0 && f.isCurrent(i) && mayBeLambda(f):
			i.retire(now, "an earlier release started it, and does not keep a Lambda handler's callers apart")
		}
	}
}

// mayBeLambda reports whether the serving version would get one request at a time if its code is a Lambda handler.
func mayBeLambda(f *function) bool {
	spec := &f.serving.load.Function.Spec
	return spec.RequestsPerPod == 0 && spec.Command == "" && spec.Kind != api.App && spec.Kind != api.PlainFunction &&
		slices.Contains(runtimes.Get(f.serving.builtin).Kinds, api.Lambda)
}
