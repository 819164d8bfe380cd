package watcher

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

type source interface {
	List(ctx context.Context, namespace string, options metav1.ListOptions) ([]*unstructured.Unstructured, string, error)
	Watch(ctx context.Context, namespace string, options metav1.ListOptions) (watch.Interface, error)
}

// follower turns watches into one unbroken series of changes. An informer would queue
// without bound behind a slow function; here the API server holds the backlog.
type follower struct {
	source              source
	namespace, selector string
	connected           func()
	deliver             func(change watch.EventType, object *unstructured.Unstructured)

	version string // Where to go on from, or "" to list first.
	known   map[types.UID]identity
}

// identity is what is remembered of an object. One from an earlier run has no version.
type identity struct{ name, version string }

// follow delivers the changes of one watch, from where the last one ended.
func (f *follower) follow(ctx context.Context) error {
	err := f.watch(ctx)
	if apierrors.IsResourceExpired(err) || apierrors.IsGone(err) ||
		apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge) {
		f.version = ""
		return nil
	}
	return err
}

func (f *follower) watch(ctx context.Context) error {
	if f.version == "" {
		if err := f.catchUp(ctx); err != nil {
			return err
		}
	}
	changes, err := f.source.Watch(ctx, f.namespace, metav1.ListOptions{
		LabelSelector: f.selector, ResourceVersion: f.version, AllowWatchBookmarks: true,
	})
	if err != nil {
		return err
	}
	defer changes.Stop()
	f.connected()
	for event := range changes.ResultChan() {
		if event.Type == watch.Error {
			return apierrors.FromObject(event.Object)
		}
		object := event.Object.(*unstructured.Unstructured)
		f.version = object.GetResourceVersion()
		if event.Type != watch.Bookmark {
			f.changed(event.Type, object)
		}
	}
	return nil
}

// catchUp delivers the difference between what was known and what there is now.
func (f *follower) catchUp(ctx context.Context) error {
	objects, version, err := f.source.List(ctx, f.namespace, metav1.ListOptions{LabelSelector: f.selector})
	if err != nil {
		return err
	}
	f.connected()
	present := map[types.UID]bool{}
	for _, object := range objects {
		present[object.GetUID()] = true
	}
	for uid, old := range f.known {
		if !present[uid] {
			gone := &unstructured.Unstructured{}
			gone.SetNamespace(f.namespace)
			gone.SetName(old.name)
			gone.SetUID(uid)
			f.changed(watch.Deleted, gone)
		}
	}
	for _, object := range objects {
		if old := f.known[object.GetUID()]; old.version == "" {
			f.changed(watch.Added, object)
		} else if old.version != object.GetResourceVersion() {
			f.changed(watch.Modified, object)
		}
	}
	f.version = version
	return nil
}

func (f *follower) changed(change watch.EventType, object *unstructured.Unstructured) {
	if change == watch.Deleted {
		delete(f.known, object.GetUID())
	} else {
		f.known[object.GetUID()] = identity{object.GetName(), object.GetResourceVersion()}
	}
	f.deliver(change, object)
}
