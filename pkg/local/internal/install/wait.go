package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/internal/kube"
)

// slowLimit is the time limit for anything that may be only slow, such as a large download.
const slowLimit = 5 * time.Minute

// blocker is why an installation does not serve yet.
type blocker struct {
	// key stays the same while the blocker does, though its cause may be worded anew.
	key   string
	cause string
	fix   string
	// limit is how long it may last before it counts as a failure.
	limit time.Duration
}

// Wait returns once every pod is up to date and ready, and answers reports no error. It
// fails with the cause as soon as a pod is stuck for a reason that will not pass.
func Wait(ctx context.Context, client *kube.Client, answers func(context.Context) error) error {
	return waitOut(ctx, func() []blocker { return findBlockers(ctx, client, answers) })
}

// waitOut returns once there is no blocker, or fails with the first that exceeds its limit.
func waitOut(ctx context.Context, find func() []blocker) error {
	byLimit := func(a, b blocker) int { return cmp.Compare(a.limit, b.limit) }
	started, since := time.Now(), map[string]time.Time{}
	for {
		blockers := find()
		if len(blockers) == 0 {
			return nil
		}
		lasting := map[string]time.Time{}
		for _, b := range blockers {
			lasting[b.key] = cmp.Or(since[b.key], time.Now())
			if time.Since(lasting[b.key]) >= b.limit ||
				time.Since(started) > max(2*slowLimit, slices.MaxFunc(blockers, byLimit).limit) {
				return errors.New(strings.TrimSpace(b.cause + "\n" + b.fix))
			}
		}
		since = lasting
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(200 * time.Millisecond):
		}
	}
}

func findBlockers(
	ctx context.Context, client *kube.Client, answers func(context.Context) error,
) (blockers []blocker) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	installed := metav1.ListOptions{LabelSelector: kube.InstalledLabel + "=" + kube.FieldManager}
	deployments, _, err := client.Deployments().List(ctx, kube.Namespace, installed)
	var pods []*corev1.Pod
	if err == nil {
		pods, _, err = client.Pods().List(ctx, kube.Namespace, metav1.ListOptions{LabelSelector: kube.ComponentLabel})
	}
	if err != nil {
		return []blocker{apiBlocker(err)}
	}
	for _, deployment := range deployments {
		if rolledOut(deployment) {
			continue
		}
		for _, pod := range pods {
			if current(pod, deployment) {
				blockers = append(blockers, podBlockers(pod, func() bool { return nodeStarting(ctx, client) })...)
			}
		}
		blockers = append(blockers, deploymentBlocker(deployment))
	}
	if len(blockers) == 0 {
		if err := answers(ctx); err != nil {
			return []blocker{{key: "answers", cause: "the pods are ready but do not answer: " + err.Error(), limit: slowLimit}}
		}
	}
	return blockers
}

func apiBlocker(err error) blocker {
	return blocker{key: "api", cause: "Kubernetes does not answer: " + err.Error(), limit: time.Minute}
}

func rolledOut(deployment *appsv1.Deployment) bool {
	wanted, status := *deployment.Spec.Replicas, deployment.Status
	return status.ObservedGeneration >= deployment.Generation &&
		status.Replicas == wanted && status.UpdatedReplicas == wanted && status.AvailableReplicas == wanted
}

// current tells a pod of the Deployment as it is now from one that an earlier attempt left.
func current(pod *corev1.Pod, deployment *appsv1.Deployment) bool {
	return pod.DeletionTimestamp == nil && pod.Labels[kube.ComponentLabel] == deployment.Name &&
		pod.Annotations[digestAnnotation] == deployment.Spec.Template.Annotations[digestAnnotation]
}

func deploymentBlocker(deployment *appsv1.Deployment) blocker {
	for _, condition := range deployment.Status.Conditions {
		if condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue {
			return blocker{deployment.Name + "/refused",
				fmt.Sprintf("the cluster refuses the %s's pod: %s", deployment.Name, condition.Message),
				"Allow it in namespace " + kube.Namespace + ", and try again", 5 * time.Second}
		}
	}
	return blocker{deployment.Name, fmt.Sprintf("the %s has not become ready", deployment.Name),
		fmt.Sprintf("See why with: kubectl describe pods -n %s -l %s=%s",
			kube.Namespace, kube.ComponentLabel, deployment.Name), slowLimit}
}

// nodeStarting reports whether a node is about to take pods. The scheduler does not say.
func nodeStarting(ctx context.Context, client *kube.Client) bool {
	nodes, _ := linuxNodes(ctx, client)
	return slices.ContainsFunc(nodes, starting)
}

func podBlockers(pod *corev1.Pod, nodeStarting func() bool) (blockers []blocker) {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Reason == corev1.PodReasonUnschedulable {
			b := blocker{pod.Name + "/unschedulable",
				fmt.Sprintf("pod %s cannot be scheduled: %s", pod.Name, condition.Message),
				"Free or add a node that it fits on, and try again", 10 * time.Second}
			// Nodes that are starting and volumes that are being made take their time.
			if strings.Contains(condition.Message, "unbound immediate") || nodeStarting() {
				b.key, b.limit = pod.Name+"/early", 2*time.Minute
			} else if regexp.MustCompile(`Insufficient|Too many pods|topology spread`).MatchString(condition.Message) {
				b.key, b.limit = pod.Name+"/full", slowLimit // An autoscaler may be adding a node.
			}
			blockers = append(blockers, b)
		}
	}
	for _, container := range pod.Status.ContainerStatuses {
		waiting := container.State.Waiting
		ended := cmp.Or(container.State.Terminated, container.LastTerminationState.Terminated)
		down := !container.Ready && container.State.Running == nil
		switch {
		case waiting != nil && strings.Contains(waiting.Reason, "Image"):
			blockers = append(blockers, blocker{pod.Name + "/image",
				fmt.Sprintf("pod %s cannot pull %s: %s: %s", pod.Name, container.Image, waiting.Reason, waiting.Message),
				"Check the image's name, and that the nodes can reach its registry and are allowed to pull from it",
				2 * time.Second})
		case waiting != nil && strings.HasSuffix(waiting.Reason, "Error"):
			blockers = append(blockers, blocker{pod.Name + "/start",
				fmt.Sprintf("pod %s cannot start: %s: %s", pod.Name, waiting.Reason, waiting.Message), "", 20 * time.Second})
		// A container that ended with its node has no reason that Kubernetes knows.
		case down && container.RestartCount > 0 && ended != nil && ended.Reason != "Unknown":
			blockers = append(blockers, blocker{pod.Name + "/crash",
				fmt.Sprintf("pod %s keeps ending (%s, exit code %d): %s", pod.Name, ended.Reason,
					ended.ExitCode, strings.TrimSpace(ended.Message)), "", 8 * time.Second})
		}
	}
	return blockers
}
