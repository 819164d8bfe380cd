package agent

import (
	"maps"
	"os"
	"slices"
	"strings"

	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/workload"
)

// environmentVariables are those of every process of an environment. Of the server's own,
// only the few that any program expects are passed on.
func environmentVariables(environment *api.Environment, extra map[string]string) map[string]string {
	variables := map[string]string{"LANG": "C.UTF-8"}
	for _, name := range []string{"PATH", "HOME", "TMPDIR", "LANG", "TZ"} {
		if value := os.Getenv(name); value != "" {
			variables[name] = value
		}
	}
	if container := environment.Spec.Runtime.Container; container != nil {
		for _, variable := range container.Env {
			if variable.ValueFrom == nil {
				variables[variable.Name] = variable.Value
			}
		}
	}
	maps.Copy(variables, extra)
	return variables
}

// variablesOf returns a function's own.
func variablesOf(load *workload.Load) map[string]string {
	variables := map[string]string{}
	for _, variable := range load.Function.Spec.Env {
		variables[variable.Name] = variable.Value
	}
	return variables
}

// environ merges sets of variables. The last value of a name wins.
func environ(sets ...map[string]string) []string {
	var list []string
	for _, set := range sets {
		for name, value := range set {
			list = append(list, name+"="+value) // os/exec keeps a name's last value
		}
	}
	return list
}

// suitsSpare reports whether a process that is already running can serve a request. It would miss the variables that
// are read at its start, and the lock on the function's data.
func (a *Agent) suitsSpare(request *descriptor.Load) bool {
	if a.runtime.Interpreter == nil || request.Command != "" || request.Lock != nil {
		return false
	}
	prefixes := append([]string{"LD_", "DYLD_", "LANG", "LC_", "TZ", "OPENSSL_", "SSL_CERT_", "MALLOC_"},
		a.runtime.Interpreter.StartupVariables...)
	for name := range request.Variables {
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
			return false
		}
	}
	return true
}
