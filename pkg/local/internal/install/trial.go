package install

import (
	"context"
	"fmt"
	"strings"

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
	spec := router.Spec.Template.Spec
	container := &spec.Containers[0]
	if router.Status.AvailableReplicas == 0 || container.Image == options.Image {
		return nil
	}
	container.Image, container.Args = options.Image, []string{"version", "--client-only"}
	container.ReadinessProbe, container.LivenessProbe, container.Lifecycle = nil, nil, nil
	spec.RestartPolicy, spec.TopologySpreadConstraints = corev1.RestartPolicyNever, nil
	if options.ImagePullSecret != "" {
		spec.ImagePullSecrets = []corev1.LocalObjectReference{{Name: options.ImagePullSecret}}
	}
	trial, err := client.Pods().Create(ctx,
		&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: kube.Namespace, GenerateName: "image-trial-"}, Spec: spec})
	if err != nil {
		return fmt.Errorf("making a pod to try %s: %w", options.Image, err)
	}
	defer func() {
		_ = client.Pods().Delete(context.WithoutCancel(ctx), kube.Namespace, trial.Name, *metav1.NewDeleteOptions(0))
	}()
	if err := waitOut(ctx, func() []obstacle { return trialObstacles(ctx, client, trial.Name) }); err != nil {
		return fmt.Errorf("%w\nThe installation is left as it was", err)
	}
	return nil
}

func trialObstacles(ctx context.Context, client *kube.Client, name string) []obstacle {
	pod, err := client.Pods().Get(ctx, kube.Namespace, name)
	switch {
	case err != nil:
		return []obstacle{apiObstacle(err)}
	case pod.Status.Phase == corev1.PodSucceeded:
		return nil
	case pod.Status.Phase == corev1.PodFailed:
		cause := pod.Status.Message
		for _, container := range pod.Status.ContainerStatuses {
			if ended := container.State.Terminated; ended != nil {
				cause = fmt.Sprintf("exit code %d: %s", ended.ExitCode, strings.TrimSpace(ended.Message))
			}
		}
		return []obstacle{
			{key: "failed", cause: fmt.Sprintf("%s does not run as a server image: %s", pod.Spec.Containers[0].Image, cause)},
		}
	}
	return append(podObstacles(pod, func() bool { return nodeStarting(ctx, client) }),
		obstacle{key: name, cause: fmt.Sprintf("pod %s, which tries the image, has not finished", name), limit: slowLimit})
}
