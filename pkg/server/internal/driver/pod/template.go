package pod

import (
	"cmp"
	"encoding/json"
	"maps"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"fission.local/fission/internal/runtimes"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/agent/podagent"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/driver/pod/podspec"
)

// sharedSpares is how many processes wait in a pod that takes many functions.
const sharedSpares = 3

// templates makes pod templates. It does no I/O, and gives the same bytes for the same input.
type templates struct {
	image podspec.Image
	// agent holds the settings that all agents share.
	agent    podagent.Settings
	cluster  podspec.Cluster
	stateURL string
}

// pool is the template of an environment's generic pods, which may take grace to end.
func (t templates) pool(environment *api.Environment, grace time.Duration) corev1.PodTemplateSpec {
	meta := podspec.Meta(environment, api.RoleGeneric)
	meta.Labels[environmentLabel], meta.Labels[executorTypeLabel] = environment.Name, string(api.PoolManager)
	t.agent.Spares = 1
	if environment.Spec.AllowedFunctionsPerContainer == api.InfiniteFunctions {
		t.agent.Shared, t.agent.Spares, meta.Annotations[sharedAnnotation] = true, sharedSpares, "true"
	}
	pod := environmentPod(environment)
	t.addAgent(&pod, environment.Spec.Runtime.Builtin, grace)
	t.cluster.Adapt(&pod)
	meta.Annotations[inputsAnnotation] = digest(meta, pod)
	return newTemplate(meta, pod)
}

// replica is the template of a newdeploy or container function's pods.
func (t templates) replica(load *driver.Load) corev1.PodTemplateSpec {
	spec, meta := &load.Function.Spec, podspec.Meta(load.Function, api.RoleSpecialized)
	var pod corev1.PodSpec
	var builtin api.Builtin
	if environment := load.Environment; environment != nil {
		inherited := podspec.Meta(environment, api.RoleSpecialized)
		maps.Copy(inherited.Labels, meta.Labels)
		maps.Copy(inherited.Annotations, meta.Annotations)
		meta, pod, builtin = inherited, environmentPod(environment), environment.Spec.Runtime.Builtin
		meta.Labels[environmentLabel] = environment.Name
	} else {
		pod = containerPod(spec)
		t.agent.ContainerPort = int(servingPort(load))
	}
	own := &corev1.Container{
		Resources: withoutZeros(spec.Resources), Env: []corev1.EnvVar{{Name: versionVariable, Value: load.Version}},
	}
	if builtin == "" { // A built-in runtime gets them with the code.
		for _, variable := range spec.Env {
			added := corev1.EnvVar{Name: variable.Name, ValueFrom: variable.ValueFrom}
			if added.ValueFrom == nil { // Otherwise the value may be secret, and the kubelet reads it.
				added.Value = strings.ReplaceAll(variable.Value, "$", "$$")
			}
			own.Env = append(own.Env, added)
		}
	}
	pod = podspec.Merge(pod, own, nil)
	if agent := t.addAgent(&pod, builtin, load.Grace()); agent.ReadinessProbe == nil {
		// Only the Service and the rollout wait for this. Routers hear from the agent.
		agent.ReadinessProbe = &corev1.Probe{
			ProbeHandler: corev1.ProbeHandler{HTTPGet: agentCall(podagent.ReadyPath)}, PeriodSeconds: 2, TimeoutSeconds: 5,
		}
	}

	t.cluster.Adapt(&pod)
	meta.Labels[functionLabel], meta.Labels[executorTypeLabel] = load.Function.Name, string(spec.Executor())
	meta.Annotations[targetAnnotation], meta.Annotations[versionAnnotation] = load.Key.Name, load.Version
	// The version stands for the pod. The part that we add is left out, so an upgrade rolls nothing.
	meta.Annotations[inputsAnnotation] = digest(meta)
	return newTemplate(meta, pod)
}

func newTemplate(meta metav1.ObjectMeta, pod corev1.PodSpec) corev1.PodTemplateSpec {
	meta.Annotations[containerAnnotation] = pod.Containers[0].Name
	meta.Annotations[evictableAnnotation] = cmp.Or(meta.Annotations[evictableAnnotation], "true")
	return corev1.PodTemplateSpec{ObjectMeta: meta, Spec: pod}
}

