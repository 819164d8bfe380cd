package pod

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"fission.local/fission/internal/kube"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/driver/pod/podspec"
)

// objectMeta is the metadata from which ownerOf finds the owner again.
func objectMeta(owner api.Key, inputs string) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{
		Namespace: owner.Namespace, Name: objectName(owner),
		Labels:      map[string]string{kube.ManagedLabel: "true"},
		Annotations: map[string]string{inputsAnnotation: inputs},
	}
	if owner.Kind == api.KindEnvironment {
		meta.Labels[podspec.EnvironmentLabel], meta.Labels[executorTypeLabel] = owner.Name, string(api.PoolManager)
	} else {
		meta.Labels[functionLabel], meta.Annotations[targetAnnotation] = functionName(keyOf(owner)), owner.Name
	}
	return meta
}

// functionName leaves out the revision.
func functionName(function driver.Key) string {
	target, _ := api.ParseTarget(function.Name) // The executor has parsed it before.
	return target.Function
}

// progressDeadlineSeconds bounds minReadySeconds, and so how long a rollout can keep old replicas.
const progressDeadlineSeconds = 3600

// desiredDeployment rolls out all new pods at once. With keepOld, the old stay until those are ready.
func desiredDeployment(owner api.Key, template corev1.PodTemplateSpec, count int, keepOld bool) *appsv1.Deployment {
	meta := objectMeta(owner, template.Annotations[inputsAnnotation])
	selector := map[string]string{deploymentLabel: meta.Name}
	template = *template.DeepCopy()
	maps.Copy(template.Labels, selector)
	all, unavailable := intstr.FromString("100%"), intstr.FromInt32(0)
	if !keepOld {
		unavailable = all
	}
	return &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
		Replicas: new(int32(count)), Selector: &metav1.LabelSelector{MatchLabels: selector}, Template: template,
		Strategy: appsv1.DeploymentStrategy{
			Type:          appsv1.RollingUpdateDeploymentStrategyType,
			RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: &all, MaxUnavailable: &unavailable},
		},
		RevisionHistoryLimit: new(int32(1)), ProgressDeadlineSeconds: new(int32(progressDeadlineSeconds)),
	}}
}

// desiredService is for other programs in the cluster. Routers dial the pods themselves.
func desiredService(load *driver.Load) *corev1.Service {
	owner := replicaOwner(load.Key)
	spec := corev1.ServiceSpec{
		Selector: map[string]string{deploymentLabel: objectName(owner)},
		Ports:    []corev1.ServicePort{{Name: "http", Port: 80, TargetPort: intstr.FromInt32(servingPort(load))}},
	}
	return &corev1.Service{ObjectMeta: objectMeta(owner, digest(spec, takesLoadCalls(load))), Spec: spec}
}

// takesLoadCalls reports whether the port that serves a function would also take other code, as a foreign image's does.
func takesLoadCalls(load *driver.Load) bool {
	return load.Environment != nil && load.Environment.Spec.Runtime.Builtin == ""
}

// desiredServicePolicy admits the pods of a function's own namespace to its Service, and goes when that does.
func desiredServicePolicy(load *driver.Load, service *corev1.Service) *networkingv1.NetworkPolicy {
	policy := &networkingv1.NetworkPolicy{ObjectMeta: objectMeta(replicaOwner(load.Key), "")}
	policy.OwnerReferences = []metav1.OwnerReference{
		{APIVersion: "v1", Kind: "Service", Name: service.Name, UID: service.UID},
	}
	policy.Spec.PodSelector.MatchLabels = service.Spec.Selector
	if !takesLoadCalls(load) {
		policy.Spec.Ingress = []networkingv1.NetworkPolicyIngressRule{{
			From:  []networkingv1.NetworkPolicyPeer{{PodSelector: &metav1.LabelSelector{}}},
			Ports: []networkingv1.NetworkPolicyPort{{Port: &service.Spec.Ports[0].TargetPort}},
		}}
	}
	return policy
}

func desiredAutoscaler(load *driver.Load) *autoscalingv2.HorizontalPodAutoscaler {
	owner, strategy := replicaOwner(load.Key), &load.Function.Spec.InvokeStrategy.ExecutionStrategy
	spec := autoscalingv2.HorizontalPodAutoscalerSpec{
		ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{
			APIVersion: "apps/v1", Kind: "Deployment", Name: objectName(owner),
		},
		// The executor takes the function to zero and back, which pauses the autoscaler.
		MinReplicas: new(int32(max(strategy.MinScale, 1))), MaxReplicas: int32(strategy.MaxScale),
		Metrics: slices.Clone(strategy.Metrics), Behavior: strategy.Behavior,
	}
	if strategy.TargetCPUPercent > 0 && !slices.ContainsFunc(spec.Metrics, isCPUTarget) {
		spec.Metrics = append(spec.Metrics, autoscalingv2.MetricSpec{
			Type: autoscalingv2.ResourceMetricSourceType,
			Resource: &autoscalingv2.ResourceMetricSource{Name: corev1.ResourceCPU, Target: autoscalingv2.MetricTarget{
				Type: autoscalingv2.UtilizationMetricType, AverageUtilization: new(int32(strategy.TargetCPUPercent)),
			}},
		})
	}
	return &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: objectMeta(owner, digest(spec)), Spec: spec}
}

func isCPUTarget(metric autoscalingv2.MetricSpec) bool {
	resource := metric.Resource
	return resource != nil && resource.Name == corev1.ResourceCPU && resource.Target.AverageUtilization != nil
}
