package install

import (
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"fission.local/fission/internal/kube"
	"fission.local/fission/pkg/server/api"
)

// dataVolume is the controller's.
const dataVolume = "data"

// fillDeployment fits one of the manifests' Deployments to the options.
func (o Options) fillDeployment(obj *object, digest string) (err error) {
	var deployment appsv1.Deployment
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &deployment); err != nil {
		return err
	}
	deployment.Spec.Template.Annotations[digestAnnotation] = digest
	deployment.Spec.Template.Annotations[protocolAnnotation] = strconv.Itoa(api.Protocol)
	pod := &deployment.Spec.Template.Spec
	pod.Containers[0].Image, pod.Containers[0].ImagePullPolicy = o.Image, corev1.PullIfNotPresent
	if o.ImagePullSecret != "" {
		pod.ImagePullSecrets = []corev1.LocalObjectReference{{Name: o.ImagePullSecret}}
	}
	pod.NodeSelector = map[string]string{corev1.LabelOSStable: "linux"}
	if o.Architecture != "" {
		pod.NodeSelector[corev1.LabelArchStable] = o.Architecture
	}
	if security := pod.SecurityContext; o.OpenShift {
		security.RunAsUser, security.RunAsGroup, security.FSGroup = nil, nil, nil
	}
	if o.Telemetry != "" {
		pod.Containers[0].Env = append(pod.Containers[0].Env, telemetryVariable())
	}
	if o.HA {
		replicate(&deployment)
	}
	obj.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(&deployment)
	delete(obj.Object, "status")
	return err
}

// replicate makes a Deployment outlast a node.
func replicate(deployment *appsv1.Deployment) {
	spec, pod := &deployment.Spec, &deployment.Spec.Template.Spec
	spec.Replicas, pod.TopologySpreadConstraints = new(max(*spec.Replicas, 2)), nil
	for _, spread := range []corev1.TopologySpreadConstraint{
		{TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.DoNotSchedule},
		{TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.ScheduleAnyway},
	} {
		spread.MaxSkew, spread.LabelSelector = 1, spec.Selector
		spread.MatchLabelKeys = []string{appsv1.DefaultDeploymentUniqueLabelKey}
		spread.NodeTaintsPolicy = new(corev1.NodeInclusionPolicyHonor)
		pod.TopologySpreadConstraints = append(pod.TopologySpreadConstraints, spread)
	}
	kube.AvoidLostNodes(pod)
	if deployment.Name == kube.Router {
		return
	}
	spec.Strategy = appsv1.DeploymentStrategy{
		Type: appsv1.RollingUpdateDeploymentStrategyType,
		RollingUpdate: &appsv1.RollingUpdateDeployment{
			MaxUnavailable: new(intstr.FromInt32(0)), MaxSurge: new(intstr.FromString("100%")),
		},
	}
	container := &pod.Containers[0]
	container.Env = append(container.Env, corev1.EnvVar{
		Name: kube.PodIPVariable, ValueFrom: &corev1.EnvVarSource{
			FieldRef: &corev1.ObjectFieldSelector{FieldPath: "status.podIP"},
		},
	})
	// The main port answers through the leader, and a standby must stay ready while there is none.
	own := corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/metrics", Port: intstr.FromString("metrics")}}
	container.LivenessProbe.ProbeHandler = own
	container.ReadinessProbe.ProbeHandler = corev1.ProbeHandler{
		TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromString("metrics")},
	}
	if at := slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == dataVolume }); at >= 0 {
		pod.Volumes[at].VolumeSource = corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
	}
}

// asJob turns a component's pod into one that runs the program once, with these arguments.
func asJob(pod corev1.PodSpec, args ...string) corev1.PodSpec {
	pod = *pod.DeepCopy()
	container := &pod.Containers[0]
	container.Args, container.ReadinessProbe, container.LivenessProbe = args, nil, nil
	pod.RestartPolicy, pod.TopologySpreadConstraints = corev1.RestartPolicyNever, nil
	return pod
}
