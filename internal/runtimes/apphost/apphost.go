// Package apphost runs a shell command that serves HTTP, on $PORT or another, as an instance of a function, with any
// built-in runtime. To the agent it is a runtime's process. It tells routers where the command's server listens, and
// relays the connections of those who cannot reach that.
package apphost

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"fission.local/fission/internal/procgroup"
	"fission.local/fission/internal/runtimes/gohost"
	"fission.local/fission/internal/script"
)

// Role is this program's role as the parent of a command.
const Role = "app-host"

// exitGrace is how long the command's other processes get to end after its shell has.
const exitGrace = 2 * time.Second

// Program returns the command line of the process that serves a load with a Command.
func Program() ([]string, error) {
	self, err := os.Executable()
	return []string{self, "server", Role}, err
}

// Main serves the command that the agent names. The process exits when the command does, with its code.
func Main() error { return gohost.Run(start) }

// start returns once the command listens.
func start(load gohost.Load, own net.Listener) (*gohost.Service, error) {
	app := &app{
		uid:   load.UID,
		ports: ports{real: map[uint16]uint16{}}, stated: parsePort(os.Getenv("PORT")),
		checksPort: os.Getenv("NODE_ENV") != "",
		namesPort:  strings.Contains(load.Command, "$PORT") || strings.Contains(load.Command, "${PORT"),
	}
	switch {
	case own.Addr().Network() == "unix":
		app.access = overLoopback
	case load.Limited: // Several routers share the instance, and only this process can count for all of them.
		app.access, app.slots = throughRelay, make(chan struct{}, max(load.Requests, 1))
	case load.NeedsLoopback:
		app.access = throughRelay
	default:
		app.access = overNetwork
	}
	var err error
	if app.port, err = app.ports.realFor(0); err != nil {
		return nil, err
	}
	// SIGTERM reaches the whole group, so it is the command that decides when to end.
	stopping := make(chan os.Signal, 1)
	signal.Notify(stopping, syscall.SIGTERM)
	dir := Folder(&load)
	script.PrepareCommand(dir, load.Command)
	command := exec.Command("/bin/sh", "-c", load.Command)
	command.Dir, command.Env = dir, variables(int(app.port))
	// With a writer that is no file, Wait also waits for the processes that the shell has started.
	command.Stdout, command.WaitDelay = struct{ io.Writer }{os.Stdout}, exitGrace
	command.Stderr = command.Stdout
	if err := app.start(command); err != nil {
		return nil, err
	}
	go func() {
		_ = command.Wait() // Its state says all.
		if len(stopping) > 0 {
			os.Exit(0)
		}
		app.exited(command.ProcessState.Sys().(syscall.WaitStatus))
	}()
	app.awaitListening(time.Duration(load.StartSeconds) * time.Second / wrongPortShare)
	return &gohost.Service{Serve: func() error { return app.serve(own) }, Report: app.report()}, nil
}

// Folder is where a load's command runs.
func Folder(load *gohost.Load) string {
	if len(load.Folders) > 0 {
		return load.Folders[0]
	}
	return filepath.Dir(load.Path)
}

func variables(port int) []string {
	// Some servers, such as Next.js's, would listen only on the address that a pod's HOSTNAME names.
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "HOSTNAME=") })
	// The last value of a name counts, so a function may set HOST, but not PORT.
	return slices.Concat([]string{"HOST=127.0.0.1"}, inherited,
		[]string{"PORT=" + strconv.Itoa(port), gohost.AppVariable + "=1"})
}

func (a *app) exited(status syscall.WaitStatus) {
	code, ending := status.ExitStatus(), procgroup.Ending(status)
	if status.Signaled() {
		code = 1
	}
	if !a.listened.Load() {
		ending += " before it listened on $PORT; it must start a server and stay in the foreground"
	}
	exit(code, "the command %s", ending)
}

// exit ends the instance. The agent reports the process's last output as the cause, and ends the rest of its group.
func exit(code int, format string, args ...any) {
	fmt.Fprintf(os.Stderr, "fission: "+format+"\n", args...)
	os.Exit(code)
}
