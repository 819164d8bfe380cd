package agent

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"net"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"fission.local/fission/internal/procgroup"
)

// forker is a warm interpreter that copies itself, which is far quicker than starting another.
// Each message on its descriptor 3 is a forkOrder, along with the new process's descriptors, and then the Landlock
// ruleset that it must enforce and the lock on its data, if it has those.
// It reports forks and exits there. Once that socket is shut for writing, it ends with the last of its children.
//
// That of a template has run an app's dependencies, so nothing that a forker reports is taken on trust.
type forker struct {
	host    *Host
	group   *procgroup.Group
	control *net.UnixConn
	output  *output
	done    chan struct{}
	ending  string // set before done closes
	// A template's closes ready, after its readiness has been set.
	ready     chan struct{}
	readiness report

	mu     sync.Mutex // allows one fork at a time
	forked chan fork
}

type fork struct {
	pid    int
	err    error
	ending chan string
}

type forkOrder struct {
	// Address is set for a spare.
	Address  string `json:"address"`
	Confined bool   `json:"confined"`
}

type forkReport struct {
	report
	Forked int `json:"forked"`
	// Unable is set if it cannot confine a child, for want of a module.
	Unable bool               `json:"unable"`
	Exited int                `json:"exited"`
	Status syscall.WaitStatus `json:"status"`
}

var errForkerRetired = errors.New("the interpreter has stopped forking")

func (h *Host) startForker(argv, environ []string, dir string, start func(*exec.Cmd) error) (*forker, error) {
	if err := h.track(); err != nil {
		return nil, err
	}
	defer h.running.Done()
	control, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	command := exec.Command(argv[0], argv[1:]...)
	command.Env, command.Dir, command.ExtraFiles = environ, dir, []*os.File{theirs}
	log, err := command.StderrPipe()
	command.Stdout = command.Stderr // Its children keep its streams, which must be those of a pipe.
	var group *procgroup.Group
	if err == nil {
		group, err = h.ledger.Through(start).Start(command)
	}
	if err != nil {
		control.Close()
		return nil, err
	}
	f := &forker{
		host: h, group: group, control: control, output: newOutput(nil),
		done: make(chan struct{}), ready: make(chan struct{}), forked: make(chan fork, 1),
	}
	h.running.Go(func() {
		defer context.AfterFunc(h.ctx, func() {
			f.retire()
			time.AfterFunc(2*stopGrace, group.Kill)
		})()
		var reader sync.WaitGroup
		reader.Go(func() { f.output.read(log) })
		f.readReports()
		group.Kill()
		reader.Wait()
		f.ending = awaitEnding(command)
		control.Close()
		close(f.done)
	})
	return f, nil
}

func (f *forker) retire() { _ = f.control.CloseWrite() }

func (f *forker) readReports() {
	children := map[int]chan string{}
	lines := bufio.NewScanner(f.control)
	lines.Buffer(nil, maxReportBytes)
	for lines.Scan() {
		var line forkReport
		if json.Unmarshal(lines.Bytes(), &line) != nil {
			break
		}
		if line.Exited == 0 && len(f.forked) > 0 { // Nobody asked for the last fork.
			break
		}
		switch {
		case line.Ready && !isClosed(f.ready):
			f.readiness = line.report
			close(f.ready)
		case line.Unable:
			f.forked <- fork{err: errForkerRetired}
		case line.Error != "":
			f.forked <- fork{err: errors.New(line.Error)}
		case line.Forked != 0 && (children[line.Forked] != nil || !f.group.IsParentOf(line.Forked)):
			f.forked <- fork{err: errors.New("the new process has gone")}
		case line.Forked != 0:
			children[line.Forked] = make(chan string, 1)
			f.forked <- fork{pid: line.Forked, ending: children[line.Forked]}
		case children[line.Exited] != nil:
			children[line.Exited] <- procgroup.Ending(line.Status)
			delete(children, line.Exited)
		}
	}
	// Nothing would report these children's exits any more.
	for _, ending := range children {
		ending <- "was stopped, as the interpreter that it was forked from died"
	}
}

func (f *forker) launcher(spare bool, own folders, lock *os.File) launcher {
	return func(theirs descriptors) (*procgroup.Group, func() string, error) {
		var order forkOrder
		var further []*os.File
		if policy := f.host.config.Confinement; policy != nil {
			ruleset, err := policy.Ruleset(f.host.rules(own, theirs.address))
			if err != nil {
				return nil, nil, err
			}
			defer ruleset.Close()
			order.Confined, further = true, append(further, ruleset)
		}
		if lock != nil {
			further = append(further, lock)
		}
		if spare {
			order.Address = theirs.address
		}
		var child fork
		group, err := f.host.ledger.Launch(func(lifeline *os.File) (int, error) {
			child = f.fork(order, append([]*os.File{theirs.log, theirs.listener, theirs.control, lifeline}, further...))
			return child.pid, child.err
		})
		return group, func() string { return <-child.ending }, err
	}
}

func (f *forker) fork(order forkOrder, files []*os.File) fork {
	f.mu.Lock()
	defer f.mu.Unlock()
	var numbers []int
	for _, file := range files {
		numbers = append(numbers, int(file.Fd()))
	}
	message, _ := json.Marshal(order) // It has only plain fields.
	if _, _, err := f.control.WriteMsgUnix(message, syscall.UnixRights(numbers...), nil); err != nil {
		return fork{err: errForkerRetired}
	}
	select {
	case child := <-f.forked:
		return child
	case <-f.done:
		return fork{err: errors.New(f.output.explain("the interpreter " + f.ending))}
	}
}
