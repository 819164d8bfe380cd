package executor

import (
	"cmp"
	"reflect"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/store"
	"fission.local/fission/pkg/server/internal/table"
)

// knownRoute is a route as the executor last saw it.
type knownRoute struct {
	object *api.HTTPTrigger
	entry  *table.Route // Nil if it does not serve.
}

// publishRoutes puts each changed route into the next update once, in its final form. A route's rivals
// for the same requests follow in that same update, or its URL would have no route in between. They are
// found from what was last seen, as the cache changes before its watch says so.
func (e *Executor) publishRoutes() {
	changed := map[table.Key]struct{}{}
	for len(e.dirtyRoutes) > 0 {
		dirty := e.dirtyRoutes
		e.dirtyRoutes = map[store.Key]struct{}{}
		for key := range dirty {
			name := table.Key{Namespace: key.Namespace, Name: key.Name}
			earlier, latest := e.routes[name], e.resolveRoute(key)
			if !reflect.DeepEqual(earlier.entry, latest.entry) {
				changed[name] = struct{}{}
			} else if earlier.object == latest.object {
				continue
			}
			if e.routes[name] = latest; latest.object == nil {
				delete(e.routes, name)
			}
			e.touchRivals(earlier.object)
			e.touchRivals(latest.object)
		}
	}
	next := &e.routers.next
	for name := range changed {
		if entry := e.routes[name].entry; entry != nil {
			next.Routes = append(next.Routes, entry)
		} else {
			next.RemovedRoutes = append(next.RemovedRoutes, name)
		}
	}
}

func (e *Executor) touchRivals(route *api.HTTPTrigger) {
	if route == nil {
		return
	}
	for _, rival := range e.config.Cache.RoutesLike(route) {
		if key := store.KeyOf(rival); key != store.KeyOf(route) {
			e.dirtyRoutes[key] = struct{}{}
		}
	}
}

func (e *Executor) servedRoutes() (entries []*table.Route) {
	for _, route := range e.routes {
		if route.entry != nil {
			entries = append(entries, route.entry)
		}
	}
	return entries
}

func (e *Executor) resolveRoute(key store.Key) knownRoute {
	route := knownRoute{object: store.Get[*api.HTTPTrigger](e.config.Cache, key.Namespace, key.Name)}
	if route.object == nil {
		return route
	}
	why := e.routeObstacle(route.object)
	if why == nil {
		spec := &route.object.Spec
		why, route.entry = &note{reason: "Serving"}, &table.Route{
			Key: table.Key{Namespace: key.Namespace, Name: key.Name}, Host: spec.Host, Path: spec.Path(), Prefix: spec.Prefix != "",
			KeepPrefix: spec.KeepPrefix, Methods: spec.AllMethods(), Targets: spec.FunctionReference.Targets(), CORS: spec.CORS,
		}
	}
	e.conditions.set(key, store.Condition(api.ConditionReady, route.entry != nil, why.reason, why.message))
	return route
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
