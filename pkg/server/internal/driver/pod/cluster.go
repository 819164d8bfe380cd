package pod

import (
	"context"
	"reflect"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"

	"fission.local/fission/internal/kube"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/driver/pod/podspec"
)

// cluster reads and writes Kubernetes objects. It needs no lock.
type cluster struct {
	client   *kube.Client
	image    podspec.Image
	traits   podspec.Cluster
	isolated bool
	// executorID tells this run of the executor from others.
	executorID string

	pods, controlPods cached[*corev1.Pod]
	deployments       cached[*appsv1.Deployment]
	services          cached[*corev1.Service]
	autoscalers       cached[*autoscalingv2.HorizontalPodAutoscaler]
}

func newCluster(client *kube.Client, image podspec.Image) *cluster {
	autoscalers := autoscalingv2.SchemeGroupVersion.WithResource("horizontalpodautoscalers")
	return &cluster{
		client: client, image: image, executorID: rand.String(10),
		pods:        newCached(client.Pods()),
		controlPods: cached[*corev1.Pod]{client.Pods(), client.Pods().Informer(kube.Namespace, kube.ComponentLabel)},
		deployments: newCached(client.Deployments()),
		services:    newCached(client.Services()),
		autoscalers: newCached(kube.For[*autoscalingv2.HorizontalPodAutoscaler](client, autoscalers)),
	}
}

// patch is one level of a merge patch.
type patch = map[string]any

func (c *cluster) patchPod(ctx context.Context, pod *corev1.Pod, metadata patch) error {
	_, err := c.pods.Patch(ctx, pod.Namespace, pod.Name, types.MergePatchType, patch{"metadata": metadata})
	return err
}

// deployment returns an owner's Deployment, or nil.
func (c *cluster) deployment(owner api.Key) *appsv1.Deployment {
	existing, _ := c.deployments.of(owner)
	return existing
}

// isCurrent reports whether keepDeployment has nothing to write.
func (c *cluster) isCurrent(owner api.Key, desired *appsv1.Deployment) bool {
	existing := c.deployment(owner)
	return hasTemplate(existing, &desired.Spec.Template) && existing.Annotations[executorAnnotation] == c.executorID &&
		reflect.DeepEqual(rolloutSettings(existing), rolloutSettings(desired))
}

// rolloutSettings are the fields of a Deployment that change without replacing its pods.
func rolloutSettings(deployment *appsv1.Deployment) patch {
	spec := &deployment.Spec
	return patch{
		"replicas": spec.Replicas, "strategy": spec.Strategy,
		"minReadySeconds": spec.MinReadySeconds, "progressDeadlineSeconds": spec.ProgressDeadlineSeconds,
	}
}

// hasTemplate looks at the template and not at the Deployment, since `kubectl rollout undo` can put back an old one.
func hasTemplate(deployment *appsv1.Deployment, template *corev1.PodTemplateSpec) bool {
	return deployment != nil && sameInputs(&deployment.Spec.Template, template) && !needsRefitting(deployment)
}

// keepDeployment leaves a template alone while its inputs stay the same.
func (c *cluster) keepDeployment(ctx context.Context, owner api.Key, desired *appsv1.Deployment) error {
	if c.isCurrent(owner, desired) {
		return nil
	}
	if err := c.image.Share(ctx, c.client, owner.Namespace); err != nil {
		return err
	}
	if hasTemplate(c.deployment(owner), &desired.Spec.Template) {
		_, err := c.deployments.Patch(ctx, desired.Namespace, desired.Name, types.MergePatchType, patch{
			"metadata": patch{"annotations": patch{executorAnnotation: c.executorID}},
			"spec":     rolloutSettings(desired),
		})
		return err
	}
	desired.Annotations[executorAnnotation] = c.executorID
	if err := c.fit(ctx, owner.Namespace, &desired.Spec.Template); err != nil {
		return err
	}
	_, err := c.deployments.Apply(ctx, desired)
	return err
}

