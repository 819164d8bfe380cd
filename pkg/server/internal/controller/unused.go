package controller

import (
	"slices"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/store"
)

// madeFor is the function that a route, a package or a Secret was made along with. Its name is "" if there is none.
func madeFor(obj api.Object) api.Key {
	return api.Key{
		Kind: api.KindFunction, Namespace: obj.GetNamespace(), Name: obj.GetAnnotations()[api.OwnerAnnotation],
	}
}

// removeUnused adds the deletion of what was made for a function and has no use after the change.
// Clients leave this to the controller, since only its lock keeps another command from starting to use it.
func (ch *change) removeUnused() {
	remove := func(obj api.Object) {
		if ch.byKey[api.KeyOf(obj)] == nil {
			ch.add(api.Delete, obj).old = obj
		}
	}
	for _, w := range ch.writes {
		fn, ok := w.old.(*api.Function)
		if !ok {
			continue
		}
		for _, route := range store.Referrers[*api.HTTPTrigger](ch.cache, w.key) {
			servesOthers := slices.ContainsFunc(route.Spec.FunctionReference.Targets(), func(t api.WeightedTarget) bool {
				return t.Function != fn.Name
			})
			if w.Action == api.Delete && madeFor(route) == w.key && !servesOthers {
				remove(route)
			}
		}
		for _, key := range store.References(fn) {
			secret := ch.cache.Lookup(key)
			own := key.Kind == api.KindSecret && secret != nil && madeFor(secret) == w.key
			if w.Action == api.Delete && own && len(ch.usersOfSecret(key)) == 0 {
				remove(secret)
			}
		}
		reference := fn.Spec.Package.PackageRef
		pkg := store.Get[*api.Package](ch.cache, reference.Namespace, reference.Name)
		if pkg != nil && madeFor(pkg).Name != "" && len(ch.usersAfter(api.KeyOf(pkg))) == 0 {
			remove(pkg)
		}
	}
}
