package process

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/agent"
	"fission.local/fission/pkg/server/internal/driver"
)

const (
	useKind = "use a Kubernetes cluster (fission up --driver kind)"
	// maxPoolsize keeps a setting meant for a large cluster from filling one machine.
	maxPoolsize = 32
)

// Policy is what an embedded cluster can honour.
type Policy struct{}

// Builtin lets our runtimes stand in for Fission's well-known images.
func (Policy) Builtin(environment *api.Environment) api.Builtin {
	return cmp.Or(environment.Spec.Runtime.Builtin, api.BuiltinFor(environment.Spec.Runtime.Image))
}

// Autoscales is false, as there is no HorizontalPodAutoscaler.
func (Policy) Autoscales() bool { return false }

// Admit implements driver.Policy.
func (p Policy) Admit(obj api.Object, environment *api.Environment) (warnings []string, err error) {
	if err := driver.CheckStart(p, obj, environment); err != nil {
		return nil, err
	}
	switch obj := obj.(type) {
	case *api.Environment:
		return p.environmentWarnings(obj), agent.CheckInstalled(p.Builtin(obj))
	case *api.Function:
		return functionWarnings(&obj.Spec), p.refuseToRun(obj, environment)
	case *api.HTTPTrigger:
		return withoutEffect(
			setting{"createingress", obj.Spec.CreateIngress}, setting{"routeConfig", obj.Spec.RouteConfig != nil}), nil
	case *api.KubernetesWatchTrigger:
		return []string{
			"an embedded cluster has no Kubernetes objects to watch, so this trigger never fires; " + useKind,
		}, nil
	}
	return nil, nil
}

func (p Policy) refuseToRun(function *api.Function, environment *api.Environment) error {
	if function.Spec.Executor() == api.Container {
		return errors.New("an embedded cluster cannot run containers; " + useKind)
	}
	if environment != nil && p.Builtin(environment) == "" {
		return fmt.Errorf("environment %q: %s", environment.Name, cannotRun(environment))
	}
	return nil
}

func cannotRun(environment *api.Environment) string {
	return fmt.Sprintf("an embedded cluster cannot run the image %s; "+
		"choose a built-in runtime (fission env update %s --runtime node|python|go|binary), or %s",
		environment.Spec.Runtime.Image, environment.Name, useKind)
}

func (p Policy) environmentWarnings(environment *api.Environment) (warnings []string) {
	spec, builtin := &environment.Spec, p.Builtin(environment)
	if builtin == "" {
		return []string{cannotRun(environment)}
	}
	if image := spec.Runtime.Image; image != "" {
		warnings = append(warnings,
			fmt.Sprintf("an embedded cluster runs no images, so the built-in %s runtime stands in for %s", builtin, image))
	}
	if spec.GenericInstances() > maxPoolsize {
		warnings = append(warnings,
			fmt.Sprintf("an embedded cluster keeps at most %d generic instances of an environment", maxPoolsize))
	}
	return append(warnings, withoutEffect(
		setting{"builder.image", spec.Builder.Image != "" && api.BuiltinFor(spec.Builder.Image) != builtin},
		setting{"runtime.podspec", isSet(spec.Runtime.PodSpec)},
		setting{"builder.podspec", isSet(spec.Builder.PodSpec)},
		setting{"runtime.container, apart from plain env values,", asksForMoreThanVariables(spec.Runtime.Container)},
		setting{"builder.container, apart from plain env values,", asksForMoreThanVariables(spec.Builder.Container)},
		setting{"resources", isSet(&spec.Resources)},
		setting{"imagepullsecret", spec.ImagePullSecret != ""},
		setting{"allowAccessToExternalNetwork (Istio)", spec.AllowAccessToExternalNetwork},
	)...)
}

func functionWarnings(spec *api.FunctionSpec) []string {
	strategy := &spec.InvokeStrategy.ExecutionStrategy
	scales := spec.Executor() != api.PoolManager
	return withoutEffect(
		setting{"podspec", isSet(spec.PodSpec)},
		setting{"a size or class for the data", isSet(&spec.Data)},
		setting{"resources", isSet(&spec.Resources)},
		setting{"a CPU target or other autoscaler setting (requests in flight decide the scale)",
			scales && (strategy.TargetCPUPercent > 0 || len(strategy.Metrics) > 0 || isSet(strategy.Behavior))},
	)
}

type setting struct {
	name string
	used bool
}

func withoutEffect(settings ...setting) (warnings []string) {
	for _, setting := range settings {
		if setting.used {
			warnings = append(warnings, setting.name+" has no effect in an embedded cluster")
		}
	}
	return warnings
}

// isSet takes the empty lists and maps of generated files as unset.
func isSet[T any](value *T) bool {
	return value != nil && !equality.Semantic.DeepEqual(value, new(T))
}

func asksForMoreThanVariables(container *corev1.Container) bool {
	if container == nil {
		return false
	}
	rest := *container
	rest.Name, rest.Env = "", nil
	return isSet(&rest) || slices.ContainsFunc(container.Env, func(variable corev1.EnvVar) bool {
		return variable.ValueFrom != nil
	})
}
