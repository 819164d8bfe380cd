package pod

import (
	"context"
	"reflect"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"fission.local/fission/internal/kube"
	"fission.local/fission/pkg/server/internal/driver/pod/podspec"
	"fission.local/fission/pkg/server/internal/store"
)

// mirror is a kind of object, with a copy in memory of those that are ours.
type mirror[T kube.Object] struct {
	kube.Resource[T]
	informer cache.SharedIndexInformer
}

func newMirror[T kube.Object](resource kube.Resource[T]) mirror[T] {
	return mirror[T]{resource, resource.Informer("", kube.ManagedLabel+"=true")}
}

// watch keeps the copy until ctx ends, and calls changed for each object and each change.
// What it returns says whether that has been done for all that existed at first.
func (m mirror[T]) watch(ctx context.Context, changed func(obj T, deleted bool)) cache.InformerSynced {
	// This fails only for an informer that has stopped.
	handler, _ := m.informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { changed(obj.(T), false) },
		UpdateFunc: func(_, obj any) { changed(obj.(T), false) },
		DeleteFunc: func(obj any) {
			if missed, ok := obj.(cache.DeletedFinalStateUnknown); ok {
				obj = missed.Obj
			}
			changed(obj.(T), true)
		},
	})
	go m.informer.RunWithContext(ctx)
	return handler.HasSynced
}

func (m mirror[T]) all() (objects []T) {
	for _, obj := range m.informer.GetStore().List() {
		objects = append(objects, obj.(T))
	}
	return objects
}

// of returns an owner's object.
func (m mirror[T]) of(owner store.Key) (obj T, exists bool) {
	item, _, _ := m.informer.GetStore().GetByKey(owner.Namespace + "/" + objectName(owner)) // A store in memory cannot fail.
	obj, exists = item.(T)
	return obj, exists
}

// current reports whether an owner's object exists, and was made from the same inputs as desired.
func (m mirror[T]) current(owner store.Key, desired T) bool {
	existing, ok := m.of(owner)
	return ok && existing.GetAnnotations()[inputsAnnotation] == desired.GetAnnotations()[inputsAnnotation]
}

func (m mirror[T]) keep(ctx context.Context, owner store.Key, desired T) error {
	if m.current(owner, desired) {
		return nil
	}
	_, err := m.Apply(ctx, desired)
	return err
}

func (m mirror[T]) drop(ctx context.Context, owner store.Key) error {
	if _, exists := m.of(owner); !exists {
		return nil // If the copy is only behind, the object's arrival brings its owner back here.
	}
	return unlessGone(m.Delete(ctx, owner.Namespace, objectName(owner), metav1.DeleteOptions{}))
}

func unlessGone(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// object is a level of a merge patch.
type object = map[string]any

// deploymentIsKept reports whether keepDeployment has nothing to write.
func (d *Driver) deploymentIsKept(owner store.Key, desired *appsv1.Deployment) bool {
	existing, ok := d.deployments.of(owner)
	return ok && sameTemplate(existing, desired) && *existing.Spec.Replicas == *desired.Spec.Replicas &&
		reflect.DeepEqual(existing.Spec.Strategy, desired.Spec.Strategy) && existing.Annotations[executorAnnotation] == d.id
}

// sameTemplate looks at the template itself, which `kubectl rollout undo` can put back.
func sameTemplate(a, b *appsv1.Deployment) bool {
	return a.Spec.Template.Annotations[inputsAnnotation] == b.Spec.Template.Annotations[inputsAnnotation]
}

// keepDeployment leaves a template alone while its inputs stay the same.
func (d *Driver) keepDeployment(ctx context.Context, owner store.Key, desired *appsv1.Deployment) error {
	if d.deploymentIsKept(owner, desired) {
		return nil
	}
	if err := d.config.Image.Share(ctx, d.config.Client, owner.Namespace); err != nil {
		return err
	}
	if existing, ok := d.deployments.of(owner); ok && sameTemplate(existing, desired) {
		_, err := d.deployments.Patch(ctx, desired.Namespace, desired.Name, types.MergePatchType, object{
			"metadata": object{"annotations": object{executorAnnotation: d.id}},
			"spec":     object{"replicas": desired.Spec.Replicas, "strategy": desired.Spec.Strategy},
		})
		return err
	}
	desired.Annotations[executorAnnotation] = d.id
	_, err := d.deployments.Apply(ctx, desired)
	return err
}

// replicaFailure says why a Deployment's pods are being refused, if they are.
func (d *Driver) replicaFailure(owner store.Key, template *corev1.PodTemplateSpec) *podspec.Trouble {
	deployment, ok := d.deployments.of(owner)
	if !ok || deployment.Status.ObservedGeneration < deployment.Generation || deployment.Status.UpdatedReplicas >= *deployment.Spec.Replicas ||
		deployment.Spec.Template.Annotations[inputsAnnotation] != template.Annotations[inputsAnnotation] {
		return nil
	}
	for _, condition := range deployment.Status.Conditions {
		if condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue {
			return podspec.Refusal(condition.Message, condition.LastTransitionTime.Time)
		}
	}
	return nil
}

// refusal is the trouble that the error of a write stands for, given what the last attempt met.
// It is nil unless the API server has looked at the object and turned it down.
func refusal(err error, earlier *podspec.Trouble) *podspec.Trouble {
	if !apierrors.IsInvalid(err) && !apierrors.IsForbidden(err) && !apierrors.IsBadRequest(err) {
		return nil
	}
	if earlier != nil && !earlier.Since.IsZero() {
		return podspec.Refusal(err.Error(), earlier.Since)
	}
	return podspec.Refusal(err.Error(), time.Now())
}
