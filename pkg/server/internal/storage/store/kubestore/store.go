// Package kubestore keeps objects in Kubernetes: as custom resources, Secrets and ConfigMaps.
package kubestore

import (
	"cmp"
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"fission.local/fission/internal/kube"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/store"
)

// Store implements store.Store.
type Store struct {
	client       *kube.Client
	metadataOnly bool
}

// New returns the store of the cluster that client talks to.
func New(client *kube.Client) *Store { return &Store{client: client} }

// MetadataOnly implements store.Shared.
func (s *Store) MetadataOnly() store.Store { return &Store{s.client, true} }

func (s *Store) resource(kind api.Kind) kube.Resource[api.Object] {
	if s.metadataOnly && shared(kind) {
		return kube.Decoding(s.client, kind.Resource(), func(text []byte) (api.Object, error) {
			obj := decode(kind, text)
			obj.SetAnnotations(nil) // kubectl keeps a copy of the values there.
			return obj, nil
		}).MetadataOnly()
	}
	return kube.Decoding(s.client, kind.Resource(), func(text []byte) (api.Object, error) {
		return decode(kind, text), nil
	})
}

// Create implements store.Store.
func (s *Store) Create(ctx context.Context, obj api.Object) (api.Object, error) {
	if err := refuseHidden(obj); err != nil {
		return nil, err
	}
	obj = obj.DeepCopyObject().(api.Object)
	obj.SetResourceVersion("")
	resource := s.resource(api.KindOf(obj))
	created, err := resource.Create(ctx, obj)
	if !apierrors.IsNotFound(err) {
		return created, err
	}
	if err := s.client.EnsureNamespace(ctx, obj.GetNamespace()); err != nil {
		return nil, err
	}
	return resource.Create(ctx, obj)
}

// Get implements store.Store.
func (s *Store) Get(ctx context.Context, kind api.Kind, namespace, name string) (api.Object, error) {
	if namespace == "" || name == "" {
		return nil, notFound(kind, name)
	}
	obj, err := s.resource(kind).Get(ctx, namespace, name)
	if err == nil && hidden(obj) {
		return nil, notFound(kind, name)
	}
	return obj, err
}

func notFound(kind api.Kind, name string) error {
	return apierrors.NewNotFound(kind.Resource().GroupResource(), name)
}

// List implements store.Store.
func (s *Store) List(ctx context.Context, kind api.Kind, namespace string) ([]api.Object, string, error) {
	objects, version, err := s.resource(kind).List(ctx, namespace, visible(kind))
	slices.SortFunc(objects, func(a, b api.Object) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
	return objects, version, err
}

// Update implements store.Store.
func (s *Store) Update(ctx context.Context, obj api.Object) (api.Object, error) {
	kind := api.KindOf(obj)
	if err := cmp.Or(refuseHidden(obj), s.reachable(ctx, kind, obj.GetNamespace(), obj.GetName()),
		s.versioned(ctx, obj)); err != nil {
		return nil, err
	}
	return s.resource(kind).Update(ctx, obj)
}

// UpdateStatus implements store.Store.
func (s *Store) UpdateStatus(ctx context.Context, obj api.Object) (api.Object, error) {
	if err := s.versioned(ctx, obj); err != nil {
		return nil, err
	}
	resource := s.resource(api.KindOf(obj))
	pkg, ok := obj.(*api.Package)
	if !ok {
		return resource.Update(ctx, obj, "status")
	}
	// A package's status is no subresource, so an update would write its spec too.
	return resource.Patch(ctx, pkg.Namespace, pkg.Name, types.JSONPatchType, []map[string]any{
		{"op": "replace", "path": "/metadata/resourceVersion", "value": pkg.ResourceVersion},
		{"op": "add", "path": "/status", "value": pkg.Status},
	})
}

// versioned refuses a write without a resourceVersion, which Kubernetes may take as unconditional.
func (s *Store) versioned(ctx context.Context, obj api.Object) error {
	if obj.GetResourceVersion() != "" {
		return nil
	}
	kind := api.KindOf(obj)
	_, err := s.Get(ctx, kind, obj.GetNamespace(), obj.GetName())
	return cmp.Or[error](err, apierrors.NewConflict(kind.Resource().GroupResource(), obj.GetName(),
		errors.New("an update needs the stored resourceVersion")))
}

// Delete implements store.Store.
func (s *Store) Delete(ctx context.Context, kind api.Kind, namespace, name string) error {
	if err := s.reachable(ctx, kind, namespace, name); err != nil {
		return err
	}
	return s.resource(kind).Delete(ctx, namespace, name, metav1.DeleteOptions{})
}

// reachable keeps writes away from the Secrets and ConfigMaps that reads do not show.
func (s *Store) reachable(ctx context.Context, kind api.Kind, namespace, name string) error {
	if !shared(kind) {
		return nil
	}
	_, err := s.Get(ctx, kind, namespace, name)
	return err
}

// Watch implements store.Store.
func (s *Store) Watch(ctx context.Context, kind api.Kind, namespace, resourceVersion string) (watch.Interface, error) {
	options := visible(kind)
	options.ResourceVersion = resourceVersion
	return s.resource(kind).Watch(ctx, namespace, options)
}
