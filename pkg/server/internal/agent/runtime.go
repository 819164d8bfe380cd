package agent

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"fission.local/fission/pkg/server/api"
)

// runtime says how to start the processes of one language.
type runtime struct {
	// command returns a program and its arguments. The request is nil for a spare.
	command func(ctx context.Context, host *Host, request *loadRequest) ([]string, error)
	// generic is set if a process can start before its function is known.
	generic bool
	// forks is set if the program, given the argument "fork", acts as a forker.
	forks bool
	// startupVariables are prefixes of the variables that a spare has read by the time it is
	// loaded. A function that sets one gets a new process.
	startupVariables []string
	// interpreter is the program that must be on PATH, if there is one.
	interpreter string
}

func runtimeFor(builtin api.Builtin) runtime {
	switch builtin {
	case api.Node:
		return nodeRuntime()
	case api.Python:
		return pythonRuntime()
	case api.Go:
		return goRuntime()
	case api.Binary:
		return binaryRuntime()
	}
	return runtime{command: func(context.Context, *Host, *loadRequest) ([]string, error) {
		return nil, fmt.Errorf("there is no built-in runtime %q", builtin)
	}}
}

// CheckInterpreter fails, naming the fix, if this machine lacks the program that a runtime needs.
func CheckInterpreter(builtin api.Builtin) error {
	name := runtimeFor(builtin).interpreter
	if name == "" {
		return nil
	}
	_, err := lookPath(name)
	return err
}

func lookPath(name string) (string, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return "", fmt.Errorf("%s is not on the server's PATH; install it, then run `fission down` and `fission up`", name)
	}
	return path, nil
}

// interpreter finds the real program behind a name. A version manager's shim is slow, may
// drop descriptors, and needs variables that functions lack, so it is asked once, with the
// arguments in ask, for the path of the program that it runs.
func (h *Host) interpreter(ctx context.Context, name string, ask ...string) (string, error) {
	if known, ok := h.interpreters.Load(name); ok {
		if _, err := os.Stat(known.(string)); err == nil {
			return known.(string), nil
		}
	}
	path, err := lookPath(name)
	if err != nil {
		return "", err
	}
	if isShim(path, name) {
		var complaint bytes.Buffer
		command := exec.CommandContext(ctx, path, ask...)
		command.Stderr = &complaint
		answer, err := command.Output()
		if err != nil {
			return "", fmt.Errorf("%s does not run: %w\n%s", path, err, bytes.TrimSpace(complaint.Bytes()))
		}
		path = strings.TrimSpace(string(answer))
	}
	h.interpreters.Store(name, path)
	return path, nil
}

// isShim recognises a script, and a link to a program of another name.
func isShim(path, name string) bool {
	target, _ := filepath.EvalSymlinks(path)
	file, err := os.Open(target)
	if err != nil {
		return true
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 2))
	return string(start) == "#!" || !strings.HasPrefix(filepath.Base(target), name)
}
