package install

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/internal/kube"
)

// InUse lists the images and the nodes' folders that a pod has, or that a ReplicaSet may still start one with.
func InUse(ctx context.Context, client *kube.Client) (images, folders []string, _ error) {
	add := func(pod *corev1.PodSpec) {
		for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
			images = append(images, container.Image)
		}
		for _, volume := range pod.Volumes {
			if volume.HostPath != nil {
				folders = append(folders, volume.HostPath.Path)
			}
		}
	}
	pods, _, err := client.Pods().List(ctx, "", metav1.ListOptions{})
	if err != nil {
		return nil, nil, err
	}
	for _, pod := range pods {
		add(&pod.Spec)
	}
	// A function's Deployment keeps the agent that it was made with, also while it has no pods.
	sets, _, err := kube.For[*appsv1.ReplicaSet](client, appsv1.SchemeGroupVersion.WithResource("replicasets")).
		List(ctx, "", metav1.ListOptions{LabelSelector: "!" + kube.ComponentLabel})
	for _, set := range sets {
		add(&set.Spec.Template.Spec)
	}
	return images, folders, err
}
