package agent

import (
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
// Each message on its descriptor 3 is a line with a spare's address, or an empty one, along
// with the new process's descriptors. It reports forks and exits there. Once that socket is
// shut for writing, it ends with the last of its children.
type forker struct {
	ledger  *procgroup.Ledger
	control *net.UnixConn
	output  *output
	done    chan struct{}
	ending  string // set before done closes

	mu     sync.Mutex // allows one fork at a time
	forked chan fork
}

type fork struct {
	pid    int
	err    error
	ending chan string
}

type forkReport struct {
	Forked int                `json:"forked"`
	Error  string             `json:"error"`
	Exited int                `json:"exited"`
	Status syscall.WaitStatus `json:"status"`
}

var errForkerRetired = errors.New("the interpreter has stopped forking")

func (h *Host) startForker(argv, environ []string) (*forker, error) {
	if err := h.track(); err != nil {
		return nil, err
	}
	defer h.running.Done()
	control, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	command := exec.Command(argv[0], append(argv[1:], "fork")...)
	command.Env, command.Dir, command.ExtraFiles = environ, h.scratch, []*os.File{theirs}
	log, err := command.StderrPipe()
	command.Stdout = command.Stderr // Its children keep its streams, which must be those of a pipe.
	var group *procgroup.Group
	if err == nil {
		group, err = h.ledger.Start(command)
	}
	if err != nil {
		control.Close()
		return nil, err
	}
	f := &forker{
		ledger: h.ledger, control: control, output: newOutput(nil),
		done: make(chan struct{}), forked: make(chan fork, 1),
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
	for decoder := json.NewDecoder(f.control); ; {
		var line forkReport
		if decoder.Decode(&line) != nil {
			break
		}
		switch {
		case line.Error != "":
			f.forked <- fork{err: errors.New(line.Error)}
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

func (f *forker) launcher(spare bool) launcher {
	return func(theirs descriptors) (*procgroup.Group, func() string, error) {
		if !spare {
			theirs.address = ""
		}
		var child fork
		group, err := f.ledger.Launch(func(lifeline *os.File) (int, error) {
			child = f.fork(theirs, lifeline)
			return child.pid, child.err
		})
		return group, func() string { return <-child.ending }, err
	}
}

func (f *forker) fork(theirs descriptors, lifeline *os.File) fork {
	f.mu.Lock()
	defer f.mu.Unlock()
	rights := syscall.UnixRights(int(theirs.log.Fd()), int(theirs.listener.Fd()), int(theirs.control.Fd()),
		int(lifeline.Fd()))
	if _, _, err := f.control.WriteMsgUnix([]byte(theirs.address+"\n"), rights, nil); err != nil {
		return fork{err: errForkerRetired}
	}
	select {
	case child := <-f.forked:
		return child
	case <-f.done:
		return fork{err: errors.New(f.output.explain("the interpreter " + f.ending))}
	}
}