func environmentPod(environment *api.Environment) corev1.PodSpec {
	runtime := &environment.Spec.Runtime
	pod := podspec.New(corev1.Container{
		Name: environment.Name, Image: cmp.Or(runtime.Image, runtimes.Get(runtime.Builtin).Image),
		// As in Fission. Kubernetes would ask the registry at each start of an image with no tag.
		ImagePullPolicy: corev1.PullIfNotPresent,
		Resources:       withoutZeros(environment.Spec.Resources),
		VolumeMounts:    append(functionMounts(), corev1.VolumeMount{Name: "podinfo", MountPath: "/etc/podinfo"}),
	})
	inMemory := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}}
	onDisk := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
	podInfo := &corev1.DownwardAPIVolumeSource{Items: []corev1.DownwardAPIVolumeFile{
		{Path: "name", FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.name"}},
		{Path: "namespace", FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.namespace"}},
	}}
	pod.Volumes = []corev1.Volume{
		{Name: "userfunc", VolumeSource: onDisk},
		{Name: "secrets", VolumeSource: inMemory},
		{Name: "configmaps", VolumeSource: onDisk},
		{Name: "podinfo", VolumeSource: corev1.VolumeSource{DownwardAPI: podInfo}},
	}
	podspec.AddPullSecret(&pod, environment.Spec.ImagePullSecret)
	pod = podspec.Merge(pod, runtime.Container, runtime.PodSpec)
	if (runtime.Builtin == "" || len(pod.Containers) > 1) && pod.ShareProcessNamespace == nil && !pod.HostPID {
		// As PID 1, a server with no handler for SIGTERM would sit out the whole of a long grace period.
		pod.ShareProcessNamespace = new(true)
	}
	return pod
}

func functionMounts() []corev1.VolumeMount {
	return []corev1.VolumeMount{
		{Name: "userfunc", MountPath: podagent.CodeDir},
		{Name: "secrets", MountPath: podagent.SecretsDir},
		{Name: "configmaps", MountPath: podagent.ConfigsDir},
	}
}

func containerPod(spec *api.FunctionSpec) corev1.PodSpec {
	name := cmp.Or(spec.PodSpec.Containers[0].Name, "function")
	rest := *spec.PodSpec
	rest.Containers = nil
	pod := podspec.Merge(podspec.New(corev1.Container{Name: name}), &spec.PodSpec.Containers[0], &rest)
	container := &pod.Containers[0]
	for _, configMap := range spec.ConfigMaps {
		container.EnvFrom = append(container.EnvFrom, corev1.EnvFromSource{
			ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: configMap.Name}},
		})
	}
	for _, secret := range spec.Secrets {
		container.EnvFrom = append(container.EnvFrom, corev1.EnvFromSource{
			SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: secret.Name}},
		})
	}
	return pod
}

func servingPort(load *driver.Load) int32 {
	if load.Environment != nil {
		return podagent.RuntimePort
	}
	return load.Function.Spec.PodSpec.Containers[0].Ports[0].ContainerPort
}

// withoutZeros leaves out the quantities that Fission's files use to say "unset".
func withoutZeros(resources corev1.ResourceRequirements) corev1.ResourceRequirements {
	resources = *resources.DeepCopy()
	for _, list := range []corev1.ResourceList{resources.Requests, resources.Limits} {
		for name, quantity := range list {
			if quantity.IsZero() {
				delete(list, name)
			}
		}
	}
	return resources
}

// addAgent puts the agent in charge of the pod's first container, or else beside
// it, and has the pod's other containers wait for it at the end. It returns the agent's container.
func (t templates) addAgent(pod *corev1.PodSpec, builtin api.Builtin, grace time.Duration) *corev1.Container {
	t.agent.Builtin = builtin
	agent := &pod.Containers[0]
	if limit := agent.Resources.Limits.Memory(); builtin != "" && !limit.IsZero() {
		t.agent.MemoryLimit = limit.String()
	}
	settings, _ := json.Marshal(t.agent) // It has only plain fields.
	if builtin != "" {
		podspec.Restrict(pod, agent)
		t.image.AddProgram(pod, agent, podagent.Role, string(settings))
	} else {
		sidecar := t.image.Container(pod, sidecarName, podagent.Role, string(settings))
		sidecar.Resources = podspec.Beside(agent.Resources)
		if t.agent.ContainerPort == 0 {
			sidecar.VolumeMounts = functionMounts()
			t.addStateVariables(agent)
		}
		pod.Containers = append(pod.Containers, sidecar)
		agent = &pod.Containers[len(pod.Containers)-1]
	}
	for _, variable := range [][2]string{
		{podagent.PodNameVariable, "metadata.name"},
		{podagent.PodUIDVariable, "metadata.uid"},
		{podagent.PodIPVariable, "status.podIP"},
	} {
		source := &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: variable[1]}}
		agent.Env = append(agent.Env, corev1.EnvVar{Name: variable[0], ValueFrom: source})
	}
	for i := range pod.Containers {
		if other := &pod.Containers[i]; other != agent && !hasPreStop(other) {
			other.Lifecycle = cmp.Or(other.Lifecycle, &corev1.Lifecycle{})
			other.Lifecycle.PreStop = &corev1.LifecycleHandler{HTTPGet: agentCall(podagent.DrainedPath)}
		}
	}
	chosen := cmp.Or(pod.TerminationGracePeriodSeconds, new(int64))
	pod.TerminationGracePeriodSeconds = new(max(*chosen, int64(grace/time.Second)))
	return agent
}

func hasPreStop(container *corev1.Container) bool {
	return container.Lifecycle != nil && container.Lifecycle.PreStop != nil
}

func agentCall(path string) *corev1.HTTPGetAction {
	return &corev1.HTTPGetAction{Path: path, Port: intstr.FromInt32(podagent.Port)}
}
