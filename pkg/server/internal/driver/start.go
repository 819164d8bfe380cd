package driver

import (
	"fmt"
	"slices"

	"fission.local/fission/internal/runtimes"
	"fission.local/fission/pkg/server/api"
)

// CheckStart refuses a kind, a command or a directory that an environment cannot honour on any backend. The
// arguments are those of Policy.Admit.
func CheckStart(policy Policy, obj api.Object, environment *api.Environment) error {
	if environment == nil {
		return nil
	}
	runtime := runtimes.Get(policy.Builtin(environment))
	var setting string
	switch obj := obj.(type) {
	case *api.Package:
		if obj.Spec.Directory != "" && runtime.Name == "" {
			setting = "a package's directory"
		}
	case *api.Function:
		switch spec := &obj.Spec; {
		case spec.Command != "" && runtime.Name == "":
			setting = "a function's command"
		case spec.KeepsData() && runtime.Name == "":
			setting = "--writes keep"
		case spec.HasProcesses() && runtime.Name == "":
			setting = "release commands and workers"
		case spec.Command == "" && spec.Kind != "" && spec.Kind != api.PlainFunction && spec.Kind != api.Worker &&
			!slices.Contains(runtime.Kinds, spec.Kind):
			setting = fmt.Sprintf("the kind %q", spec.Kind)
		}
	}
	switch {
	case setting == "":
		return nil
	case runtime.Name == "":
		return fmt.Errorf("environment %q runs its own image, which does not support %s; use a built-in runtime (--runtime)",
			environment.Name, setting)
	}
	return fmt.Errorf("the %s runtime of environment %q does not support %s; to run a server, give --command",
		runtime.Name, environment.Name, setting)
}
