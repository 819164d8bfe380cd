// Package podspec holds what the pods of functions and of builds have in common: their labels,
// their images, how users' settings are merged in, and why one of them is stuck.
package podspec

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/internal/kube"
	"fission.local/fission/pkg/server/api"
)

// The labels that say what a pod is for.
const (
	// RoleLabel holds an api.PodRole.
	RoleLabel = "fission.io/role"
	// EnvironmentLabel holds the name of the pod's environment.
	EnvironmentLabel = "fission.io/environment"
)

// Meta is the metadata of a pod that is made for an environment or a function: the labels
// and annotations of that object, under our own.
func Meta(of metav1.Object, role api.PodRole) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{Labels: map[string]string{}, Annotations: map[string]string{}}
	maps.Copy(meta.Labels, of.GetLabels())
	maps.Copy(meta.Annotations, of.GetAnnotations())
	// This one repeats the whole object, so that any edit would replace the pods.
	delete(meta.Annotations, corev1.LastAppliedConfigAnnotation)
	// With this one, a pod would be taken for one of the components.
	delete(meta.Labels, kube.ComponentLabel)
	meta.Labels[kube.ManagedLabel] = "true"
	meta.Labels[RoleLabel] = string(role)
	if environment, ok := of.(*api.Environment); ok {
		meta.Labels[EnvironmentLabel] = environment.Name
	}
	return meta
}
