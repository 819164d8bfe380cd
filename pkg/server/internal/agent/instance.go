package agent

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"fission.local/fission/internal/procgroup"
	"fission.local/fission/pkg/server/internal/workload"
)

const (
	// stopGrace is for a function's own SIGTERM handler. Its requests have been drained.
	stopGrace = 2 * time.Second
	// finishGrace is for the work of waitUntil, and is what Cloudflare allows that.
	finishGrace = 30 * time.Second
	// outputGrace bounds the wait for a log that a process outside the group holds open.
	outputGrace    = time.Second
	maxReportBytes = 1 << 20
)

// Instance is a runtime's process: a spare, or one that holds a function.
type Instance struct {
	Name    string
	PID     int
	Created time.Time
	// Address is "host:port", or the path of a Unix socket.
	Address string
	// Requests is how many it takes at once. It is set once it holds a function.
	Requests int
	// Shape is set then too.
	Shape workload.Shape
	// Startup is how long it took to place and load its function, without any wait for a process.
	Startup time.Duration

	// exposed is as in its report.
	exposed string
	// folders are the empty ones of a confined spare.
	folders folders
	group   *procgroup.Group
	control *net.UnixConn
	output  *output
	ready   chan struct{}
	loaded  chan report // gets at most one, and closes with the control socket
	done    chan struct{}

	// readiness is the report with which ready closed, and imports are as in the one on its load.
	readiness report
	imports   []string
	claimed   atomic.Bool

	finishing atomic.Bool
	ending    string // set before done closes

	mu      sync.Mutex
	ended   bool
	cleanup []func()
}

// Done closes once the process and its group have ended, and their output has been delivered.
func (i *Instance) Done() <-chan struct{} { return i.done }

// Cause says why the process ended. It waits for Done.
func (i *Instance) Cause() string {
	<-i.done
	return i.output.explain("the function's process " + i.ending)
}

// Ready reports whether a spare has finished warming up.
func (i *Instance) Ready() bool { return isClosed(i.ready) }

// claim is true for only one caller, who decides whether a template's spare is loaded or ended.
func (i *Instance) claim() bool { return !i.claimed.Swap(true) }

// Stop ends the process and its group, and waits for them.
func (i *Instance) Stop() {
	i.group.Terminate()
	defer time.AfterFunc(stopGrace, func() {
		if !i.finishing.Load() {
			i.group.Kill()
		}
	}).Stop()
	defer time.AfterFunc(finishGrace, i.group.Kill).Stop()
	<-i.done
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

// atExit runs a function before Done closes, or at once if the process has ended.
func (i *Instance) atExit(cleanup func()) {
	i.mu.Lock()
	ended := i.ended
	if !ended {
		i.cleanup = append(i.cleanup, cleanup)
	}
	i.mu.Unlock()
	if ended {
		cleanup()
	}
}

// supervise runs for the life of the process, and stops it when ctx ends.
func (i *Instance) supervise(ctx context.Context, log *os.File, wait func() string) {
	defer context.AfterFunc(ctx, i.Stop)()
	var readers sync.WaitGroup
	readers.Go(func() { i.output.read(log) })
	readers.Go(i.readReports)
	i.ending = wait()
	i.group.Kill()
	_ = log.SetReadDeadline(time.Now().Add(outputGrace))
	_ = i.control.SetReadDeadline(time.Now().Add(outputGrace))
	readers.Wait()
	log.Close()
	i.control.Close()
	i.mu.Lock()
	i.ended = true
	i.mu.Unlock()
	for _, cleanup := range i.cleanup {
		cleanup()
	}
	close(i.done)
}

func (i *Instance) readReports() {
	defer close(i.loaded)
	for decoder := json.NewDecoder(io.LimitReader(i.control, maxReportBytes)); ; {
		var line report
		if decoder.Decode(&line) != nil {
			return
		}
		if !line.Ready {
			i.loaded <- line
			i.finishing.Store(decoder.Decode(&line) == nil && line.Finishing)
			return
		}
		if !i.Ready() {
			i.readiness = line
			close(i.ready)
		}
	}
}
