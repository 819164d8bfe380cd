package executor

import (
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/store"
)

func onlyStatusChanged(old, latest api.Object) bool {
	if old == nil || latest == nil || api.StatusOf(latest) == nil || api.KindOf(latest) == api.KindPackage {
		return false
	}
	return old.GetUID() == latest.GetUID() && old.GetGeneration() == latest.GetGeneration()
}

// objectChanged looks again at all that depends on an object, and returns the functions
// among that. Old is the object's earlier form, if that is known.
func (e *Executor) objectChanged(key store.Key, old api.Object) (affected []*function) {
	cache := e.config.Cache
	if key.Kind == api.KindEnvironment {
		e.fillPool(driver.Key{Namespace: key.Namespace, Name: key.Name})
	}
	if key.Kind == api.KindHTTPTrigger {
		e.dirtyRoutes[key] = struct{}{}
	}
	invalidate := func(namespace, name string) {
		affected = append(affected, e.invalidate(driver.Key{Namespace: namespace, Name: name}))
	}
	if key.Kind == api.KindFunction {
		invalidate(key.Namespace, key.Name)
	}
	for _, obj := range append(cache.AllReferrers(key), old, cache.Lookup(key)) {
		switch obj := obj.(type) {
		case nil:
			continue
		case *api.Function:
			invalidate(obj.Namespace, obj.Name)
		case *api.FunctionRevision:
			invalidate(obj.Namespace, obj.Target().String())
			invalidate(obj.Namespace, obj.Spec.FunctionName)
		case *api.HTTPTrigger:
			e.dirtyRoutes[store.KeyOf(obj)] = struct{}{}
		}
		if reference := api.FunctionReferenceOf(obj); reference != nil {
			for _, target := range reference.Targets() {
				if target.Revision != 0 {
					invalidate(obj.GetNamespace(), target.String())
				}
			}
		}
	}
	return affected
}

// invalidate has a function resolved again in this pass.
func (e *Executor) invalidate(key driver.Key) *function {
	f := e.function(key)
	f.outdated = true
	e.touch(f)
	return f
}

func (e *Executor) function(key driver.Key) *function {
	f := e.functions[key]
	if f == nil {
		f = &function{key: key, outdated: true}
		e.functions[key] = f
	}
	return f
}
