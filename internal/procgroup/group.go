// Package procgroup starts process groups that do not outlive this program, even if it is killed.
package procgroup

import (
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// Group is a process and all that it starts. On Linux, a recorded group includes those that detach themselves.
type Group struct {
	// PID is the leader's, and the group's id.
	PID int

	mu       sync.Mutex
	lifeline *os.File // nil once the group is killed, as its id may then be reused
	record   string
	mark     mark
}

// Start starts a command as a group's leader, with one more descriptor after its ExtraFiles,
// which it must leave open, and then any further ones. The caller waits for the command and then calls Kill.
func (l *Ledger) Start(command *exec.Cmd, further ...*os.File) (*Group, error) {
	return l.Launch(func(lifeline *os.File) (int, error) {
		command.ExtraFiles = append(append(command.ExtraFiles, lifeline), further...)
		command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		if err := l.start(command); err != nil {
			return 0, err
		}
		return command.Process.Pid, nil
	})
}

// Launch is Start for a leader that is made in another way. The leader must get the lifeline: a pipe whose closing,
// as when this program dies, kills the group.
func (l *Ledger) Launch(start func(lifeline *os.File) (pid int, err error)) (*Group, error) {
	theirs, ours, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	pid, err := start(theirs)
	if err != nil {
		ours.Close()
		return nil, err
	}
	killOnHangup(theirs, pid)
	group := &Group{PID: pid, lifeline: ours}
	if l.dir != "" { // The processes of an unrecorded group keep the mark of their caller, and end with its group.
		group.mark = newMark(pid)
		group.record = l.record(pid, group.mark)
	}
	return group, nil
}

// Terminate asks every process in the group to end.
func (g *Group) Terminate() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.lifeline != nil {
		_ = unix.Kill(-g.PID, unix.SIGTERM)
	}
}

// Kill ends every process in the group, and forgets it.
func (g *Group) Kill() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.lifeline != nil {
		_ = unix.Kill(-g.PID, unix.SIGKILL)
		g.mark.kill()
		_ = os.Remove(g.record)
		g.lifeline.Close()
		g.lifeline = nil
	}
}

// Ending says how a process ended, as in "exited with code 3".
func Ending(status syscall.WaitStatus) string {
	if status.Signaled() {
		return "was killed by " + unix.SignalName(status.Signal())
	}
	return fmt.Sprintf("exited with code %d", status.ExitStatus())
}

// EndingOf is Ending for the error of a command.
func EndingOf(exit *exec.ExitError) string { return Ending(exit.Sys().(syscall.WaitStatus)) }
