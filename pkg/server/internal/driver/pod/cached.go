package pod

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"fission.local/fission/internal/kube"
	"fission.local/fission/pkg/server/api"
)

// cached is a kind of object, with a cache of those that are ours.
type cached[T kube.Object] struct {
	kube.Resource[T]
	informer cache.SharedIndexInformer
}

func newCached[T kube.Object](resource kube.Resource[T]) cached[T] {
	return cached[T]{resource, resource.Informer("", kube.ManagedLabel+"=true")}
}

// watch fills the cache until ctx ends, and calls changed for each object and each change.
// What it returns says whether that has been done for all that existed at first.
func (c cached[T]) watch(ctx context.Context, changed func(obj T, deleted bool)) cache.InformerSynced {
	// This fails only for an informer that has stopped.
	handler, _ := c.informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { changed(obj.(T), false) },
		UpdateFunc: func(_, obj any) { changed(obj.(T), false) },
		DeleteFunc: func(obj any) {
			if missed, ok := obj.(cache.DeletedFinalStateUnknown); ok {
				obj = missed.Obj
			}
			changed(obj.(T), true)
		},
	})
	go c.informer.RunWithContext(ctx)
	return handler.HasSynced
}

func (c cached[T]) all() (objects []T) {
	for _, obj := range c.informer.GetStore().List() {
		objects = append(objects, obj.(T))
	}
	return objects
}

// of returns an owner's object.
func (c cached[T]) of(owner api.Key) (obj T, exists bool) {
	item, _, _ := c.informer.GetStore().GetByKey(owner.Namespace + "/" + objectName(owner)) // Memory cannot fail.
	obj, exists = item.(T)
	return obj, exists
}

// keep writes an owner's object, unless it exists and was made from the same inputs.
func (c cached[T]) keep(ctx context.Context, owner api.Key, desired T) error {
	if existing, ok := c.of(owner); ok && sameInputs(existing, desired) {
		return nil
	}
	_, err := c.Apply(ctx, desired)
	return err
}

func (c cached[T]) drop(ctx context.Context, owner api.Key) error {
	if _, exists := c.of(owner); !exists {
		return nil // If the cache is only behind, the object's arrival queues its owner again.
	}
	return ignoreNotFound(c.Delete(ctx, owner.Namespace, objectName(owner), metav1.DeleteOptions{}))
}

func sameInputs(a, b metav1.Object) bool {
	return a.GetAnnotations()[inputsAnnotation] == b.GetAnnotations()[inputsAnnotation]
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
