package agent

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"fission.local/fission/internal/runtimes"
	"fission.local/fission/internal/runtimes/apphost"
	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/internal/runtimes/taskhost"
	"fission.local/fission/pkg/server/api"
)

// commandLine returns the program that serves a request, and its arguments. The request is nil for a spare.
func (a *Agent) commandLine(ctx context.Context, request *descriptor.Load) ([]string, error) {
	switch interpreter := a.runtime.Interpreter; {
	case request != nil && request.Command != "":
		if err := a.addCommandVariables(ctx, request); err != nil {
			return nil, err
		}
		if request.Task != nil {
			return taskhost.Program(request)
		}
		return apphost.Program()
	case interpreter != nil:
		path, err := a.host.interpreter(ctx, interpreter.Name, interpreter.PrintPath...)
		return []string{path, filepath.Join(a.host.scratch, string(a.runtime.Name), interpreter.Main)}, err
	case a.runtime.Program != nil:
		return a.runtime.Program(request)
	}
	return nil, errors.New("the environment names no built-in runtime that this release has")
}

// writeRuntimes copies the servers of the interpreted runtimes into a folder.
func writeRuntimes(dir string) (err error) {
	for _, runtime := range runtimes.All() {
		if interpreter := runtime.Interpreter; interpreter != nil {
			err = errors.Join(err, os.CopyFS(filepath.Join(dir, string(runtime.Name)), interpreter.Files))
		}
	}
	return err
}

// writeParentFiles keeps interpreters from finding the user's own files further up. A confined one cannot read those,
// and must do without these: Yarn 1 lists each folder above it that has a package.json, and fails where it may not.
func (h *Host) writeParentFiles() (err error) {
	for _, runtime := range runtimes.All() {
		if interpreter := runtime.Interpreter; interpreter != nil && h.config.Confinement == nil {
			for name, content := range interpreter.ParentFiles {
				err = errors.Join(err, os.WriteFile(filepath.Join(h.scratch, name), []byte(content), 0o600))
			}
		}
	}
	return err
}

// CheckInstalled fails, naming the fix, if this machine lacks the program that a runtime needs.
func CheckInstalled(builtin api.Builtin) (err error) {
	if command := runtimes.Get(builtin).VersionCommand; command != nil {
		_, err = lookPath(command[0])
	}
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
		var stderr bytes.Buffer
		command := exec.CommandContext(ctx, path, ask...)
		command.Stderr = &stderr
		answer, err := command.Output()
		if err != nil {
			return "", fmt.Errorf("%s does not run: %w\n%s", path, err, bytes.TrimSpace(stderr.Bytes()))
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
