package buildpod

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/internal/runtimes"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver/pod/podspec"
)

const (
	// templateLabel is the same on all pods that would build alike.
	templateLabel = "fission.io/builder-template"
	// keepLabel is on the pods of a compiler, whose caches take a minute to fill. The one used last outstays idleness.
	keepLabel = "fission.io/keep-idle"
	// workDir is where Fission's build server looks for sources.
	workDir  = "/packages"
	cacheDir = "/.fission-cache"
)

// imageOf is empty for an environment that has no builder.
func imageOf(spec *api.EnvironmentSpec) string {
	runtime := *runtimes.Get(spec.Runtime.Builtin)
	if runtime.Name == "" {
		return spec.Builder.Image
	}
	if container := spec.Builder.Container; container != nil {
		for _, variable := range container.Env {
			runtime.BuilderImage = cmp.Or(runtime.BuilderImageWith[variable.Name+"="+variable.Value], runtime.BuilderImage)
		}
	}
	// What is built on the runtime's own image is sure to run there.
	return cmp.Or(spec.Builder.Image, runtime.BuilderImage, spec.Runtime.Image, runtime.Image)
}

// template is an environment's builder pod, without its name and its credential.
func template(environment *api.Environment, config Config) *corev1.Pod {
	builder, builtin := &environment.Spec.Builder, environment.Spec.Runtime.Builtin != ""
	spec := podspec.New(corev1.Container{Name: "builder", Image: imageOf(&environment.Spec)})
	addFolder(&spec, "packages", workDir)
	if builtin {
		addFolder(&spec, "fission-cache", cacheDir)
		spec.Containers[0].Env = []corev1.EnvVar{{Name: "HOME", Value: cacheDir}, {Name: "GOPATH", Value: cacheDir + "/go"}}
	}
	for _, variable := range slices.Concat(runtimes.Get(environment.Spec.Runtime.Builtin).BuilderEnv, config.Variables) {
		name, value, _ := strings.Cut(strings.ReplaceAll(variable, "$", "$$"), "=")
		spec.Containers[0].Env = append(spec.Containers[0].Env, corev1.EnvVar{Name: name, Value: value})
	}
	spec = podspec.Merge(spec, builder.Container, builder.PodSpec)
	container := &spec.Containers[0]
	role := []string{Role}
	if builtin {
		podspec.Restrict(&spec, container)
	} else {
		role = append(role, serverCommand(container)...)
	}
	config.Image.AddProgram(&spec, container, role...)
	podspec.AddPullSecret(&spec, environment.Spec.ImagePullSecret)
	spec.RestartPolicy, spec.TerminationGracePeriodSeconds = corev1.RestartPolicyNever, new(int64(1))
	// This makes the pod's pause process PID 1, which reaps the orphans of builds.
	spec.ShareProcessNamespace = new(!spec.HostPID)

	config.Cluster.Adapt(&spec)
	pod := &corev1.Pod{ObjectMeta: podspec.Meta(environment, api.RoleBuilder), Spec: spec}
	if runtimes.Get(environment.Spec.Runtime.Builtin).Compiled {
		pod.Labels[keepLabel] = "true"
	}
	pod.Namespace = environment.Namespace
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: api.KindEnvironment.Resource().GroupVersion().String(),
		Kind: string(api.KindEnvironment), Name: environment.Name, UID: environment.UID}}
	text, _ := json.Marshal(pod) // An API type always encodes.
	sum := sha256.Sum256(text)
	pod.Labels[templateLabel] = hex.EncodeToString(sum[:16])
	return pod
}

func addFolder(spec *corev1.PodSpec, name, path string) {
	spec.Volumes = append(spec.Volumes,
		corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
	spec.Containers[0].VolumeMounts = append(spec.Containers[0].VolumeMounts,
		corev1.VolumeMount{Name: name, MountPath: path})
}

// serverCommand starts a foreign image's build server. Our program runs it as a child, and
// not from a sidecar, so that both are one user and can read and remove each other's files.
func serverCommand(container *corev1.Container) []string {
	if len(container.Command) > 0 {
		return slices.Concat(container.Command, container.Args)
	}
	return slices.Concat([]string{"/builder", workDir}, container.Args)
}
