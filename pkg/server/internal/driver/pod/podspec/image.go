package podspec

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/internal/kube"
	"fission.local/fission/pkg/server/internal/agent/podagent"
)

const (
	programVolume = "fission-program"
	programDir    = "/.fission"
	installName   = "fission-install"
	// Program is where AddProgram puts this program.
	Program = programDir + "/fission"

	sharedPullSecret = "fission-server-image"
)

// Image is the server image, which holds this program and nothing else.
type Image struct {
	Name       string
	PullPolicy corev1.PullPolicy
	// PullSecret names a Secret in the components' namespace, or is empty.
	PullSecret string
	// NodeFolder, if set, is where every node has the image's files.
	NodeFolder string
}

// Container returns a container that runs this program in a role, and lets the pod pull its image.
func (i Image) Container(pod *corev1.PodSpec, name string, role ...string) corev1.Container {
	if i.PullSecret != "" {
		AddPullSecret(pod, sharedPullSecret)
	}
	security := Unprivileged()
	security.RunAsNonRoot = new(true)
	security.RunAsUser, security.RunAsGroup = new(int64(kube.User)), new(int64(kube.User))
	security.SeccompProfile = &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}
	security.ReadOnlyRootFilesystem = new(true)
	return corev1.Container{
		Name: name, Image: i.Name, ImagePullPolicy: i.PullPolicy,
		Command:                  append([]string{kube.Program, "server"}, role...),
		SecurityContext:          security,
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
}

// AddProgram makes a container of the pod run this program in a role, whatever its image.
// Call it after Merge.
func (i Image) AddProgram(pod *corev1.PodSpec, container *corev1.Container, role ...string) {
	install := i.Container(pod, installName, podagent.InstallRole, Program)
	install.VolumeMounts = []corev1.VolumeMount{{Name: programVolume, MountPath: programDir}}
	// With the container's own CPU and memory it fits the same LimitRange, and adds nothing to what a quota counts.
	install.Resources = *container.Resources.DeepCopy()
	install.Resources.Claims = nil
	for _, list := range []corev1.ResourceList{install.Resources.Requests, install.Resources.Limits} {
		maps.DeleteFunc(list, func(name corev1.ResourceName, _ resource.Quantity) bool {
			return strings.Contains(string(name), "/") // A device, such as a GPU.
		})
	}
	pod.InitContainers = append(pod.InitContainers, install)
	pod.Volumes = append(pod.Volumes, corev1.Volume{
		Name: programVolume, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}},
	})
	container.VolumeMounts = append(container.VolumeMounts,
		corev1.VolumeMount{Name: programVolume, MountPath: programDir, ReadOnly: true})
	container.Command, container.Args = append([]string{Program, "server"}, role...), nil
}

// Beside sizes a sidecar of ours. It states each resource that the user's container states,
// since quotas and autoscalers want a resource from all of a pod's containers or from none.
func Beside(user corev1.ResourceRequirements) corev1.ResourceRequirements {
	ours := corev1.ResourceRequirements{Requests: corev1.ResourceList{}, Limits: corev1.ResourceList{}}
	for name, size := range map[corev1.ResourceName]struct{ request, limit string }{
		corev1.ResourceCPU: {"1m", "500m"}, corev1.ResourceMemory: {"16Mi", "128Mi"},
	} {
		_, requested := user.Requests[name]
		_, limited := user.Limits[name]
		if requested || limited {
			ours.Requests[name] = resource.MustParse(size.request)
		}
		if limited {
			ours.Limits[name] = resource.MustParse(size.limit)
		}
	}
	return ours
}

// AddPullSecret lets a pod pull with the named Secret, unless the name is empty.
func AddPullSecret(pod *corev1.PodSpec, name string) {
	reference := corev1.LocalObjectReference{Name: name}
	if name != "" && !slices.Contains(pod.ImagePullSecrets, reference) {
		pod.ImagePullSecrets = append(pod.ImagePullSecrets, reference)
	}
}

// Share copies the image's pull secret, if it has one, to a namespace whose pods need it.
func (i Image) Share(ctx context.Context, client *kube.Client, namespace string) error {
	if i.PullSecret == "" {
		return nil
	}
	secret, err := client.Secrets().Get(ctx, kube.Namespace, i.PullSecret)
	if err != nil {
		return fmt.Errorf("reading the server image's pull secret: %w", err)
	}
	_, err = client.Secrets().Apply(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: sharedPullSecret, Labels: map[string]string{kube.ManagedLabel: "true"},
		},
		Type: secret.Type, Data: secret.Data,
	})
	return err
}
