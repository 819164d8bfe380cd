package pod

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/internal/kube"
	"fission.local/fission/pkg/server/internal/driver/pod/podspec"
)

// fit adapts our part of a pod to what its namespace allows, just before the template is used.
func (c *cluster) fit(ctx context.Context, namespace string, template *corev1.PodTemplateSpec) error {
	if quicker := c.image.WithNodeProgram(&template.Spec); quicker != nil {
		// The API server is asked, since a namespace's labels are only one of the ways to forbid a hostPath.
		sample := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: *quicker}
		sample.Namespace, sample.GenerateName = namespace, "trial-"
		if err := c.pods.DryRunCreate(ctx, sample); err == nil || !podspec.RefusesNodeProgram(quicker, err.Error()) {
			template.Spec = *quicker
		}
	}
	return c.fitSidecar(ctx, namespace, &template.Spec)
}

// needsRefitting reports whether a namespace has become stricter since a Deployment was fitted to it.
func needsRefitting(deployment *appsv1.Deployment) bool {
	return podspec.RefusesNodeProgram(&deployment.Spec.Template.Spec, replicaFailure(deployment).Message)
}

// fitSidecar brings the resources of the agent's own container within the namespace's limits.
func (c *cluster) fitSidecar(ctx context.Context, namespace string, pod *corev1.PodSpec) error {
	sidecar := &pod.Containers[len(pod.Containers)-1]
	if sidecar.Name != sidecarName || len(sidecar.Resources.Requests) == 0 {
		return nil
	}
	ranges, _, err := kube.Core[*corev1.LimitRange](c.client, "limitranges").List(ctx, namespace, metav1.ListOptions{})
	podspec.Fit(sidecar, ranges)
	return err
}
