package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/executor/rollout"
	"fission.local/fission/pkg/server/internal/workload"
)

// maxRuns bounds the commands of users and timers that one function runs, or has waiting.
const maxRuns = 32

// run is a command that waits for a version to run with.
type run struct {
	api.Task
	// waiting gets one value if the command must wait for a release. Then decided closes, with task or refusal set.
	waiting chan struct{}
	told    bool
	decided chan struct{}
	task    *task
	refusal error
}

// ServeTask runs the task that a caller asks for, and passes frames between the two until the caller has gone.
func (e *Executor) ServeTask(ctx context.Context, function api.Reference, caller *api.TaskConn) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, caller.Close)
	first, err := caller.Receive()
	if err != nil || first.Start == nil {
		return
	}
	var host atomic.Pointer[api.TaskConn]
	go func() {
		defer cancel()
		for {
			frame, err := caller.Receive()
			if err != nil {
				return
			}
			if to := host.Load(); to != nil {
				_ = to.Send(frame) // The receiver hears of a broken connection.
			}
		}
	}()
	t, err := e.admit(ctx, function, *first.Start, caller)
	last := api.TaskFrame{}
	if err == nil {
		last, err = e.relay(ctx, t, first, caller, &host)
		e.finish(t, err == nil)
	}
	if err != nil {
		last = api.TaskFrame{Error: err.Error()}
	}
	if caller.Send(last) == nil {
		<-ctx.Done()
	}
}

// admit returns once the task is being started.
func (e *Executor) admit(ctx context.Context, name api.Reference, asked api.Task, caller *api.TaskConn) (*task, error) {
	if err := asked.Validate(); err != nil {
		return nil, err
	}
	r := &run{Task: asked, waiting: make(chan struct{}, 1), decided: make(chan struct{})}
	var f *function
	err := e.loop.do(func() {
		f = e.functions.touch(driver.Key(name))
		f.runs = append(f.runs, r)
	})
	for err == nil {
		select {
		case <-r.decided:
			return r.task, r.refusal
		case <-r.waiting:
			err = caller.Send(api.TaskFrame{Waiting: "a new version of the function is being released"})
		case <-e.loop.stopped:
			err = errStopped
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	e.loop.post(func() {
		if r.task != nil {
			e.stopTask(r.task, hurriedGrace, "its caller has gone")
		} else if f != nil {
			f.runs = slices.DeleteFunc(f.runs, func(other *run) bool { return other == r })
		}
	})
	return nil, err
}

// relay passes on what a task sends, except its last frame, which it returns.
func (e *Executor) relay(
	ctx context.Context, t *task, start api.TaskFrame, caller *api.TaskConn, host *atomic.Pointer[api.TaskConn],
) (frame api.TaskFrame, _ error) {
	conn, err := e.connect(ctx, t)
	if err != nil {
		return frame, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, conn.Close)()
	err = conn.Send(start)
	host.Store(conn)
	for err == nil {
		frame, err = conn.Receive()
		switch last := frame.Exit != nil || frame.Error != ""; {
		case err != nil:
		case last && t.stopping(): // Whatever its code, it has not done its work.
			return frame, context.Cause(t.wanted)
		case last:
			return frame, nil
		default:
			err = caller.Send(frame)
		}
	}
	return frame, t.explain(ctx, fmt.Errorf("the connection to the command broke: %w", err))
}

// startRuns decides about the commands that wait. They stay waiting while a release needs the function's data.
func (r *reconciliation) startRuns() {
	f := r.f
	if len(f.runs) == 0 || f.outdated {
		return
	}
	waits := f.rollout.Displacing() || f.awaitsData() || f.serving.load == nil && f.rollout.Phase > rollout.Pending
	count := len(slices.DeleteFunc(slices.Clone(f.tasks), func(t *task) bool { return !t.isRun() }))
	f.runs = slices.DeleteFunc(f.runs, func(waiting *run) bool {
		count++
		version, refusal := f.versionToRun()
		if refusal == nil && f.serving.load == nil && waiting.Timer != "" {
			refusal = errors.New("no version of the function has passed")
		}
		switch {
		case count > maxRuns:
			waiting.refusal = fmt.Errorf("the function has %d commands already, which is the limit", maxRuns)
		case waits:
			if !waiting.told {
				waiting.told = true
				waiting.waiting <- struct{}{}
			}
			return false
		case refusal != nil:
			waiting.refusal = refusal
		default:
			waiting.task = r.e.startTask(f, version, waiting.identity(), waiting.Command)
		}
		close(waiting.decided)
		return true
	})
}

// versionToRun is the one that serves. If none does, a user's command may be what mends the latest.
func (f *function) versionToRun() (resolution, error) {
	version := f.serving
	if version.load == nil {
		version = f.latest
	}
	switch {
	case f.object == nil || f.key.Name != f.object.Name:
		return version, fmt.Errorf("function %q not found in namespace %q", f.key.Name, f.key.Namespace)
	case version.load == nil:
		why := cmp.Or(version.blocked, &rollout.Cause{})
		return version, fmt.Errorf("function %q cannot run: %s", f.key.Name, why.Message)
	case isSite(version.load):
		return version, fmt.Errorf("function %q is a static site, which has no runtime to run a command in", f.key.Name)
	case version.builtin == "":
		return version, errors.New("a command needs a built-in runtime, and this function runs its own image")
	}
	return version, nil
}

func (r *run) identity() workload.Task {
	if r.Timer != "" {
		return workload.Task{Kind: workload.TickTask, Process: "timer:" + r.Timer}
	}
	return workload.Task{Kind: workload.RunTask, Process: api.RunProcess, Terminal: r.Terminal != nil}
}
