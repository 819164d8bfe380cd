package executor

import (
	"context"
	"slices"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/executor/rollout"
	"fission.local/fission/pkg/server/internal/workload"
)

// One version at a time holds a function's data. The agent's lock ensures that. The executor only orders the work so
// that no load waits long for that lock, and holds the requests meanwhile.

// runPatience is how long a release waits for the commands that hold the data, while the old version serves.
const runPatience = 30 * time.Second

func keepsData(load *driver.Load) bool { return load != nil && load.Function.Spec.KeepsData() }

// asOneInstance has the executor start the function's instance, as a Deployment would put a new one beside the old.
func asOneInstance(spec *api.FunctionSpec) {
	strategy := &spec.InvokeStrategy.ExecutionStrategy
	if spec.Executor() != api.PoolManager {
		spec.RetainPods = strategy.MinScale
	}
	spec.Concurrency, spec.RetainPods = 1, min(spec.RetainPods, 1)
	*strategy = api.ExecutionStrategy{ExecutorType: api.PoolManager, SpecializationTimeout: strategy.SpecializationTimeout}
}

// mayHoldData is true for a version that is no longer known.
func (f *function) mayHoldData(version string) bool {
	load := f.find(version).load
	return load == nil || keepsData(load)
}

// dataHolders lists the versions of the tasks, and of the instances, that may hold the function's data.
func (f *function) dataHolders() (working, holding []string) {
	for _, t := range f.tasks {
		if t.holdsData {
			working = append(working, t.version)
		}
	}
	for _, i := range f.instances {
		if !slices.Contains(holding, i.Version) && f.mayHoldData(i.Version) {
			holding = append(holding, i.Version)
		}
	}
	return working, holding
}

// held reports whether the serving version must not run, as the candidate has its data or is about to.
func (f *function) held() bool { return f.rollout.Holding() && keepsData(f.serving.load) }

// awaitsData reports whether nothing of the serving version may start yet.
func (f *function) awaitsData() bool {
	if !keepsData(f.serving.load) {
		return false
	}
	working, holding := f.dataHolders()
	isOther := func(version string) bool { return version != f.serving.version() }
	return f.held() || slices.ContainsFunc(working, isOther) || slices.ContainsFunc(holding, isOther)
}

// holdRequests takes the serving version's instance out of the table, so that routers queue what comes.
func (r *reconciliation) holdRequests() {
	if f := r.f; f.held() {
		f.cancelStarts()
		for _, i := range f.current(serving, surplus) {
			i.retire(r.now, "a new version needs its data")
		}
	}
}

// stageCandidate lets a full disk or a bad archive reject the version before any request waits for it.
func (r *reconciliation) stageCandidate() {
	e, f := r.e, r.f
	if f.attempt.staging {
		return
	}
	f.attempt.staging = true
	ctx, load := f.attempt.ctx, f.find(f.rollout.Candidate.ID).load
	stage := func() error {
		stager, stages := e.config.Driver.(driver.Stager)
		if !stages {
			return nil
		}
		limited, cancel := context.WithTimeout(ctx, load.Function.Spec.StartTimeout())
		defer cancel()
		return stager.Stage(limited, load)
	}
	e.loop.start(ctx, stage, func(err error) {
		f.handle(rollout.Staged{})
		if err != nil {
			why := &rollout.Cause{Reason: api.ReasonStartFailed, Message: err.Error()}
			f.handleLogged(rollout.StartFailed{Version: load.Version, Cause: why}, &e.events)
		}
		e.functions.touch(f.key)
	})
}

// blocksCandidate reports whether a task holds the data that the candidate needs.
func (f *function) blocksCandidate(t *task) bool {
	state := &f.rollout
	return state.Displacing() && state.Phase >= rollout.Yielding && t.holdsData && t.version != state.Candidate.ID
}

// limitYielding ends the wait for commands that hold the data. A user's may be half way through something, so it is
// the release that gives up, unless that is urgent. A timer's is run again.
func (r *reconciliation) limitYielding() {
	f, state := r.f, &r.f.rollout
	urgent := state.Request.Force || state.Request.Quick || state.Request.Rollback
	if !urgent && r.now.Sub(state.Began) < runPatience {
		return
	}
	blocking := slices.DeleteFunc(slices.Clone(f.tasks), func(t *task) bool {
		return !f.blocksCandidate(t) || !t.isRun() || t.stopping()
	})
	if at := slices.IndexFunc(blocking, func(t *task) bool { return t.Kind == workload.RunTask }); at >= 0 && !urgent {
		why := rollout.Causef(api.ReasonDataInUse, "a command of `fission run` has been using its data for %s, and one "+
			"version at a time may. Wait for that, or end it with --force", r.now.Sub(blocking[at].since).Round(time.Second))
		f.handleLogged(rollout.StartFailed{Version: state.Candidate.ID, Cause: why}, &r.e.events)
		r.e.functions.touch(f.key)
		return
	}
	for _, t := range blocking {
		r.e.stopTask(t, f.taskGrace(), "a new version needs the function's data")
	}
}

// releaseWait is how much longer than for two starts a request may have to wait for a candidate.
func releaseWait(f *function, next *driver.Load) (wait time.Duration) {
	if keepsData(next) {
		wait = f.grace + proposalLease
	}
	if next.Function.Spec.Release != "" && (keepsData(next) || f.serving.load == nil) {
		wait += api.ReleaseTimeout
	}
	return wait
}
