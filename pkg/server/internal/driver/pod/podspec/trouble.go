package podspec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// PendingTimeout is how long a cluster may have no capacity for a pod before that counts as a failure.
const PendingTimeout = 8 * time.Second

// Trouble is why a pod does not run.
type Trouble struct {
	// Reason is Kubernetes' own word for it, such as "ImagePullBackOff".
	Reason  string
	Message string
	// Since is set for trouble that may pass by itself, and says when it began.
	Since time.Time
	// AwaitsNode is set for trouble that is worth waiting out however long it has lasted.
	AwaitsNode bool
}

func (t *Trouble) Error() string { return t.Reason + ": " + t.Message }

// Remaining is how much longer the trouble is worth waiting out. From zero down, it is not.
func (t *Trouble) Remaining(now time.Time) time.Duration {
	if t.AwaitsNode {
		return PendingTimeout
	} else if t.Since.IsZero() {
		return 0
	}
	return PendingTimeout - now.Sub(t.Since)
}

// Refusal is the trouble of a pod that the API server would not create, for the first time at since.
func Refusal(message string, since time.Time) *Trouble {
	trouble := &Trouble{Reason: "FailedCreate", Message: message}
	// A quota frees up, and a new namespace soon has its service account.
	if strings.Contains(message, "exceeded quota") ||
		strings.Contains(message, "unknown for quota") || strings.Contains(message, "serviceaccount") {
		trouble.Since = since
	}
	return trouble
}

// Stuck says why a pod does not run. It is nil for one that does, or that is only slow to start.
func Stuck(pod *corev1.Pod) *Trouble {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Reason == corev1.PodReasonUnschedulable {
			why, _, _ := strings.Cut(condition.Message, " preemption:")
			return &Trouble{
				Reason: condition.Reason, Message: "no node can take the pod: " + why, Since: condition.LastTransitionTime.Time,
			}
		}
	}
	if pod.Status.Phase == corev1.PodFailed && pod.Status.Reason != "" {
		return &Trouble{Reason: pod.Status.Reason, Message: pod.Status.Message}
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if trouble := stuckContainer(pod, status); trouble != nil {
			return trouble
		}
	}
	return nil
}

func stuckContainer(pod *corev1.Pod, status corev1.ContainerStatus) *Trouble {
	if ended := status.State.Terminated; ended != nil && ended.ExitCode != 0 {
		trouble := &Trouble{Reason: cmp.Or(ended.Reason, "Error"), Message: Ending(pod, status.Name, ended)}
		if status.RestartCount == 0 && pod.Spec.RestartPolicy != corev1.RestartPolicyNever {
			trouble.Since = ended.FinishedAt.Time // The first restart comes at once.
		}
		return trouble
	}
	waiting := status.State.Waiting
	// The kubelet reports its own overload as an error.
	if waiting == nil || strings.Contains(waiting.Message, "pull QPS exceeded") ||
		strings.Contains(waiting.Message, "failed to sync") {
		return nil
	}
	switch waiting.Reason {
	case "", "ContainerCreating", "PodInitializing":
		return nil
	case "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName":
		return &Trouble{Reason: waiting.Reason, Message: fmt.Sprintf(
			"cannot pull the image %q; check its name and its pull secret: %s", status.Image, waiting.Message)}
	case "CrashLoopBackOff":
		if ended := status.LastTerminationState.Terminated; ended != nil {
			return &Trouble{Reason: waiting.Reason, Message: Ending(pod, status.Name, ended)}
		}
	}
	return &Trouble{
		Reason: waiting.Reason, Message: fmt.Sprintf("the container %q cannot start: %s", status.Name, waiting.Message),
	}
}

// Ending says how a container of the pod ended, with the last of its output if Kubernetes kept that.
func Ending(pod *corev1.Pod, container string, ended *corev1.ContainerStateTerminated) string {
	if ended.Reason == OOMKilled {
		for _, spec := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			if limit := spec.Resources.Limits.Memory(); spec.Name == container && !limit.IsZero() {
				return fmt.Sprintf("the container %q ran out of memory (its limit is %s; --maxmemory raises it)", container, limit)
			}
		}
		return fmt.Sprintf("the container %q ran out of memory (its node had none left)", container)
	}
	summary := fmt.Sprintf("the container %q exited with status %d", container, ended.ExitCode)
	return strings.TrimSpace(summary + "\n" + ended.Message)
}

// OOMKilled is the reason of a container that the kernel ended for lack of memory.
const OOMKilled = "OOMKilled"

// Unmountable is the trouble of a pod whose volume names something that does not exist, if an event says that.
func Unmountable(event *corev1.Event) *Trouble {
	for _, sign := range []string{"not found", "non-existent", "type check failed"} {
		if event.Reason == "FailedMount" && strings.Contains(event.Message, sign) {
			return &Trouble{Reason: event.Reason, Message: event.Message, Since: event.FirstTimestamp.Time}
		}
	}
	return nil
}
