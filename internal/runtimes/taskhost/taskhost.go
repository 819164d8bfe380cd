// Package taskhost runs a shell command that serves no requests: a worker, a release command, or that of
// "fission run" or of a timer. To the agent it is a runtime's process, so the command has the code, variables, data and
// confinement of any instance. Its socket takes the executor's api.TaskConn.
package taskhost

import (
	"crypto/subtle"
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"fission.local/fission/internal/runtimes/gohost"
	"fission.local/fission/pkg/server/api"
)

// Role is this program's role as the process in front of a task.
const Role = "task-host"

const (
	// callerWait is how long a task waits for its caller.
	callerWait = time.Minute
	// orphanGrace is how long a command gets to end once its caller has gone.
	orphanGrace = 10 * time.Second
	// connections leaves room for a Stop beside the caller.
	connections = 8
)

// Program returns the command line of the process that runs a load with a Task.
func Program(load *gohost.Load) ([]string, error) {
	load.Requests = connections
	self, err := os.Executable()
	return []string{self, "server", Role}, err
}

// Main runs the task that the agent names. The process ends with it, and the agent then ends all that it has started.
func Main() error {
	terminal, err := receiveTerminal()
	if err != nil {
		return err
	}
	return gohost.Serve((&host{terminal: terminal}).start)
}

type host struct {
	load gohost.Load
	// terminal is nil unless the task needs one.
	terminal *terminal
	// claimed is set once the command is about to start, or never will.
	claimed atomic.Bool
	command atomic.Pointer[command]
}

func (h *host) start(load gohost.Load) (http.Handler, error) {
	h.load = load
	h.catchSignals()
	if !load.Task.Worker {
		time.AfterFunc(callerWait, h.endUnclaimed)
		return h, nil
	}
	h.claimed.Store(true)
	c, err := h.startCommand(nil)
	if err != nil {
		return nil, err
	}
	h.command.Store(c)
	c.endInput()
	go func() { h.exit(c.wait(func(api.TaskFrame) {})) }()
	return h, nil
}

// catchSignals keeps this process alive through the signals for its group, which are meant for the command.
func (h *host) catchSignals() {
	caught := make(chan os.Signal, len(passedSignals))
	signal.Notify(caught, passedSignals...)
	go func() {
		for sig := range caught {
			if sig != syscall.SIGTERM {
				continue
			}
			h.endUnclaimed()
			if c := h.command.Load(); c != nil && c.terminal != nil {
				c.stop() // It has a session of its own, which the signal has not reached.
			}
		}
	}()
}

func (h *host) endUnclaimed() {
	if !h.claimed.Swap(true) {
		os.Exit(0)
	}
}

func (h *host) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	key := h.load.Task.Key
	if key == "" || subtle.ConstantTimeCompare([]byte(r.Header.Get(api.TokenHeader)), []byte(key)) != 1 {
		http.Error(w, "this instance serves no requests", http.StatusUnauthorized)
		return
	}
	conn, err := api.AcceptTask(w, r)
	if err != nil {
		return
	}
	defer conn.Close()
	switch first, _ := conn.Receive(); {
	case first.Stop:
		h.endUnclaimed()
		if c := h.command.Load(); c != nil {
			c.stop()
		}
	case first.Start != nil && !h.claimed.Swap(true):
		h.exit(h.serveCaller(conn, first.Start.Terminal))
	}
}

// serveCaller returns once the command has ended and the caller has gone.
func (h *host) serveCaller(conn *api.TaskConn, callers *api.Terminal) (code int) {
	send := func(frame api.TaskFrame) { _ = conn.Send(frame) } // The receiver hears of a broken connection.
	c, err := h.startCommand(callers)
	if err != nil {
		send(api.TaskFrame{Error: err.Error()})
		_, _ = conn.Receive()
		return 1
	}
	h.command.Store(c)
	send(api.TaskFrame{Started: true})
	gone := make(chan struct{})
	go func() {
		defer close(gone)
		c.obey(conn, send)
		c.stop()
		time.AfterFunc(orphanGrace, func() { h.exit(128 + int(syscall.SIGKILL)) })
	}()
	code = c.wait(send)
	h.logFailure(code)
	send(api.TaskFrame{Exit: &code})
	<-gone
	return 0
}

func (h *host) exit(code int) {
	h.logFailure(code)
	os.Exit(code)
}

func (h *host) logFailure(code int) {
	if c := h.command.Load(); c != nil && !c.stopping.Load() && code != 0 && h.load.Task.Logged {
		fmt.Fprintf(os.Stderr, "fission: the command exited with code %d\n", code)
	}
}
