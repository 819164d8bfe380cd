package podspec

import (
	"fmt"
	"maps"
	"runtime"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"pgregory.net/rapid"
)

func TestPodsKeepToOnePlatformUnlessTheirUserChoosesNodes(t *testing.T) {
	plain, chosen := corev1.PodSpec{}, corev1.PodSpec{NodeSelector: map[string]string{"pool": "arm"}}
	Cluster{}.Adapt(&plain)
	Cluster{}.Adapt(&chosen)
	if want := map[string]string{"kubernetes.io/os": "linux", "kubernetes.io/arch": runtime.GOARCH}; !maps.Equal(
		plain.NodeSelector, want) {
		t.Errorf("a plain pod selects %v", plain.NodeSelector)
	}
	if want := map[string]string{"kubernetes.io/os": "linux", "pool": "arm"}; !maps.Equal(chosen.NodeSelector, want) {
		t.Errorf("a pod with a selector selects %v", chosen.NodeSelector)
	}
}

func TestWellKnownImagesNameTheirRegistry(t *testing.T) {
	for image, want := range map[string]string{
		"node:22-slim": "docker.io/library/node:22-slim", "golang:1.27": "docker.io/library/golang:1.27",
		"fission/node-env": "docker.io/fission/node-env", "ghcr.io/fission/node-env": "ghcr.io/fission/node-env",
		"node:5000/mine": "node:5000/mine", "acme/app": "acme/app", "mine": "mine", "": "",
	} {
		if got := qualified(image); got != want {
			t.Errorf("%q becomes %q, want %q", image, got, want)
		}
	}
}

func TestOnlyAUsersOwnIDStaysWhereTheClusterAssignsThem(t *testing.T) {
	for chosen, want := range map[*int64]string{nil: "false false", new(int64(1000)): "true false"} {
		pod := New(corev1.Container{SecurityContext: &corev1.SecurityContext{RunAsUser: chosen}})
		Restrict(&pod, &pod.Containers[0])
		Image{}.AddProgram(&pod, &pod.Containers[0])
		Cluster{AssignsUsers: true}.Adapt(&pod)
		got := fmt.Sprint(pod.Containers[0].SecurityContext.RunAsUser != nil,
			pod.InitContainers[0].SecurityContext.RunAsUser != nil)
		if got != want {
			t.Errorf("the container and the init container have a user: %s, want %s", got, want)
		}
	}
}

func TestASidecarFitsAnyLimitRange(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cpu := func(milli int64) corev1.ResourceList {
			return corev1.ResourceList{corev1.ResourceCPU: *resource.NewMilliQuantity(milli, resource.DecimalSI)}
		}
		least, ratio := rapid.Int64Range(0, 1000).Draw(t, "min"), rapid.Int64Range(1000, 9000).Draw(t, "ratio")
		most := rapid.Int64Range(max(least, 1), 2000).Draw(t, "max")
		sidecar := corev1.Container{Resources: Beside(corev1.ResourceRequirements{Limits: cpu(100)})}
		Fit(&sidecar, []*corev1.LimitRange{{Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{
			{Type: corev1.LimitTypeContainer, Min: cpu(least), Max: cpu(most), MaxLimitRequestRatio: cpu(ratio)},
		}}}})
		request, limit := sidecar.Resources.Requests.Cpu().MilliValue(), sidecar.Resources.Limits.Cpu().MilliValue()
		if request < least || request > limit || limit > most || limit*1000 > request*ratio {
			t.Errorf("it requests %dm, with a limit of %dm", request, limit)
		}
	})
}
