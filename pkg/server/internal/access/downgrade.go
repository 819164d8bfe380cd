package access

import (
	"cmp"
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/store"
)

// MarkForOldReleases keeps api.ProtectedMarker on stored objects until ctx ends, so that after a downgrade nothing
// that is protected is served. The API marks the routes that it writes; this marks those that kubectl wrote. Where
// /fission-function/ is public it marks their functions too, which an old release would serve by name.
func MarkForOldReleases(ctx context.Context, s store.Store, cache *store.Cache, functionsToo bool) {
	queue := store.NewQueue()
	cache.OnChange(ctx, api.KindHTTPTrigger, func(old, latest api.Object) {
		for _, obj := range []api.Object{old, latest} {
			if route, ok := obj.(*api.HTTPTrigger); ok && route.Protected() {
				queue.Add(store.KeyOf(route))
				for _, key := range store.References(route) {
					if functionsToo && key.Kind == api.KindFunction {
						queue.Add(key)
					}
				}
			}
		}
	})
	needsMarker := func(key store.Key) bool {
		return slices.ContainsFunc(store.Referrers[*api.HTTPTrigger](cache, key), (*api.HTTPTrigger).Protected)
	}
	cache.OnChange(ctx, api.KindFunction, func(old, latest api.Object) {
		if key := store.KeyOf(cmp.Or(latest, old)); functionsToo && needsMarker(key) {
			queue.Add(key)
		}
	})
	queue.Run(ctx, 1, func(ctx context.Context, key store.Key) error {
		// The cache holds objects after api.Default, which hides whether the marker is stored.
		stored, err := s.Get(ctx, key.Kind, key.Namespace, key.Name)
		if err == nil {
			route, isRoute := stored.(*api.HTTPTrigger)
			if setMarker(stored, isRoute && route.Protected() || !isRoute && needsMarker(key)) {
				_, err = s.Update(ctx, stored)
			}
		}
		if apierrors.IsNotFound(err) || apierrors.IsConflict(err) { // The other write queues the object again.
			return nil
		}
		return err
	})
}

func setMarker(obj api.Object, wanted bool) (changed bool) {
	annotations := obj.GetAnnotations()
	switch value := annotations[api.UnreadableAnnotation]; {
	case wanted && value == "":
		if annotations == nil {
			annotations = map[string]string{}
		}
		annotations[api.UnreadableAnnotation] = api.ProtectedMarker
	case !wanted && value == api.ProtectedMarker:
		delete(annotations, api.UnreadableAnnotation)
	default:
		return false
	}
	obj.SetAnnotations(annotations)
	return true
}
