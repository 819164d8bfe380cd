package taskhost

import (
	"errors"
	"os"
	"os/exec"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"fission.local/fission/internal/runtimes/apphost"
	"fission.local/fission/internal/runtimes/gohost"
	"fission.local/fission/internal/script"
	"fission.local/fission/pkg/server/api"
)

// What the command has left running may hold its output open. So once it has ended, reading stops after a pause of
// outputGrace, or after more than a pipe can hold.
const (
	outputGrace = time.Second
	outputAfter = 2 << 20
)

// passedSignals are those that a caller may send.
var passedSignals = []os.Signal{
	syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2,
}

// command is a running shell. It is in this process's group unless it has a terminal.
type command struct {
	*exec.Cmd
	logged bool
	// With a terminal, stdin and stdout are its end, and there is no stderr.
	terminal              *terminal
	stdin, stdout, stderr *os.File
	stopping, ended       atomic.Bool
}

// startCommand takes the caller's terminal, or nil.
func (h *host) startCommand(callers *api.Terminal) (*command, error) {
	load := &h.load
	c := &command{Cmd: exec.Command("/bin/sh", "-c", load.Command), logged: load.Task.Logged}
	c.Dir, c.Env = apphost.Folder(load), append(os.Environ(), gohost.AppVariable+"=1")
	script.PrepareCommand(c.Dir, load.Command)
	if h.terminal == nil || callers == nil {
		return c, c.startWithPipes()
	}
	return c, c.startWithTerminal(h.terminal, callers)
}

func (c *command) startWithTerminal(t *terminal, callers *api.Terminal) error {
	defer t.theirs.Close()
	t.resize(callers)
	c.terminal, c.stdin, c.stdout = t, t.ours, t.ours
	c.Stdin, c.Stdout, c.Stderr = t.theirs, t.theirs, t.theirs
	c.Env = append(c.Env, "TERM="+callers.Type)
	c.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	return c.Start()
}

// startWithPipes gives a command that is logged one pipe for its output, which keeps its lines in order.
func (c *command) startWithPipes() error {
	var theirs [3]*os.File
	var errs [3]error
	theirs[0], c.stdin, errs[0] = os.Pipe()
	c.stdout, theirs[1], errs[1] = os.Pipe()
	theirs[2] = theirs[1]
	if !c.logged {
		c.stderr, theirs[2], errs[2] = os.Pipe()
	}
	for _, file := range theirs {
		defer file.Close()
	}
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	c.Stdin, c.Stdout, c.Stderr = theirs[0], theirs[1], theirs[2]
	return c.Start()
}

// wait passes on the output, and returns the exit code. After a stop it also waits for the shell's children, which
// may still be finishing their work.
func (c *command) wait(send func(api.TaskFrame)) int {
	var readers sync.WaitGroup
	readers.Go(func() { c.read(c.stdout, func(data []byte) { send(api.TaskFrame{Stdout: data}) }) })
	if c.stderr != nil {
		readers.Go(func() { c.read(c.stderr, func(data []byte) { send(api.TaskFrame{Stderr: data}) }) })
	}
	_ = c.Wait() // Its state says all.
	if !c.stopping.Load() {
		c.ended.Store(true)
		_, _ = c.stdout.SetReadDeadline(time.Now().Add(outputGrace)), c.stderr.SetReadDeadline(time.Now().Add(outputGrace))
	}
	readers.Wait()
	status := c.ProcessState.Sys().(syscall.WaitStatus)
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

// read does not count the time that deliver takes as a pause, so a slow caller loses nothing.
func (c *command) read(from *os.File, deliver func([]byte)) {
	for chunk, left := make([]byte, api.TaskChunk), outputAfter; left > 0; {
		ended := c.ended.Load()
		if ended {
			_ = from.SetReadDeadline(time.Now().Add(outputGrace))
		}
		count, err := from.Read(chunk)
		if err != nil {
			return
		}
		if c.logged {
			_, _ = os.Stdout.Write(chunk[:count])
		}
		deliver(chunk[:count])
		if ended {
			left -= count
		}
	}
}

// obey does what the caller asks, until it has gone.
func (c *command) obey(conn *api.TaskConn, send func(api.TaskFrame)) {
	input := make(chan api.TaskFrame, api.TaskWindow+1)
	defer close(input)
	go c.feed(input, send)
	for {
		switch frame, err := conn.Receive(); {
		case err != nil:
			return
		case len(frame.Input) > 0, frame.EndOfInput:
			input <- frame
		case frame.Resize != nil && c.terminal != nil:
			c.terminal.resize(frame.Resize)
		case slices.Contains(passedSignals, os.Signal(unix.SignalNum(frame.Signal))):
			c.signal(unix.SignalNum(frame.Signal))
		}
	}
}

func (c *command) feed(input <-chan api.TaskFrame, send func(api.TaskFrame)) {
	for frame := range input {
		if frame.EndOfInput {
			c.endInput()
		} else if _, err := c.stdin.Write(frame.Input); err == nil { // Otherwise the command wants no more.
			send(api.TaskFrame{Taken: true})
		}
	}
}

func (c *command) endInput() {
	if c.terminal == nil {
		_ = c.stdin.Close()
	}
}

// signal reaches the command and all that it has started.
func (c *command) signal(sig syscall.Signal) {
	group := 0 // This process's own.
	if c.terminal != nil {
		group = -c.Process.Pid
	}
	_ = syscall.Kill(group, sig)
}

// stop asks the command to end, once. An interactive shell ignores SIGTERM, but not the loss of its terminal.
func (c *command) stop() {
	switch {
	case c.ended.Load() || c.stopping.Swap(true):
	case c.terminal != nil:
		c.signal(syscall.SIGHUP)
	default:
		c.signal(syscall.SIGTERM)
	}
}
