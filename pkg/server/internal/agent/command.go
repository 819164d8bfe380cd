package agent

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"strings"

	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/pkg/server/api"
)

// addCommandVariables lets a function's command find the programs and libraries of its package and its runtime.
func (a *Agent) addCommandVariables(ctx context.Context, request *descriptor.Load) error {
	// Uvicorn and gunicorn would otherwise lose the caller's address and scheme.
	request.NeedsLoopback = request.Variables["FORWARDED_ALLOW_IPS"] != "*" &&
		(a.runtime.Name == api.Python || strings.Contains(request.Command, "icorn"))
	var path []string
	if a.runtime.CommandVariables != nil {
		var variables map[string]string
		path, variables = a.runtime.CommandVariables(request)
		maps.Copy(request.Variables, variables)
	}
	if interpreter := a.runtime.Interpreter; interpreter != nil {
		program, err := a.host.interpreter(ctx, interpreter.Name, interpreter.PrintPath...)
		if err != nil {
			return err
		}
		// A version manager's shim does not work with a function's variables.
		if onPath, _ := lookPath(interpreter.Name); onPath != program {
			path = append(path, filepath.Dir(program))
		}
	}
	path = append(path, cmp.Or(request.Variables["PATH"], a.currentVariables()["PATH"]))
	request.Variables["PATH"] = strings.Join(append(path, request.Folders...), ":")
	return nil
}
