package executor

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/rand"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/web"
	"fission.local/fission/pkg/server/internal/workload"
)

// A worker, a release command and the command of a user or a timer are each a task: an instance of the function that
// runs that command, and that no router knows. Drivers start, report and stop it like any other.

const (
	// taskGrace is how long a command gets to end after SIGTERM, and hurriedGrace the same where somebody waits.
	taskGrace    = 30 * time.Second
	hurriedGrace = 2 * time.Second
	dialTimeout  = 30 * time.Second
)

// Dial connects to the instance of a task.
type Dial func(ctx context.Context, instance driver.Instance, key string) (*api.TaskConn, error)

func dialOverHTTP(ctx context.Context, instance driver.Instance, key string) (*api.TaskConn, error) {
	transport := transportTo(instance)
	defer transport.CloseIdleConnections()
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	return api.DialTask(ctx, transport, "http://localhost/", key)
}

type task struct {
	workload.Task
	function  *function
	version   string
	holdsData bool
	// reads is as in the version's resolution.
	reads    map[api.Key]api.Object
	orphaned bool // Its function has been deleted.
	// since is when it was asked for, and then when it started.
	since  time.Time
	stopBy time.Time

	// Any goroutine may use the rest. The instance is set before ready closes.
	instance driver.Instance
	ready    chan struct{}
	// wanted ends once the task is asked to stop, and alive once it is gone. Their causes say why.
	wanted, alive context.Context
	unwant, end   context.CancelCauseFunc
}

func (t *task) started() bool  { return t.instance.ID != "" }
func (t *task) stopping() bool { return t.wanted.Err() != nil }
func (t *task) isRun() bool    { return t.Kind == workload.RunTask || t.Kind == workload.TickTask }

// taskGrace is short where a developer waits for a save, or an operator for a rollback.
func (f *function) taskGrace() time.Duration {
	if f.quick || f.rollout.Request.Rollback {
		return hurriedGrace
	}
	return taskGrace
}

func (e *Executor) addTask(f *function, identity workload.Task, version string) *task {
	t := &task{
		Task: identity, function: f, version: version, holdsData: f.mayHoldData(version), reads: f.find(version).reads,
		since: time.Now(), ready: make(chan struct{}),
	}
	t.alive, t.end = context.WithCancelCause(e.loop.ctx)
	t.wanted, t.unwant = context.WithCancelCause(context.Background())
	f.tasks = append(f.tasks, t)
	return t
}

// taskKey outlasts this executor, so that the next can stop the workers that it adopts.
func (e *Executor) taskKey(t *task) string { return web.Derive(e.config.Token, "task "+t.ID) }

func (e *Executor) startTask(f *function, version resolution, identity workload.Task, command string) *task {
	identity.ID = rand.String(16)
	t := e.addTask(f, identity, version.version())
	load := *version.load
	load.Task, load.TaskKey, load.Autoscaled = identity, e.taskKey(t), false
	load.Function = withSpec(load.Function, load.Function.Spec)
	spec := &load.Function.Spec
	spec.Command, spec.Kind, spec.Package.FunctionName = command, "", ""
	spec.Debug, spec.InvokeStrategy.ExecutionStrategy.ExecutorType = api.Debug{}, api.PoolManager
	// The load of a function with replicas has the copy of an environment under the original's name.
	load.Environment = version.reads[keyOf(api.KindEnvironment, driver.Key(spec.Environment))].(*api.Environment)
	e.pools.use(load.Environment)
	e.loop.start(t.alive, func() error { return specialize(t.alive, e.config.Driver, &load) }, func(err error) {
		if err != nil {
			e.config.Driver.Stop(t.instance.ID) // It may have been reported just before.
			e.taskEnded(t, err)
		}
	})
	return t
}

// taskStarted also takes in a task that an earlier executor left, or whose start was given up too late.
func (e *Executor) taskStarted(instance driver.Instance) {
	if e.functions.tasks[instance.ID] != nil {
		return
	}
	f := e.functions.touch(instance.Function)
	at := slices.IndexFunc(f.tasks, func(t *task) bool { return t.ID == instance.Task.ID && !t.started() })
	known := at >= 0
	if !known {
		at = len(f.tasks)
		e.addTask(f, instance.Task, instance.Version)
	}
	t := f.tasks[at]
	t.instance, t.since = instance, time.Now()
	e.functions.tasks[instance.ID] = t
	close(t.ready)
	e.events.changed.Raise()
	if !known && t.Kind != workload.WorkerTask {
		e.stopTask(t, hurriedGrace, "its caller has gone")
	}
}

