package pod

import (
	"fmt"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/agent"
	"fission.local/fission/pkg/server/internal/agent/podagent"
	"fission.local/fission/pkg/server/internal/workload"
)

// addStateVariables is for a foreign image, which starts before it is known whether its function has keyed state.
// The file is there only for one that has.
func (t templates) addStateVariables(image *corev1.Container) {
	image.Env = slices.Concat(image.Env, []corev1.EnvVar{
		{Name: workload.StateURLVariable, Value: t.stateURL},
		{Name: workload.StateTokenVariable, Value: path.Join(podagent.SecretsDir, agent.StateTokenFile)},
	})
}

func admitState(spec *api.FunctionSpec, environment *api.Environment) error {
	if spec.State == nil || environment == nil || environment.Spec.Runtime.Builtin != "" ||
		spec.Executor() != api.PoolManager || environment.Spec.AllowedFunctionsPerContainer != api.InfiniteFunctions {
		return nil
	}
	return fmt.Errorf("the image of the environment %q holds many functions in one process, which could all use "+
		"this one's keyed state; use --executortype newdeploy, or another environment", environment.Name)
}
