package pod

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/agent/podagent"
	"fission.local/fission/pkg/server/internal/driver"
)

// Policy is what pods can honour.
type Policy struct{}

// Builtin is the one that the environment names. An image alone runs as it is, even a well-known one.
func (Policy) Builtin(environment *api.Environment) api.Builtin {
	return environment.Spec.Runtime.Builtin
}

// Autoscales is true: a HorizontalPodAutoscaler does it.
func (Policy) Autoscales() bool { return true }

// Admit refuses what cannot work in a pod, and warns of what would have no effect there.
func (p Policy) Admit(obj api.Object, environment *api.Environment) ([]string, error) {
	if err := driver.CheckStart(p, obj, environment); err != nil {
		return nil, err
	}
	switch obj := obj.(type) {
	case *api.Environment:
		return admitEnvironment(obj)
	case *api.Function:
		return admitFunction(obj, environment)
	}
	return nil, nil
}

type warnings []string

func (w *warnings) when(condition bool, format string, args ...any) {
	if condition {
		*w = append(*w, fmt.Sprintf(format, args...))
	}
}

func admitEnvironment(environment *api.Environment) (found warnings, _ error) {
	spec, pod := &environment.Spec, environmentPod(environment)
	runtime, others := &pod.Containers[0], pod.Containers
	found.when(spec.AllowAccessToExternalNetwork,
		"allowAccessToExternalNetwork has no effect: it concerns Istio, which is not supported")
	if spec.Runtime.Builtin != "" {
		others = others[1:]
		found.when(len(runtime.Command)+len(runtime.Args) > 0,
			"the runtime container's command and args have no effect: "+
				"the built-in %s runtime is what it runs", spec.Runtime.Builtin)
	}
	for _, container := range pod.Containers {
		if container.Image == "" {
			return nil, fmt.Errorf("the container %q of runtime.podspec has no image; "+
				"to change the runtime's own container, name it %q", container.Name, environment.Name)
		}
	}
	err := found.admitPod(&pod, others)
	return found, err
}

// admitPod checks a user's pod, of which some containers are not the agent's.
func (w *warnings) admitPod(pod *corev1.PodSpec, others []corev1.Container) error {
	isAgentPort := func(port corev1.ContainerPort) bool { return port.ContainerPort == podagent.Port }
	for _, container := range others {
		w.when(hasPreStop(&container),
			"the container %q has a preStop hook of its own, so an eviction stops it when that returns, "+
				"and not when its requests have ended", container.Name)
	}
	for _, container := range pod.Containers {
		if container.Name == sidecarName {
			return fmt.Errorf("the container name %q is that of the pod's agent; choose another", sidecarName)
		}
		if slices.ContainsFunc(container.Ports, isAgentPort) {
			return fmt.Errorf("port %d is that of the pod's agent; have the container %q listen on another",
				podagent.Port, container.Name)
		}
	}
	if pod.RestartPolicy != "" && pod.RestartPolicy != corev1.RestartPolicyAlways {
		return fmt.Errorf("restartPolicy %s cannot be used: a function's pods belong to a Deployment", pod.RestartPolicy)
	}
	w.when(pod.HostNetwork,
		"with hostNetwork only one such pod runs on each node, since all of them use port %d", podagent.Port)
	return nil
}

func admitFunction(function *api.Function, environment *api.Environment) (found warnings, _ error) {
	spec := &function.Spec
	if spec.Debug != (api.Debug{}) {
		return nil, errors.New("a debugger can attach only on an embedded cluster")
	}
	if err := admitState(spec, environment); err != nil {
		return nil, err
	}
	strategy, resources := &spec.InvokeStrategy.ExecutionStrategy, withoutZeros(spec.Resources)
	autoscaled := strategy.TargetCPUPercent > 0 || len(strategy.Metrics) > 0
	found.when(spec.PodSpec != nil && spec.Executor() != api.Container,
		"podspec has no effect on a %s function; set runtime.podspec on its environment", spec.Executor())

	if spec.Executor() == api.PoolManager {
		if environment != nil && environment.Spec.Runtime.Builtin == "" && len(spec.Env)+len(spec.EnvFrom) > 0 {
			return nil, fmt.Errorf("the image of the environment %q has started before it is given a function, "+
				"so it cannot get the function's variables; "+
				"use --executortype newdeploy, a built-in runtime, or the environment's --runtime-env", environment.Name)
		}
		found.when(len(resources.Requests)+len(resources.Limits) > 0 && !spec.KeepsData(),
			"resources have no effect on a poolmgr function, whose pods have their environment's; use --executortype newdeploy")
		found.when(autoscaled || strategy.Behavior != nil,
			"a CPU target or HPA setting has no effect on a poolmgr function; use --executortype newdeploy")
		return found, nil
	}

	var pod corev1.PodSpec
	switch {
	case spec.Executor() == api.Container:
		pod = containerPod(spec)
		if err := found.admitPod(&pod, pod.Containers); err != nil {
			return nil, err
		}
	case environment == nil:
		return found, nil
	default:
		pod = environmentPod(environment)
		found.when(environment.Namespace != function.Namespace && len(pod.ImagePullSecrets) > 0,
			"the pods of a newdeploy function are in its own namespace, "+
				"so %q needs the pull secrets of the environment %q too", function.Namespace, environment.Name)
	}
	base := pod.Containers[0].Resources
	hasCPU := slices.ContainsFunc([]corev1.ResourceList{resources.Requests, resources.Limits, base.Requests, base.Limits},
		func(list corev1.ResourceList) bool { return !list.Cpu().IsZero() })
	found.when(!hasCPU && (strategy.TargetCPUPercent > 0 || slices.ContainsFunc(strategy.Metrics, isCPUTarget)),
		"a CPU target is a share of the CPU request, so it has no effect until --mincpu sets one")
	found.when(!autoscaled && strategy.Behavior != nil, "hpaBehavior has no effect without a CPU target or hpaMetrics")
	return found, nil
}
