package install

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/internal/kube"
)

// TryImage runs an upgrade's image once, in a pod like the router's. The controller and the
// executor stop before their successors start, so an image that cannot run would take them down.
func TryImage(ctx context.Context, client *kube.Client, options Options) error {
	router, err := client.Deployments().Get(ctx, kube.Namespace, kube.Router)
	if apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return err
	}
	pod := asJob(router.Spec.Template.Spec, "version", "--client-only")
	if router.Status.AvailableReplicas == 0 || pod.Containers[0].Image == options.Image {
		return nil
	}
	pod.Containers[0].Image = options.Image
	if options.ImagePullSecret != "" {
		pod.ImagePullSecrets = []corev1.LocalObjectReference{{Name: options.ImagePullSecret}}
	}
	return runJob(ctx, client, job{
		prefix: "image-trial-", pod: pod, limit: slowLimit, failure: options.Image + " does not run as a server image",
	})
}

// job is a pod that must succeed before an installation is changed.
type job struct {
	// prefix begins the pod's name, and failure the message if it fails.
	prefix, failure string
	pod             corev1.PodSpec
	limit           time.Duration
}

func runJob(ctx context.Context, client *kube.Client, j job) error {
	pod, err := client.Pods().Create(ctx,
		&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: kube.Namespace, GenerateName: j.prefix}, Spec: j.pod})
	if err != nil {
		return fmt.Errorf("making a pod of %s: %w", j.pod.Containers[0].Image, err)
	}
	defer func() {
		_ = client.Pods().Delete(context.WithoutCancel(ctx), kube.Namespace, pod.Name, *metav1.NewDeleteOptions(0))
	}()
	if err := waitOut(ctx, func() []blocker { return j.blockers(ctx, client, pod.Name) }); err != nil {
		return fmt.Errorf("%w\nThe installation is left as it was", err)
	}
	return nil
}

func (j job) blockers(ctx context.Context, client *kube.Client, name string) []blocker {
	pod, err := client.Pods().Get(ctx, kube.Namespace, name)
	switch {
	case err != nil:
		return []blocker{apiBlocker(err)}
	case pod.Status.Phase == corev1.PodSucceeded:
		return nil
	case pod.Status.Phase == corev1.PodFailed:
		cause := pod.Status.Message
		for _, container := range pod.Status.ContainerStatuses {
			if ended := container.State.Terminated; ended != nil {
				cause = fmt.Sprintf("exit code %d: %s", ended.ExitCode, strings.TrimSpace(ended.Message))
			}
		}
		return []blocker{{key: "failed", cause: j.failure + ": " + cause}}
	}
	return append(podBlockers(pod, func() bool { return nodeStarting(ctx, client) }),
		blocker{key: name, cause: fmt.Sprintf("pod %s has not finished", name), limit: j.limit})
}
