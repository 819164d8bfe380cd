package agent

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/rand"

	"fission.local/fission/internal/confine"
	"fission.local/fission/internal/procgroup"
)

// descriptors are a new process's ends of its channels.
type descriptors struct {
	log, listener, control *os.File
	address                string
}

// launcher makes a process. Its wait blocks until that ends, and says how it did.
type launcher func(descriptors) (group *procgroup.Group, wait func() string, err error)

// start makes a process's channels, launches it, and supervises it.
func (h *Host) start(environment string, launch launcher) (*Instance, error) {
	return h.startIn("", environment, launch)
}

// startIn puts the process's socket in a folder, unless that is "".
func (h *Host) startIn(sockets, environment string, launch launcher) (*Instance, error) {
	if err := h.track(); err != nil {
		return nil, err
	}
	instance := &Instance{
		Name: environment + "-" + rand.String(8), Created: time.Now(), output: newOutput(h.config.Logs),
		ready: make(chan struct{}), loaded: make(chan report, 1), done: make(chan struct{}),
	}
	var theirs descriptors
	var log *os.File
	var wait func() string
	var errs [3]error
	theirs.listener, theirs.address, errs[0] = h.listen(sockets)
	instance.control, theirs.control, errs[1] = socketPair()
	log, theirs.log, errs[2] = os.Pipe()
	err := errors.Join(errs[:]...)
	if err == nil {
		instance.group, wait, err = launch(theirs)
	}
	closeFiles(theirs.listener, theirs.control, theirs.log)
	if err != nil {
		closeFiles(log)
		if instance.control != nil {
			instance.control.Close()
		}
		removeSocket(theirs.address)
		h.running.Done()
		return nil, fmt.Errorf("starting a process: %w", err)
	}
	instance.PID, instance.Address = instance.group.PID, theirs.address
	instance.atExit(func() { removeSocket(instance.Address) })
	go func() {
		defer h.running.Done()
		instance.supervise(h.ctx, log, wait)
	}()
	return instance, nil
}

func (h *Host) listen(folder string) (socket *os.File, address string, err error) {
	var listener net.Listener
	if folder == "" {
		listener, err = h.config.Listen()
	} else {
		listener, err = net.Listen("unix", h.sockets.newPathIn(folder))
	}
	if err != nil {
		return nil, "", err
	}
	socket, err = detach(listener)
	return socket, listener.Addr().String(), err
}

func removeSocket(address string) {
	if filepath.IsAbs(address) {
		_ = os.Remove(address)
	}
}

// closeFiles accepts nil ones.
func closeFiles(files ...*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}

// execute launches a program. A spare is told its address.
func (h *Host) execute(argv, environ []string, dir string, spare bool, lock *os.File, own folders) launcher {
	launch := func(theirs descriptors) (*procgroup.Group, func() string, error) {
		command := exec.Command(argv[0], argv[1:]...)
		if spare {
			command.Args = append(command.Args, theirs.address)
		}
		command.Env, command.Dir = environ, dir
		command.Stdout, command.Stderr = theirs.log, theirs.log
		command.ExtraFiles = []*os.File{theirs.listener, theirs.control}
		group, err := h.ledger.Through(h.confined(own, theirs.address)).Start(command, lock)
		return group, func() string { return awaitEnding(command) }, err
	}
	// A program that was just written stays busy while a fork of that moment has yet to exec.
	return func(theirs descriptors) (*procgroup.Group, func() string, error) {
		for pause := time.Millisecond; ; pause *= 2 {
			group, wait, err := launch(theirs)
			if !errors.Is(err, syscall.ETXTBSY) || pause > time.Second {
				return group, wait, err
			}
			time.Sleep(pause)
		}
	}
}

// confined returns what starts a command so that it has only these folders.
func (h *Host) confined(own folders, address string) func(*exec.Cmd) error {
	return func(command *exec.Cmd) error {
		if h.needsModes(own) {
			return confine.ObeyingModes(command.Start)
		}
		return h.config.Confinement.Start(command, h.rules(own, address))
	}
}

func awaitEnding(command *exec.Cmd) string {
	if err := command.Wait(); command.ProcessState == nil {
		return "was lost: " + err.Error()
	}
	return procgroup.Ending(command.ProcessState.Sys().(syscall.WaitStatus))
}
