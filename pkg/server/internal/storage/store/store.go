// Package store is the seam between the components and wherever objects are kept:
// bbolt in an embedded cluster, and custom resources on Kubernetes.
package store

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/util/retry"

	"fission.local/fission/pkg/server/api"
)

// Store keeps objects of every api.Kind. Its errors are those of the Kubernetes API
// (IsNotFound, IsAlreadyExists, IsConflict, IsResourceExpired). It does not validate,
// and never changes or keeps an object that it is given.
//
// Status is written apart from the rest, except that of a Package, which Create and
// Update write too. A write that changes nothing keeps the resourceVersion and makes no event.
type Store interface {
	// Create assigns the UID, resourceVersion, generation and creation time. Any
	// namespace will do: it is created when needed.
	Create(ctx context.Context, obj api.Object) (api.Object, error)
	Get(ctx context.Context, kind api.Kind, namespace, name string) (api.Object, error)
	// List returns a namespace's objects, or all if it is "", sorted by namespace and
	// name, and the resourceVersion to watch from.
	List(ctx context.Context, kind api.Kind, namespace string) ([]api.Object, string, error)
	// Update needs the stored resourceVersion, and raises the generation if the spec changed.
	Update(ctx context.Context, obj api.Object) (api.Object, error)
	// UpdateStatus needs the stored resourceVersion. It is for the fission.io kinds.
	UpdateStatus(ctx context.Context, obj api.Object) (api.Object, error)
	Delete(ctx context.Context, kind api.Kind, namespace, name string) error
	// Watch sends the changes after a resourceVersion, as api.Objects, until ctx ends.
	// It may end early, or with a watch.Error event.
	Watch(ctx context.Context, kind api.Kind, namespace, resourceVersion string) (watch.Interface, error)
}

// Read gets one object from the store itself, never from a cache, with its defaults.
func Read[T api.Object](ctx context.Context, s Store, namespace, name string) (T, error) {
	var none T
	obj, err := s.Get(ctx, api.KindOf(none), namespace, name)
	if err != nil {
		return none, err
	}
	api.Default(obj)
	return obj.(T), nil
}

// ChangeStatus applies change to the latest form of obj, and writes its status if change
// returns true. It does nothing if obj has been deleted or replaced by another of its name.
func ChangeStatus[T api.Object](ctx context.Context, s Store, obj T, change func(latest T) bool) error {
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		latest, err := s.Get(ctx, api.KindOf(obj), obj.GetNamespace(), obj.GetName())
		if err != nil || latest.GetUID() != obj.GetUID() {
			return err
		}
		api.Default(latest)
		if change(latest.(T)) {
			_, err = s.UpdateStatus(ctx, latest)
		}
		return err
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// Condition builds a condition that holds or does not.
func Condition(conditionType string, holds bool, reason, message string) metav1.Condition {
	status := metav1.ConditionFalse
	if holds {
		status = metav1.ConditionTrue
	}
	// The schema of a condition bounds its message.
	const maxMessage = 8 << 10
	if len(message) > maxMessage {
		message = string([]rune(message[:maxMessage]))
	}
	return metav1.Condition{Type: conditionType, Status: status, Reason: reason, Message: message}
}

// HasCondition reports whether obj carries the condition, observed at its present generation.
func HasCondition(obj api.Object, condition metav1.Condition) bool {
	has := meta.FindStatusCondition(api.StatusOf(obj).Conditions, condition.Type)
	// A package's generation rises with each write of its status, so observedGeneration never equals it.
	current := has != nil && (has.ObservedGeneration == obj.GetGeneration() || api.KindOf(obj) == api.KindPackage)
	return current && has.Status == condition.Status && has.Reason == condition.Reason && has.Message == condition.Message
}

// SetCondition records a condition as observed on obj. It costs nothing if obj has it already.
func SetCondition(ctx context.Context, s Store, obj api.Object, condition metav1.Condition) error {
	if HasCondition(obj, condition) {
		return nil
	}
	condition.ObservedGeneration = obj.GetGeneration()
	return ChangeStatus(ctx, s, obj, func(latest api.Object) bool {
		return meta.SetStatusCondition(&api.StatusOf(latest).Conditions, condition)
	})
}
