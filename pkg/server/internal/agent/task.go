package agent

import (
	"fission.local/fission/internal/runtimes/gohost"
	"fission.local/fission/internal/runtimes/taskhost"
	"fission.local/fission/pkg/server/internal/workload"
)

// prepareTask comes before the load call. A process that lacks what it is sent here fails that call.
func (i *Instance) prepareTask(load *workload.Load) {
	if load.Task.Kind == "" {
		return
	}
	if err := taskhost.SendTerminal(i.control, load.Task.Terminal); err != nil {
		i.output.remember([]line{{text: "fission: " + err.Error()}})
		i.group.Kill()
	}
}

// taskOf is nil for a load that serves requests. What a user's own command prints stays out of the log, which more
// people may read.
func taskOf(load *workload.Load) *gohost.Task {
	kind := load.Task.Kind
	if kind == "" {
		return nil
	}
	return &gohost.Task{Key: load.TaskKey, Worker: kind == workload.WorkerTask, Logged: kind != workload.RunTask}
}
