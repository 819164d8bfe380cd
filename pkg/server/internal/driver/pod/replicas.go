package pod

import (
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/driver/pod/podspec"
)

// replicas is the desired state of a newdeploy or container function.
type replicas struct {
	// load is nil while the function's Deployment is a leftover of an earlier executor.
	load      *driver.Load
	count     int
	candidate bool
	template  corev1.PodTemplateSpec
	failures
}

// failures is how the present version has been failing.
type failures struct {
	backoff driver.Backoff
	// reported is the last cause that the observer was given.
	reported string
	// refusal is why the function's objects could not be written.
	refusal *podspec.Trouble
}

// isCurrent reports whether a pod was made from the template that its function should have now. Any other is
// left for the rollout to remove: if it were deleted, its ReplicaSet would make another. Either of r and
// deployment may be nil.
func (r *replicas) isCurrent(pod *trackedPod, deployment *appsv1.Deployment) bool {
	const restarted = "kubectl.kubernetes.io/restartedAt"
	return r != nil && r.load != nil && sameInputs(pod, &r.template) &&
		deployment != nil && pod.Annotations[restarted] == deployment.Spec.Template.Annotations[restarted]
}

// step is what to do next with a replica's pod. At most one field is set.
type step struct {
	load, retire bool
	waitUntil    time.Time
	fail         error
}

// nextStep decides about a current pod that holds nothing.
func (r *replicas) nextStep(pod *trackedPod, now time.Time) step {
	trouble, timeout := pod.trouble(now), r.load.Function.Spec.StartTimeout()
	deadline := pod.CreationTimestamp.Add(timeout)
	ready := pod.canLoad() && !pod.failsProbes() && len(pod.state.Instances) == 0
	crashed := pod.used && pod.causeOfDeath(pod.CreationTimestamp.Time) != "" && !pod.runtimeIsRunning()
	// An image takes one load call. And a new pod comes sooner than the kubelet's restart, which backs off for minutes.
	replace := len(pod.state.SentVersions) > 0 || crashed
	switch {
	case (ready || replace) && now.Before(r.backoff.RetryAt):
		return step{waitUntil: r.backoff.RetryAt}
	case replace:
		return step{retire: true}
	case isFinal(trouble, now) && (!ready || !pod.runtimeIsRunning()):
		return step{fail: trouble}
	case ready:
		return step{load: true}
	case trouble != nil && !trouble.AwaitsNode:
		return step{waitUntil: now.Add(trouble.Remaining(now))}
	case now.Before(deadline):
		return step{waitUntil: deadline}
	case !pod.used && (pod.agent.dialled || trouble != nil):
		const late = "the pod %s did not start within %s (--specializationtimeout): it is %s"
		return step{fail: fmt.Errorf(late, pod.Name, timeout, pod.waitingFor())}
	}
	return step{}
}

// rollout is what a function's Deployment and pods should become.
type rollout struct {
	count int
	// keepOld keeps the pods of an older template until the new are ready.
	keepOld bool
	// retired pods are of no more use. The ReplicaSet removes a surplus by itself, starting with these.
	retired []*corev1.Pod
	// replace says that there is no surplus, so they must be deleted for the ReplicaSet to make new ones.
	replace bool
}

func (r *replicas) planRollout(pods []*trackedPod, deployment *appsv1.Deployment) rollout {
	// Old pods that have been stopped must not keep the room, or the quota, that failing new ones may need.
	plan, live := rollout{count: r.count, keepOld: r.reported == ""}, 0
	if r.load.Autoscaled && r.count > 0 {
		plan.count = max(r.load.Function.Spec.InvokeStrategy.ExecutionStrategy.MinScale, 1)
		if deployment != nil && *deployment.Spec.Replicas > 0 {
			plan.count = int(*deployment.Spec.Replicas)
		}
	}
	for _, pod := range pods {
		if !r.isCurrent(pod, deployment) {
			plan.keepOld = plan.keepOld || len(pod.instances) > 0
		} else if pod.DeletionTimestamp == nil && !pod.hasEnded() {
			live++
			if pod.retired && pod.isEmpty() {
				plan.retired = append(plan.retired, pod.Pod)
			}
		}
	}
	plan.replace = live <= plan.count
	return plan
}
