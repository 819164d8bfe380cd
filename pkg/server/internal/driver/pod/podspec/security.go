package podspec

import (
	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/internal/kube"
)

// New begins a pod around one container. It gets no credential for the Kubernetes API, and no
// variables for the Services of its namespace, of which there may be one for every function.
func New(container corev1.Container) corev1.PodSpec {
	container.TerminationMessagePolicy = corev1.TerminationMessageFallbackToLogsOnError
	return corev1.PodSpec{
		Containers:                   []corev1.Container{container},
		AutomountServiceAccountToken: new(false),
		EnableServiceLinks:           new(false),
	}
}

// Unprivileged is the part of the "restricted" Pod Security level that each container must state.
func Unprivileged() *corev1.SecurityContext {
	return &corev1.SecurityContext{
		AllowPrivilegeEscalation: new(false),
		Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
	}
}

// Restrict makes a container of the pod pass the "restricted" Pod Security level, in all
// that its user has not chosen otherwise. Call it after Merge.
func Restrict(pod *corev1.PodSpec, container *corev1.Container) {
	var chosen corev1.PodSecurityContext
	if pod.SecurityContext != nil {
		chosen = *pod.SecurityContext
	}
	security := &corev1.SecurityContext{}
	if container.SecurityContext != nil {
		*security = *container.SecurityContext
	}
	container.SecurityContext = security
	user := security.RunAsUser
	if user == nil {
		user = chosen.RunAsUser
	}
	if user != nil && *user == 0 || security.Privileged != nil && *security.Privileged {
		return
	}
	ours := Unprivileged()
	ours.RunAsNonRoot = new(true)
	if user == nil {
		ours.RunAsUser = new(int64(kube.User))
	}
	if chosen.RunAsGroup == nil {
		ours.RunAsGroup = new(int64(kube.User))
	}
	if chosen.SeccompProfile == nil {
		ours.SeccompProfile = &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}
	}
	container.SecurityContext = overlay(ours, security)
}
