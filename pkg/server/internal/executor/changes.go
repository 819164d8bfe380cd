package executor

import (
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/storage/store"
)

func onlyStatusChanged(old, latest api.Object) bool {
	if old == nil || latest == nil || api.StatusOf(latest) == nil || api.KindOf(latest) == api.KindPackage {
		return false
	}
	same := func(annotation string) bool {
		return old.GetAnnotations()[annotation] == latest.GetAnnotations()[annotation]
	}
	return old.GetUID() == latest.GetUID() && old.GetGeneration() == latest.GetGeneration() &&
		same(api.UnreadableAnnotation) && same(api.ProtectedAnnotation) && same(api.PausedAnnotation)
}

// dependents lists an object, and the functions and routes that depend on it. A function is
// named by its target, such as "hello@3". Old is the object's earlier form, if that is known.
func dependents(cache *store.Cache, key api.Key, old api.Object) []api.Key {
	keys := []api.Key{key}
	for _, obj := range append(cache.AllReferrers(key), old, cache.Metadata(key)) {
		add := func(target string) {
			keys = append(keys, api.Key{Kind: api.KindFunction, Namespace: obj.GetNamespace(), Name: target})
		}
		switch obj := obj.(type) {
		case nil:
			continue
		case *api.Function, *api.HTTPTrigger:
			keys = append(keys, api.KeyOf(obj))
		case *api.FunctionRevision:
			add(obj.Target().String())
			add(obj.Spec.FunctionName)
		}
		if reference := api.FunctionReferenceOf(obj); reference != nil {
			for _, target := range reference.Targets() {
				if target.Revision != 0 {
					add(target.String())
				}
			}
		}
	}
	return keys
}

func nameOf(key api.Key) driver.Key { return driver.Key{Namespace: key.Namespace, Name: key.Name} }

func keyOf(kind api.Kind, name driver.Key) api.Key {
	return api.Key{Kind: kind, Namespace: name.Namespace, Name: name.Name}
}