// stopTask asks the command to end, and has it killed after the grace. A second call can only shorten that.
func (e *Executor) stopTask(t *task, grace time.Duration, why string) {
	if t.alive.Err() != nil {
		return
	}
	if stopBy := time.Now().Add(grace); !t.stopping() || stopBy.Before(t.stopBy) {
		t.stopBy = stopBy
	}
	if t.stopping() {
		return
	}
	t.unwant(errors.New("the command was ended, as " + why))
	e.events.changed.Raise()
	if !t.started() {
		e.taskEnded(t, context.Cause(t.wanted))
		return
	}
	e.loop.start(t.alive, func() error { return e.sendStop(t) }, func(err error) {
		if err != nil {
			e.killTask(t)
		}
	})
}

func (e *Executor) sendStop(t *task) error {
	conn, err := e.config.Dial(t.alive, t.instance, e.taskKey(t))
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(t.alive, conn.Close)()
	if err = conn.Send(api.TaskFrame{Stop: true}); err == nil {
		_, _ = conn.Receive() // The other side closes once it has the frame.
	}
	return err
}

func (e *Executor) killTask(t *task) {
	if t.alive.Err() == nil {
		t.unwant(errors.New("the command has ended"))
		e.config.Driver.Stop(t.instance.ID)
		e.taskEnded(t, context.Cause(t.wanted))
	}
}

func (e *Executor) taskEnded(t *task, cause error) {
	f := e.functions.touch(t.function.key)
	f.tasks = slices.DeleteFunc(f.tasks, func(other *task) bool { return other == t })
	delete(e.functions.tasks, t.instance.ID)
	t.end(cause)
	e.events.changed.Raise()
	if t.Kind == workload.WorkerTask && !t.stopping() {
		workerDied(t, &e.events, cause.Error())
	}
}

// connect waits for a task's instance. The connection ends with the task. Any goroutine may call it.
func (e *Executor) connect(ctx context.Context, t *task) (*api.TaskConn, error) {
	select {
	case <-t.ready:
	case <-t.alive.Done():
		return nil, context.Cause(t.alive)
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	conn, err := e.config.Dial(ctx, t.instance, e.taskKey(t))
	if err == nil { // A pod that vanishes closes nothing. The delay lets through what it had sent already.
		context.AfterFunc(t.alive, func() { time.AfterFunc(time.Second, conn.Close) })
	}
	return conn, err
}

// explain gives the cause of a broken connection to a task, which is known a moment later.
func (t *task) explain(ctx context.Context, broken error) error {
	select {
	case <-t.wanted.Done():
	case <-t.alive.Done():
	case <-ctx.Done():
	case <-time.After(2 * time.Second):
	}
	for _, ended := range []context.Context{ctx, t.wanted, t.alive} {
		if ended.Err() != nil {
			return context.Cause(ended)
		}
	}
	return broken
}

// finish is for the goroutine that has controlled a task. Exited says that the command is known to have ended.
func (e *Executor) finish(t *task, exited bool) {
	e.loop.post(func() {
		if exited {
			e.killTask(t)
		} else {
			e.stopTask(t, t.function.taskGrace(), "its caller has gone")
		}
	})
}

// keepTasks stops the tasks that may not go on, and starts the workers and commands that may.
func (r *reconciliation) keepTasks() {
	e, f := r.e, r.f
	for _, t := range slices.Clone(f.tasks) {
		if load := f.find(t.version).load; load != nil { // That was not known while it was adopted.
			t.holdsData = keepsData(load)
		}
		displaced := t.holdsData && keepsData(f.serving.load) && !f.held() && t.version != f.serving.version()
		switch {
		case t.stopping() && r.now.After(t.stopBy):
			e.killTask(t)
		case t.orphaned || f.object == nil && f.proposal == nil && !f.outdated:
			e.stopTask(t, hurriedGrace, "its function is gone")
		case displaced: // Requests are waiting for the version that serves.
			e.stopTask(t, hurriedGrace, "another version needs the function's data")
		}
	}
	r.keepWorkers()
	r.startRuns()
}

// revokeTasks ends those that have a Secret which has been deleted.
func (r *reconciliation) revokeTasks() {
	for _, t := range slices.Clone(r.f.tasks) {
		for key, was := range t.reads {
			proposed := t.Kind == workload.ReleaseTask // Its Secrets may not be stored yet, and it ends with its attempt.
			if key.Kind == api.KindSecret && !proposed && isRevoked(was, r.e.config.Cache.Lookup(key)) {
				r.e.stopTask(t, hurriedGrace, "secret "+key.Name+" was deleted")
			}
		}
	}
}

// withTask describes the pod of a task, which may be nil.
func withTask(pod api.Pod, t *task) api.Pod {
	if t == nil {
		return pod
	}
	pod.Role, pod.Process = api.RoleTask, t.Process
	if t.Kind == workload.WorkerTask {
		pod.Role = api.RoleWorker
		if w := t.function.workers[t.Process]; w != nil && !t.stopping() {
			pod.Restarts = w.deaths
		}
	}
	if t.stopping() {
		pod.State, pod.Message = api.PodDraining, context.Cause(t.wanted).Error()
	}
	return pod
}
