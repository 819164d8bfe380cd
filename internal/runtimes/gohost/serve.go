//go:build go1.21

package gohost

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
)

// The descriptors that the agent starts a runtime with.
const (
	listenerFD = 3
	controlFD  = 4
	lifelineFD = 5
)

// AppVariable is set for a command. It tells a compiled package to run its own main function.
const AppVariable = "FISSION_RUN_MAIN"

// Load is the agent's request to a runtime's process, in any language. It names the function to serve.
type Load struct {
	// UID is what a request's X-Fission-Function-Uid must be.
	UID string `json:"uid"`
	// Path is the code: a single file, or a folder.
	Path string `json:"path"`
	// Root is the folder that holds all of the code.
	Root string `json:"root"`
	// Folders are where to look for the entrypoint, in order: a zip's only top folder, if it has one, and then its
	// root, or else only the package's directory. A single file has none.
	Folders    []string `json:"folders"`
	Entrypoint string   `json:"entrypoint"`
	Kind       string   `json:"kind"`
	Command    string   `json:"command"`
	// StartSeconds is the function's time to load, and TimeoutSeconds its time to answer.
	StartSeconds   int64 `json:"startSeconds"`
	TimeoutSeconds int64 `json:"timeoutSeconds"`
	// Variables are those of the function, which a spare does not have yet.
	Variables map[string]string `json:"variables"`
	// MissingFolders says what to use in place of each of Fission's folders that this process lacks.
	MissingFolders map[string]string `json:"missingFolders,omitempty"`
	// Requests is how many may run at once. The rest wait. LambdaRequests applies if the code is a Lambda handler.
	Requests       int   `json:"requests"`
	LambdaRequests int   `json:"lambdaRequests"`
	BodyBytes      int64 `json:"bodyBytes"`
	// Limited is set if the function itself states its Requests.
	Limited bool `json:"limited,omitempty"`
	// NeedsLoopback is set if a command's server is likely to believe X-Forwarded-* headers only from this machine.
	NeedsLoopback bool `json:"needsLoopback,omitempty"`
	// Libraries has the folder of each library that has been installed for the environment, by name.
	Libraries map[string]string `json:"libraries"`
	Debug     *Debug            `json:"debug,omitempty"`
	// Lock is the agent's own copy of the lock on the function's data, if it keeps any. The process inherits it.
	Lock *os.File `json:"-"`
	// Task is set if the Command is no server.
	Task *Task `json:"task,omitempty"`
}

// Task says how to run a command that serves no requests.
type Task struct {
	// Key is what its controller must send.
	Key string `json:"key"`
	// Worker starts at once. Any other task waits for its caller.
	Worker bool `json:"worker"`
	// Logged has the output written to the log.
	Logged bool `json:"logged"`
}

// WithAdvice adds to an error's text what to use instead, if that is about a file in one of the MissingFolders.
func (l *Load) WithAdvice(cause string) string {
	lower := strings.ToLower(cause)
	if !strings.Contains(lower, "no such file") && !strings.Contains(lower, "cannot find") {
		return cause
	}
	for _, word := range strings.FieldsFunc(cause, func(r rune) bool { return strings.ContainsRune(" \n'\":", r) }) {
		for folder, advice := range l.MissingFolders {
			if strings.HasPrefix(word+"/", folder+"/") {
				return cause + "\n" + advice
			}
		}
	}
	return cause
}

// Serve is Run for the handler that find gives.
func Serve(find func(Load) (http.Handler, error)) error {
	return Run(func(load Load, listener net.Listener) (*Service, error) {
		handler, err := find(load)
		server := &http.Server{Handler: newGuard(load, handler), ConnContext: noteConnection}
		return &Service{Serve: func() error { return server.Serve(listener) }, Report: map[string]any{}}, err
	})
}

// Service is a function that has been loaded.
type Service struct {
	// Serve takes connections, and returns only if it cannot.
	Serve func() error
	// Report has what the agent is told, besides that the load has succeeded.
	Report map[string]any
}

// Run answers the agent's load call with the service that start gives for the instance's socket, and serves
// until the agent goes. It returns only if it cannot serve.
func Run(start func(Load, net.Listener) (*Service, error)) error {
	for _, fd := range []int{listenerFD, controlFD, lifelineFD} {
		syscall.CloseOnExec(fd)
	}
	listener, err := net.FileListener(os.NewFile(listenerFD, "listener"))
	if err != nil {
		return fmt.Errorf("this program is a Fission function, which only Fission can start: %w", err)
	}
	control := os.NewFile(controlFD, "control")
	calls := bufio.NewReader(control)
	var load Load
	if err := json.NewDecoder(calls).Decode(&load); err != nil {
		return fmt.Errorf("reading the load call: %w", err)
	}
	service, err := start(load, listener)
	if err != nil {
		_ = json.NewEncoder(control).Encode(map[string]string{"error": err.Error()})
	} else {
		service.Report["loaded"] = true
		_ = json.NewEncoder(control).Encode(service.Report)
		go func() { panic(service.Serve()) }()
	}
	_, _ = io.Copy(io.Discard, calls)
	// The group includes whatever the function has started.
	return syscall.Kill(0, syscall.SIGKILL)
}
