package agent

import (
	"maps"
	"os"
	"slices"
	"strings"

	"fission.local/fission/pkg/server/api"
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

// environ lays sets of variables over each other.
func environ(sets ...map[string]string) []string {
	var list []string
	for _, set := range sets {
		for name, value := range set {
			list = append(list, name+"="+value) // os/exec keeps a name's last value
		}
	}
	return list
}

// readsAtStart reports whether a running process would miss one of these variables. Only an interpreter can
// take any once it runs.
func (a *Agent) readsAtStart(variables map[string]string) bool {
	if a.runtime.Interpreter == nil {
		return true
	}
	prefixes := append([]string{"LD_", "DYLD_", "LANG", "LC_", "TZ", "OPENSSL_", "SSL_CERT_", "MALLOC_"},
		a.runtime.Interpreter.StartupVariables...)
	for name := range variables {
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
			return true
		}
	}
	return false
}
