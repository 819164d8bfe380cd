package pod

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/pkg/server/internal/driver/pod/podspec"
)

// podObject is what Kubernetes says about a function's pod.
type podObject struct{ *corev1.Pod }

func (p podObject) isShared() bool   { return p.Annotations[sharedAnnotation] != "" }
func (p podObject) hasSidecar() bool { return p.container(sidecarName).Name != "" }

// runtimeContainer names the container that serves requests. Admission may have put others before it.
func (p podObject) runtimeContainer() string { return p.Annotations[containerAnnotation] }

func (p podObject) container(name string) corev1.Container {
	return find(p.Spec.Containers, func(c corev1.Container) bool { return c.Name == name })
}

func (p podObject) status(name string) corev1.ContainerStatus {
	return find(p.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return s.Name == name })
}

func (p podObject) runtimeIsRunning() bool {
	return p.status(p.runtimeContainer()).State.Running != nil
}

func (p podObject) agentIsRunning() bool {
	return p.status(cmp.Or(p.container(sidecarName).Name, p.runtimeContainer())).State.Running != nil
}

// failsProbes reports whether a user's own image has probes, and does not pass them now.
func (p podObject) failsProbes() bool {
	runtime := p.container(p.runtimeContainer())
	return p.hasSidecar() && !p.status(runtime.Name).Ready && cmp.Or(runtime.ReadinessProbe, runtime.StartupProbe) != nil
}

func (p podObject) hasEnded() bool {
	return p.Status.Phase == corev1.PodFailed || p.Status.Phase == corev1.PodSucceeded
}

// causeOfDeath says how the runtime has ended since a time on its node's clock, or is "" if it has not.
func (p podObject) causeOfDeath(since time.Time) string {
	if p.hasEnded() && p.Status.Reason != "" {
		return fmt.Sprintf("its pod was ended (%s): %s", p.Status.Reason, p.Status.Message)
	}
	if ended := p.ending(since); ended != nil {
		return podspec.Ending(p.Pod, p.runtimeContainer(), ended)
	}
	return ""
}

func (p podObject) ranOutOfMemory(since time.Time) bool {
	return p.ending(since) != nil && p.ending(since).Reason == podspec.OOMKilled
}

func (p podObject) ending(since time.Time) *corev1.ContainerStateTerminated {
	status := p.status(p.runtimeContainer())
	ended := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
	if ended == nil || ended.FinishedAt.Time.Before(since.Truncate(time.Second)) {
		return nil
	}
	return ended
}

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(condition corev1.PodCondition) bool {
		return condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue
	})
}

// find returns the first item that matches, or else the zero value.
func find[T any](items []T, matches func(T) bool) (found T) {
	if at := slices.IndexFunc(items, matches); at >= 0 {
		found = items[at]
	}
	return found
}
