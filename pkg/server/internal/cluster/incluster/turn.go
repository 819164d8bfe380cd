// Package incluster holds what a component must do only because it runs in a pod.
package incluster

import (
	"context"
	"log/slog"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"fission.local/fission/internal/kube"
)

// AwaitTurn returns once no other pod of a component can be at work. A Deployment of one
// replica does not ensure that: it replaces a deleted pod while that one is still stopping.
func AwaitTurn(ctx context.Context, client *kube.Client, component, self string) error {
	var logged string
	var timeout time.Duration
	return wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		// The first connections of a node's pods can come before their routes do, and hang.
		timeout = min(timeout+200*time.Millisecond, 10*time.Second)
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		pods, _, err := client.Pods().List(ctx, kube.Namespace,
			metav1.ListOptions{LabelSelector: kube.ComponentLabel + "=" + component})
		cause := predecessor(pods, self, time.Now())
		if err != nil {
			cause = err.Error()
		}
		if cause != "" && cause != logged {
			slog.Info("waiting to start", "for", cause)
			logged = cause
		}
		return cause == "", nil
	})
}

// predecessor names a pod that self must wait for: one that is stopping, or an older one.
func predecessor(pods []*corev1.Pod, self string, now time.Time) string {
	own := slices.IndexFunc(pods, func(pod *corev1.Pod) bool { return pod.Name == self })
	for i, pod := range pods {
		if i == own || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
			continue
		}
		if deadline := pod.DeletionTimestamp; deadline != nil {
			// A pod on a lost node stays for ever, so its grace period has to do.
			if now.Before(deadline.Time) {
				return pod.Name
			}
		} else if own < 0 || pod.CreationTimestamp.Before(&pods[own].CreationTimestamp) ||
			pod.CreationTimestamp.Equal(&pods[own].CreationTimestamp) && pod.Name < self {
			return pod.Name
		}
	}
	return ""
}
