package executor

import (
	"cmp"
	"reflect"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/store"
	"fission.local/fission/pkg/server/internal/table"
)

// publishRoute runs at most once in a pass for each route, so an update holds it in one form.
func (e *Executor) publishRoute(key store.Key) {
	var entry *table.Route
	name := table.Key{Namespace: key.Namespace, Name: key.Name}
	if route := store.Get[*api.HTTPTrigger](e.config.Cache, key.Namespace, key.Name); route != nil {
		why := e.routeObstacle(route)
		if why == nil {
			spec := &route.Spec
			why, entry = &note{reason: "Serving"}, &table.Route{
				Key: name, Host: spec.Host, Path: spec.Path(), Prefix: spec.Prefix != "",
				KeepPrefix: spec.KeepPrefix, Methods: spec.AllMethods(), Targets: spec.FunctionReference.Targets(), CORS: spec.CORS,
			}
		}
		e.conditions.set(key, store.Condition(api.ConditionReady, entry != nil, why.reason, why.message))
	}
	switch next := &e.routers.next; {
	case reflect.DeepEqual(entry, e.routes[name]):
	case entry == nil:
		delete(e.routes, name)
		next.RemovedRoutes = append(next.RemovedRoutes, name)
	default:
		e.routes[name] = entry
		next.Routes = append(next.Routes, entry)
	}
}

func (e *Executor) routeObstacle(route *api.HTTPTrigger) *note {
	cache := e.config.Cache
	if err := api.Validate(route); err != nil {
		return notef("Invalid", "%v", err)
	}
	for _, needed := range store.References(route) {
		if cache.Lookup(needed) == nil {
			return notef(string(needed.Kind)+"Missing", "%s %q does not exist; the route will serve once it does", needed.Kind.Noun(), needed.Name)
		}
	}
	// The controller refuses such rivals, but kubectl does not. The older one keeps serving.
	for _, rival := range cache.RoutesLike(route) {
		older := cmp.Or(rival.CreationTimestamp.Compare(route.CreationTimestamp.Time), cmp.Compare(store.KeyOf(rival).String(), store.KeyOf(route).String())) < 0
		if older && rival.Spec.Overlaps(&route.Spec) && api.Validate(rival) == nil {
			return notef("Conflict", "route %q in namespace %q serves the same requests", rival.Name, rival.Namespace)
		}
	}
	return nil
}
