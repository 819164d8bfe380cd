package pod

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/driver/pod/podspec"
	"fission.local/fission/pkg/server/internal/podagent"
	"fission.local/fission/pkg/server/internal/store"
	"fission.local/fission/pkg/server/internal/web"
)

// unreachableAfter is how long a running agent may go without answering before that means something.
const unreachableAfter = 20 * time.Second

// member is a pod of a pool or of a function's replicas.
type member struct {
	owner  store.Key
	object *corev1.Pod
	// ctx ends when the pod is gone.
	ctx    context.Context
	cancel context.CancelFunc
	alarm  *time.Timer

	agent web.Peer
	// link is set while the agent's stream is open, and ends with it.
	link context.Context
	// redial cuts short the pause between two dials.
	redial chan struct{}
	// dialled is set once a dial has succeeded or failed.
	dialled bool
	// silentSince is when a running agent first failed to answer, and silence is how.
	silentSince time.Time
	silence     error
	// state is the agent's latest. Its Serial is zero until there is one.
	state podagent.State

	// instances are those that the observer knows of.
	instances map[string]*instance
	// released has the IDs of those that the agent still lists, and is being told to stop.
	released map[string]bool
	loading  []*driver.Load
	// tenant is the namespace of the functions that the pod has been given.
	tenant string
	// used is set once the pod has held an instance.
	used bool
	// marked is set once this executor has put its mark on a pool's pod.
	marked bool
	// retired pods take no more functions, and are deleted once they hold none.
	retired bool
	// loadFailure is why a replica's last load failed.
	loadFailure string
	// event is the latest warning about a pod that has not started, and eventsRead when that was looked for.
	event      *corev1.Event
	eventsRead time.Time
	// logsFrom keeps a container's output from being given to a second instance.
	logsFrom time.Time
}

func (m *member) isReplica() bool { return m.owner.Kind == api.KindFunction }
func (m *member) isShared() bool  { return m.object.Annotations[sharedAnnotation] != "" }
func (m *member) isEmpty() bool   { return len(m.instances)+len(m.loading) == 0 }
func (m *member) isLeaving() bool { return m.object.DeletionTimestamp != nil || m.state.Leaving }
func (m *member) hasSidecar() bool {
	return m.agentContainer() != m.runtimeContainer()
}

// isChosen reports whether a pool's pod is generic no more. One that is only being loaded may be again.
func (m *member) isChosen() bool {
	return m.used || m.marked || len(m.state.Imprints) > 0 || m.object.Labels[podspec.RoleLabel] != string(api.RoleGeneric)
}

// isGeneric reports whether the pod waits for a function, or will once it has started.
func (m *member) isGeneric() bool {
	return !m.isChosen() && m.isEmpty() && !m.retired && !m.isLeaving()
}

// inDeployment reports whether a ReplicaSet counts the pod.
func (m *member) inDeployment() bool { return m.object.Labels[deploymentLabel] != "" && !m.marked }

// canLoad reports whether the agent would take a load now.
func (m *member) canLoad() bool {
	return m.link != nil && m.state.Ready && !m.retired && !m.isLeaving()
}

// runtimeContainer names the container that serves requests. Admission may have put others before it.
func (m *member) runtimeContainer() string { return m.object.Annotations[containerAnnotation] }

func (m *member) agentContainer() string {
	if slices.ContainsFunc(m.object.Spec.Containers, func(c corev1.Container) bool { return c.Name == sidecarName }) {
		return sidecarName
	}
	return m.runtimeContainer()
}

func (m *member) status(container string) corev1.ContainerStatus {
	for _, status := range m.object.Status.ContainerStatuses {
		if status.Name == container {
			return status
		}
	}
	return corev1.ContainerStatus{}
}

// failsProbes reports whether a user's own image has probes, and does not pass them now.
func (m *member) failsProbes() bool {
	name := m.runtimeContainer()
	return m.hasSidecar() && !m.status(name).Ready && slices.ContainsFunc(m.object.Spec.Containers, func(c corev1.Container) bool {
		return c.Name == name && (c.ReadinessProbe != nil || c.StartupProbe != nil)
	})
}

func (m *member) hasEnded() bool {
	return m.object.Status.Phase == corev1.PodFailed || m.object.Status.Phase == corev1.PodSucceeded
}

// death says how Kubernetes saw the runtime end since a moment on its node's clock, or is "" if it has not.
func (m *member) death(since time.Time) string {
	if status := m.object.Status; m.hasEnded() && status.Reason != "" {
		return fmt.Sprintf("its pod was ended (%s): %s", status.Reason, status.Message)
	}
	status := m.status(m.runtimeContainer())
	ended := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
	if ended == nil || ended.FinishedAt.Time.Before(since.Truncate(time.Second)) {
		return ""
	}
	return podspec.Ending(m.object, status.Name, ended)
}

func (m *member) isUnreachable() bool {
	return !m.silentSince.IsZero() && time.Since(m.silentSince) > unreachableAfter
}

// trouble says why the pod can take no function, unless it only needs time.
func (m *member) trouble() *podspec.Trouble {
	switch stuck := podspec.Stuck(m.object); {
	case stuck != nil:
		return stuck
	case m.state.Problem != "":
		return &podspec.Trouble{Reason: "RuntimeFailed", Message: m.state.Problem}
	// An agent that refuses the connection, or accepts it and says nothing, may only be starved of CPU.
	case m.isUnreachable() && isDialFailure(m.silence) && !errors.Is(m.silence, syscall.ECONNREFUSED):
		return &podspec.Trouble{Reason: "Unreachable", Message: fmt.Sprintf(
			"the executor cannot reach the pod's agent; a NetworkPolicy must admit it to port %d: %v", podagent.Port, m.silence)}
	case m.event != nil && m.object.Status.PodIP == "":
		return podspec.Unmountable(m.event)
	}
	return nil
}

// waitingFor says what a pod that is not in trouble has yet to do.
func (m *member) waitingFor() string {
	switch {
	case m.object.Spec.NodeName == "":
		return "waiting for a node"
	case m.event != nil && m.object.Status.PodIP == "":
		return m.event.Message
	case m.status(m.runtimeContainer()).State.Running == nil && !m.state.Ready:
		return "waiting for its images to be pulled and started"
	case m.hasSidecar() && !m.state.Ready:
		return "waiting for the image to listen on its port, on all addresses"
	case m.failsProbes():
		return "waiting for the container to pass its probes"
	case len(m.loading) > 0:
		return "loading " + m.loading[0].Key.Name
	}
	return "waiting for the runtime to start"
}
