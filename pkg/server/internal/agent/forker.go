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
// with the new process's descriptors, and then the Landlock ruleset that it must enforce, if any.
// It reports forks and exits there. Once that socket is shut for writing, it ends with the last of its children.
type forker struct {
	host    *Host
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
	Forked int    `json:"forked"`
	Error  string `json:"error"`
	// Unable is set if it cannot confine a child, for want of a module.
	Unable bool               `json:"unable"`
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
		group, err = h.ledger.Through(h.config.Confinement.StartForker).Start(command)
	}
	if err != nil {
		control.Close()
		return nil, err
	}
	f := &forker{
		host: h, control: control, output: newOutput(nil),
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
		case line.Unable:
			f.forked <- fork{err: errForkerRetired}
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

func (f *forker) launcher(spare bool, own folders) launcher {
	return func(theirs descriptors) (*procgroup.Group, func() string, error) {
		var rulesets []*os.File
		if policy := f.host.config.Confinement; policy != nil {
			ruleset, err := policy.Ruleset(f.host.rules(own, theirs.address))
			if err != nil {
				return nil, nil, err
			}
			defer ruleset.Close()
			rulesets = append(rulesets, ruleset)
		}
		if !spare {
			theirs.address = ""
		}
		var child fork
		group, err := f.host.ledger.Launch(func(lifeline *os.File) (int, error) {
			child = f.fork(theirs.address, append([]*os.File{theirs.log, theirs.listener, theirs.control, lifeline},
				rulesets...))
			return child.pid, child.err
		})
		return group, func() string { return <-child.ending }, err
	}
}

func (f *forker) fork(address string, files []*os.File) fork {
	f.mu.Lock()
	defer f.mu.Unlock()
	var numbers []int
	for _, file := range files {
		numbers = append(numbers, int(file.Fd()))
	}
	if _, _, err := f.control.WriteMsgUnix([]byte(address+"\n"), syscall.UnixRights(numbers...), nil); err != nil {
		return fork{err: errForkerRetired}
	}
	select {
	case child := <-f.forked:
		return child
	case <-f.done:
		return fork{err: errors.New(f.output.explain("the interpreter " + f.ending))}
	}
}
