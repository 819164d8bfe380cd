package kube

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// AvoidLostNodes keeps a pod off any node that has a pod with LostLabel. Such a pod cannot finish terminating
// until its node is back, so the ban ends by itself, and nobody needs the right to change nodes.
func AvoidLostNodes(pod *corev1.PodSpec) {
	pod.Affinity = cmp.Or(pod.Affinity, &corev1.Affinity{})
	pod.Affinity.PodAntiAffinity = cmp.Or(pod.Affinity.PodAntiAffinity, &corev1.PodAntiAffinity{})
	terms := &pod.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	*terms = append(*terms, corev1.PodAffinityTerm{
		TopologyKey: corev1.LabelHostname, NamespaceSelector: &metav1.LabelSelector{},
		LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{LostLabel: "true"}},
	})
}
