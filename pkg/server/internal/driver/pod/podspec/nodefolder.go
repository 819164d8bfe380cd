package podspec

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// WithNodeProgram returns a pod that mounts the node's copy of this program, and so has no init container of
// AddProgram's to wait for. It returns nil if the nodes have no copy, or the pod needs none.
func (i Image) WithNodeProgram(pod *corev1.PodSpec) *corev1.PodSpec {
	at := slices.IndexFunc(pod.Volumes, func(volume corev1.Volume) bool { return volume.Name == programVolume })
	if i.NodeFolder == "" || at < 0 {
		return nil
	}
	pod = pod.DeepCopy()
	pod.Volumes[at].VolumeSource = corev1.VolumeSource{
		HostPath: &corev1.HostPathVolumeSource{Path: i.NodeFolder, Type: new(corev1.HostPathDirectory)},
	}
	pod.InitContainers = slices.DeleteFunc(pod.InitContainers, func(c corev1.Container) bool {
		return c.Name == installName
	})
	return pod
}

// RefusesNodeProgram reports whether a pod is one of WithNodeProgram's, and the cluster's refusal is about that.
func RefusesNodeProgram(pod *corev1.PodSpec, refusal string) bool {
	mountsIt := slices.ContainsFunc(pod.Volumes, func(volume corev1.Volume) bool {
		return volume.Name == programVolume && volume.HostPath != nil
	})
	return mountsIt && strings.Contains(strings.ToLower(refusal), "hostpath")
}
