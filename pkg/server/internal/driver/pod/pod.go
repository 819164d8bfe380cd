package pod

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/internal/kube"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/agent/podagent"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/driver/pod/podspec"
)

// trackedPod is all that is known of a pod of a pool, or of a replica. Its methods only read.
type trackedPod struct {
	podObject
	owner   api.Key
	manager manager
	cluster podspec.Cluster
	// ctx ends when the pod is gone.
	ctx         context.Context
	cancel      context.CancelFunc
	reviewTimer *time.Timer

	agent connection
	// state is the agent's latest. Its Serial is zero until there is one.
	state podagent.State

	// instances are those that the observer knows of.
	instances map[string]*instance
	// stopping has the IDs of those that the agent still lists, and is being told to stop.
	stopping map[string]bool
	loading  []*driver.Load
	// lastLoad is when a load last began or ended.
	lastLoad time.Time
	// tenant is the namespace of the functions that the pod has been given.
	tenant string
	// app is the latest load that has succeeded, if the pod may stay with its function.
	app *driver.Load
	// used is set once the pod has held an instance.
	used bool
	// relabelled is set once this executor has labelled a pool's pod as specialized.
	relabelled bool
	// retired pods take no more functions, and are deleted once they hold none.
	retired bool
	// loadFailure is why a replica's last load failed.
	loadFailure string
	// warning is the latest event about a pod that has not started, and eventsDue when to look again.
	warning   *corev1.Event
	eventsDue time.Time
	// logsFrom keeps a container's output from being given to a second instance.
	logsFrom time.Time
	// emptySince is when the pod of a function with data was last of use.
	emptySince time.Time
}

func (p *trackedPod) isReplica() bool { return p.owner.Kind == api.KindFunction }
func (p *trackedPod) isEmpty() bool   { return len(p.instances)+len(p.loading) == 0 }
func (p *trackedPod) isLeaving() bool { return p.DeletionTimestamp != nil || p.state.Leaving }

// isSpecialized reports whether a pool's pod can never be generic again. One that is only loading still can.
func (p *trackedPod) isSpecialized() bool {
	return p.used || p.relabelled || len(p.state.SentVersions) > 0 ||
		p.Labels[podspec.RoleLabel] != string(api.RoleGeneric)
}

// isGeneric reports whether the pod waits for a function, or will once it has started.
func (p *trackedPod) isGeneric() bool {
	return !p.isSpecialized() && p.isEmpty() && !p.retired && !p.isLeaving()
}

// inDeployment reports whether a ReplicaSet counts the pod.
func (p *trackedPod) inDeployment() bool { return p.Labels[deploymentLabel] != "" && !p.relabelled }

// awaitsFirstDial reports whether the pod may hold instances that its agent has yet to be asked about.
func (p *trackedPod) awaitsFirstDial() bool { return p.Status.PodIP != "" && !p.agent.dialled }

// canLoad reports whether the agent would take a load now.
func (p *trackedPod) canLoad() bool {
	return p.agent.stream != nil && p.state.Ready && !p.retired && !p.isLeaving()
}

// isLost reports whether the pod or its node has gone. An agent that does not answer may only be busy, so
// Kubernetes must call the pod unready too. That says nothing of a replica that was never loaded.
func (p *trackedPod) isLost(now time.Time) bool {
	return p.hasEnded() || p.Labels[kube.LostLabel] != "" ||
		p.agent.isUnreachable(now) && !isReady(p.Pod) && (!p.isReplica() || p.used)
}

// trouble says why the pod can take no function, unless it only needs time.
func (p *trackedPod) trouble(now time.Time) *podspec.Trouble {
	switch stuck := p.cluster.Patient(podspec.Stuck(p.Pod)); {
	case stuck != nil:
		return stuck
	case p.state.Problem != "":
		return &podspec.Trouble{Reason: "RuntimeFailed", Message: p.state.Problem}
	// An agent that refuses the connection, or accepts it and says nothing, may only be starved of CPU.
	case p.agent.isUnreachable(now) && isDialFailure(p.agent.err) && !errors.Is(p.agent.err, syscall.ECONNREFUSED):
		const advice = "the executor cannot reach the pod's agent; a NetworkPolicy must admit it to port %d: %v"
		return &podspec.Trouble{Reason: "Unreachable", Message: fmt.Sprintf(advice, podagent.Port, p.agent.err)}
	case p.warning != nil && p.Status.PodIP == "":
		return podspec.Unmountable(p.warning)
	}
	return nil
}

// waitingFor says what a pod that is not in trouble has yet to do.
func (p *trackedPod) waitingFor() string {
	switch {
	case p.Spec.NodeName == "" && podspec.Stuck(p.Pod) != nil:
		return "waiting for a new node, as " + podspec.Stuck(p.Pod).Message
	case p.Spec.NodeName == "":
		return "waiting for a node"
	case p.warning != nil && p.Status.PodIP == "":
		return p.warning.Message
	case !p.runtimeIsRunning() && !p.state.Ready:
		return "waiting for its images to be pulled and started"
	case p.hasSidecar() && !p.state.Ready:
		return "waiting for the image to listen on its port, on all addresses"
	case p.failsProbes():
		return "waiting for the container to pass its probes"
	case len(p.loading) > 0:
		return "loading " + p.loading[0].Key.Name
	}
	return "waiting for the runtime to start"
}
