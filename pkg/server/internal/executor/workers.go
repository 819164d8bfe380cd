package executor

import (
	"maps"
	"slices"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/executor/rollout"
	"fission.local/fission/pkg/server/internal/workload"
)

// healthyAge is how long a worker must have run for its earlier crashes to be no trouble any more.
const healthyAge = 10 * time.Second

// worker is how one of the serving version's workers has fared.
type worker struct {
	backoff driver.Backoff
	deaths  int
	cause   string
	diedAt  time.Time
}

func (f *function) isBackground() bool {
	return f.serving.load != nil && f.serving.load.Function.Spec.Kind == api.Worker
}

func (f *function) paused() bool {
	return f.object != nil && f.object.Annotations[api.PausedAnnotation] != "" &&
		api.PauseOf(withSpec(f.object, f.serving.load.Function.Spec)) != api.NotPaused
}

// wantedWorkers are the commands that should be running, by name. A pinned revision has none.
func (f *function) wantedWorkers() map[string]string {
	if f.serving.load == nil || f.object == nil || f.key.Name != f.object.Name || f.paused() {
		return nil
	}
	return f.serving.load.Function.Spec.Workers
}

// worksUncalled reports whether the latest version should be tried although no call comes.
func (f *function) worksUncalled() bool {
	if f.latest.load == nil || f.key.Name != f.object.Name {
		return false
	}
	_, rejected := f.rollout.Verdicts[f.latest.version()]
	return len(f.wantedWorkers()) > 0 || f.latest.load.Function.Spec.HasProcesses() && !rejected
}

// workerNamed returns the serving version's task, or nil.
func (f *function) workerNamed(name string) *task {
	for _, t := range f.tasks {
		if t.Kind == workload.WorkerTask && t.Process == name && t.version == f.serving.version() && !t.stopping() {
			return t
		}
	}
	return nil
}

// hasRunFor reports whether a worker's present process is that old.
func (f *function) hasRunFor(name string, age time.Duration) bool {
	t := f.workerNamed(name)
	return t != nil && t.started() && time.Since(t.since) >= age
}

func (f *function) workersRun() bool {
	for name := range f.wantedWorkers() {
		if !f.hasRunFor(name, 0) {
			return false
		}
	}
	return true
}

// awaitsWorkers reports whether a command should wait to see a worker stay up, or fail.
func (f *function) awaitsWorkers() bool {
	if f.quick || f.rollout.Displacing() { // In that case they are stopped for a later change.
		return false
	}
	for name := range f.wantedWorkers() {
		if w := f.workers[name]; (w == nil || w.deaths == 0) && !f.hasRunFor(name, rollout.MinWorking) {
			return true
		}
	}
	return false
}

// keepWorkers starts a worker only once the last of its name has ended, so that no scheduler ever runs twice.
func (r *reconciliation) keepWorkers() {
	e, f := r.e, r.f
	wanted := f.wantedWorkers()
	// Workers go on while a release waits for a command, as it may yet give up.
	yielding := keepsData(f.serving.load) && f.rollout.Displacing() && f.rollout.Phase >= rollout.Yielding &&
		!slices.ContainsFunc(f.tasks, func(t *task) bool { return t.isRun() && !t.stopping() && f.blocksCandidate(t) })
	present := map[string]bool{}
	for _, t := range slices.Clone(f.tasks) {
		switch {
		case t.Kind != workload.WorkerTask:
			continue
		case f.outdated && f.object == nil: // Its function has yet to be read.
		case t != f.workerNamed(t.Process) || wanted[t.Process] == "":
			e.stopTask(t, f.taskGrace(), "its function has changed")
		case yielding:
			e.stopTask(t, f.taskGrace(), "a new version needs the function's data")
		}
		present[t.Process] = true
	}
	maps.DeleteFunc(f.workers, func(name string, _ *worker) bool { return wanted[name] == "" })
	for name, command := range wanted {
		if f.workers == nil {
			f.workers = map[string]*worker{}
		}
		if f.workers[name] == nil {
			f.workers[name] = &worker{}
		}
		if !present[name] && !yielding && !f.awaitsData() && !r.now.Before(f.workers[name].backoff.RetryAt) {
			e.startTask(f, f.serving, workload.Task{Kind: workload.WorkerTask, Process: name}, command)
		}
	}
}

// workerDied takes in the end of a worker that nobody had stopped, or its failure to start.
func workerDied(t *task, log *events, cause string) {
	f, now := t.function, time.Now()
	w := f.workers[t.Process]
	if w == nil || t.version != f.serving.version() {
		return
	}
	w.deaths++
	w.cause, w.diedAt = cause, now
	w.backoff.Crashed(t.since, now)
	log.add(f, true, "Died", "worker "+t.Process+": "+cause)
	if f.isBackground() {
		why := rollout.Causef(api.ReasonStartFailed, "worker %q ended as it started: %s", t.Process, cause)
		f.handle(rollout.Died{Version: t.version, Cause: why, Started: t.since, Worker: true})
	}
}

// workerTrouble is nil unless a worker keeps dying.
func (f *function) workerTrouble() *rollout.Cause {
	for _, name := range slices.Sorted(maps.Keys(f.workers)) {
		if w := f.workers[name]; w.backoff.CrashLoop() && !f.hasRunFor(name, healthyAge) {
			return rollout.Causef(api.ReasonCrashLoop, "worker %q keeps ending soon after it starts; the last time: %s",
				name, w.cause)
		}
	}
	return nil
}

// failingWorkers stand in for the processes of those that wait to start again.
func (f *function) failingWorkers() (pods []api.Pod) {
	for name, w := range f.workers {
		if w.deaths > 0 && !f.hasRunFor(name, 0) {
			pods = append(pods, api.Pod{
				Name: f.key.Name + "-" + name + "-next", Namespace: f.key.Namespace, Role: api.RoleWorker,
				Environment: f.serving.spec.Environment.Name, Function: f.key.Name, Process: name,
				State: api.PodFailing, Reason: "CrashLoopBackOff", Message: w.cause, Created: w.diedAt, Restarts: w.deaths,
			})
		}
	}
	return pods
}
