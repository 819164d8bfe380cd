package podspec

import (
	"runtime"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/internal/kube"
	"fission.local/fission/internal/runtimes"
)

// Cluster is what our pods must know of the cluster that they run in.
type Cluster struct {
	// AssignsUsers is set where each namespace has its own range of user IDs, and refuses others, as on OpenShift.
	AssignsUsers bool
	// AvoidsLostNodes is set if the executor marks the pods of a node that has gone.
	AvoidsLostNodes bool
	// MayGrow is set unless it is known that no node will be added for a pod that fits on none.
	MayGrow bool
	// StartsAtOnce, unless it is zero, is how many extra pods or replacements a pool creates before the first of them
	// runs. More would share the processors, and every caller would wait for the last.
	StartsAtOnce int
}

// Adapt is the last step in making a pod, after its user's settings.
func (c Cluster) Adapt(pod *corev1.PodSpec) {
	selectPlatform(pod)
	if c.AvoidsLostNodes {
		kube.AvoidLostNodes(pod)
	}
	for i := range pod.Containers {
		pod.Containers[i].Image = qualified(pod.Containers[i].Image)
	}
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		if security := container.SecurityContext; security != nil && c.AssignsUsers {
			for _, id := range []**int64{&security.RunAsUser, &security.RunAsGroup} {
				if *id != nil && **id == kube.User {
					*id = nil
				}
			}
		}
	}
}

// qualified names the registry of a language's stock image, and of Fission's own images, since CRI-O assumes none.
// Any other short name may be meant for a registry that the nodes are set to search.
func qualified(image string) string {
	repository := func(image string) string { return strings.Split(image, ":")[0] }
	for _, builtin := range runtimes.All() {
		if name := repository(image); name == repository(builtin.Image) || name == repository(builtin.BuilderImage) {
			if name != "" && !strings.Contains(image, "/") {
				return "docker.io/library/" + image
			}
		}
	}
	if strings.HasPrefix(image, "fission/") {
		return "docker.io/" + image
	}
	return image
}

// selectPlatform keeps builds and functions on the architecture of the components, so that what is built can run.
// A user who chooses the nodes also chooses theirs.
func selectPlatform(pod *corev1.PodSpec) {
	if len(pod.NodeSelector) == 0 && pod.NodeName == "" && (pod.Affinity == nil || pod.Affinity.NodeAffinity == nil) {
		pod.NodeSelector = map[string]string{corev1.LabelArchStable: runtime.GOARCH}
	} else if pod.NodeSelector == nil {
		pod.NodeSelector = map[string]string{}
	}
	pod.NodeSelector[corev1.LabelOSStable] = "linux"
}

// Patient returns the trouble as it counts in this cluster. A node may take minutes to come, and nothing
// that all autoscalers share says that one is coming. So the pod waits until its caller's time is up.
func (c Cluster) Patient(trouble *Trouble) *Trouble {
	if trouble != nil && c.MayGrow && trouble.Reason == corev1.PodReasonUnschedulable {
		trouble.AwaitsNode = true
	}
	return trouble
}