// keepService also opens the function's pods to the callers of its Service, if they are closed.
func (c *cluster) keepService(ctx context.Context, owner api.Key, load *driver.Load) error {
	if load.Function.Protected() { // A Service would lead past the routes' checks. Its policy goes with it.
		return c.services.drop(ctx, owner)
	}
	desired := desiredService(load)
	if existing, ok := c.services.of(owner); ok && sameInputs(existing, desired) {
		return nil
	}
	if c.isolated { // The Service's inputs go on last, so that a failure in between is tried again.
		unfinished := desired.DeepCopy()
		unfinished.Annotations[inputsAnnotation] = ""
		service, err := c.services.Apply(ctx, unfinished)
		if err != nil {
			return err
		}
		policies := networkingv1.SchemeGroupVersion.WithResource("networkpolicies")
		_, err = kube.For[*networkingv1.NetworkPolicy](c.client, policies).Apply(ctx, desiredServicePolicy(load, service))
		if err != nil {
			return err
		}
	}
	_, err := c.services.Apply(ctx, desired)
	return err
}

// ownedByNamespace is the ownerReferences of a pod that no ReplicaSet has. `kubectl drain` refuses a pod
// with no controller, and its namespace is the one object that is sure to outlive it.
func (c *cluster) ownedByNamespace(ctx context.Context, name string) ([]metav1.OwnerReference, error) {
	namespace, err := kube.Core[*corev1.Namespace](c.client, "namespaces").Get(ctx, "", name)
	if err != nil {
		return nil, err
	}
	owner := metav1.OwnerReference{APIVersion: "v1", Kind: "Namespace", Name: name, UID: namespace.UID}
	owner.Controller = new(true)
	return []metav1.OwnerReference{owner}, nil
}

// latestWarning prefers an event about a volume that cannot be mounted. It is nil if there is no warning.
func (c *cluster) latestWarning(ctx context.Context, pod *corev1.Pod) (latest *corev1.Event, _ error) {
	events, _, err := kube.Core[*corev1.Event](c.client, "events").List(ctx, pod.Namespace, metav1.ListOptions{
		FieldSelector: "type=Warning,reason!=FailedScheduling,involvedObject.uid=" + string(pod.UID),
	})
	for _, event := range events {
		if latest == nil || podspec.Unmountable(event) != nil ||
			podspec.Unmountable(latest) == nil && event.LastTimestamp.After(latest.LastTimestamp.Time) {
			latest = event
		}
	}
	return latest, err
}

// podsRefused says why the API server refuses the pods that a Deployment makes from a template, if it does.
func podsRefused(deployment *appsv1.Deployment, template *corev1.PodTemplateSpec) *podspec.Trouble {
	if !hasTemplate(deployment, template) || deployment.Status.ObservedGeneration < deployment.Generation ||
		deployment.Status.UpdatedReplicas >= *deployment.Spec.Replicas {
		return nil
	}
	if failure := replicaFailure(deployment); failure.Message != "" {
		return podspec.Refusal(failure.Message, failure.LastTransitionTime.Time)
	}
	return nil
}

// replicaFailure is zero unless the API server refuses a Deployment's pods.
func replicaFailure(deployment *appsv1.Deployment) appsv1.DeploymentCondition {
	return find(deployment.Status.Conditions, func(condition appsv1.DeploymentCondition) bool {
		return condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue
	})
}

// writeRefused is the trouble that the error of a write stands for, given the trouble of the last attempt.
// It is nil unless the API server has looked at the object and turned it down.
func writeRefused(err error, earlier *podspec.Trouble) *podspec.Trouble {
	if !apierrors.IsInvalid(err) && !apierrors.IsForbidden(err) && !apierrors.IsBadRequest(err) {
		return nil
	}
	if earlier != nil && !earlier.Since.IsZero() {
		return podspec.Refusal(err.Error(), earlier.Since)
	}
	return podspec.Refusal(err.Error(), time.Now())
}
