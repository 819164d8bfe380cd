package executor

import (
	"context"
	"slices"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/executor/rollout"
	"fission.local/fission/pkg/server/internal/table"
)

// function is the only record of a function's instances and of how they are used.
type function struct {
	key driver.Key
	// object is the function as it is stored now, or nil.
	object *api.Function
	versions
	rollout   rollout.State // Only handle changes it.
	attempt   attempt
	proposal  *proposal
	outdated  bool // The latest version may no longer be what the store says.
	instances []*instance
	// tasks are the instances that run a command, and runs the commands that wait to become one.
	tasks []*task
	runs  []*run
	// workers are those of the serving version that have been started, by name.
	workers map[string]*worker
	// quick is as in the last command's api.Rollout.
	quick   bool
	release releaseOutput
	grace   time.Duration // Of the last load.
	entry   *table.Function
	calls   map[string]api.Calls // By route.
	traffic traffic              // With that of its pinned revisions.

	// exposedUntil is set while a revision is served without a trigger that pins it.
	exposedUntil time.Time

	startsSucceeded, startsFailed int

	// needed[n] is the last time that the function needed more than n instances.
	needed []time.Time
	used   lastUse
	// revoked is when it last lost a Secret, or was deleted. An earlier template may hold the values.
	revoked time.Time
	// kept is the instance that serves only because the budget has room for it, or nil.
	kept *instance
	health
	callHealth callHealth
	starts     starts
	replicas   *driver.Replicas // As last asked of the driver.
}

// starts is the calls of Specialize that are under way for the present version.
type starts struct {
	count  int
	ctx    context.Context
	cancel context.CancelFunc
}

func (f *function) isCurrent(i *instance) bool {
	return f.serving.load != nil && i.Version == f.serving.load.Version
}

// current returns the instances of the present version that are in one of the states.
func (f *function) current(states ...state) (found []*instance) {
	for _, i := range f.instances {
		if f.isCurrent(i) && slices.Contains(states, i.state) {
			found = append(found, i)
		}
	}
	return found
}

func (f *function) need(count int, now time.Time) { f.needed = markUpTo(f.needed, count, now) }

// forgetPast is for a function that has been deleted, so that a new one of its name inherits nothing.
func (f *function) forgetPast(log *events) {
	f.calls, f.traffic, f.startsSucceeded, f.startsFailed = nil, traffic{}, 0, 0
	f.used, f.revoked = lastUse{}, time.Now()
	for _, i := range f.instances {
		i.orphaned = true
	}
	for _, t := range f.tasks {
		t.orphaned = true
	}
	log.forget(f)
}

func (f *function) addCalls(more api.Calls) {
	if more.Requests > more.ServerErrors && f.startError == "" {
		f.backoff = driver.Backoff{}
	}
	if f.calls == nil {
		f.calls = map[string]api.Calls{}
	}
	total := f.calls[more.Route]
	more.Requests += total.Requests
	more.ClientErrors += total.ClientErrors
	more.ServerErrors += total.ServerErrors
	more.ColdStarts += total.ColdStarts
	more.Seconds += total.Seconds
	f.calls[more.Route] = more
}

// functions indexes the functions and their instances.
type functions struct {
	byKey     map[driver.Key]*function
	instances map[string]*instance
	tasks     map[string]*task       // By their instance's ID.
	dirty     map[*function]struct{} // To be reconciled in this pass.
	active    map[*function]struct{} // With instances or deadlines, and so reconciled at each tick.
}

func newFunctions() functions {
	return functions{
		byKey: map[driver.Key]*function{}, instances: map[string]*instance{}, tasks: map[string]*task{},
		dirty: map[*function]struct{}{}, active: map[*function]struct{}{},
	}
}

// touch has a function reconciled in this pass.
func (fs *functions) touch(key driver.Key) *function {
	f := fs.byKey[key]
	if f == nil {
		f = &function{key: key, outdated: true}
		fs.byKey[key] = f
	}
	fs.dirty[f] = struct{}{}
	return f
}

// invalidate has a function read from the store again in this pass.
func (fs *functions) invalidate(key driver.Key) *function {
	f := fs.touch(key)
	f.outdated = true
	return f
}

func (fs *functions) touchActive(wanted func(*function) bool) {
	for f := range fs.active {
		if wanted(f) {
			fs.dirty[f] = struct{}{}
		}
	}
}

func (fs *functions) forget(i *instance) {
	delete(fs.instances, i.ID)
	f := fs.touch(i.Function)
	f.instances = slices.DeleteFunc(f.instances, func(other *instance) bool { return other == i })
}
