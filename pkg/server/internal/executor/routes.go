package executor

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/executor/rollout"
	"fission.local/fission/pkg/server/internal/storage/store"
	"fission.local/fission/pkg/server/internal/table"
)

// routes keeps the routes' part of the table.
type routes struct {
	cache      *store.Cache
	conditions *conditions
	known      map[api.Key]knownRoute
	dirty      map[api.Key]struct{} // To be published in this pass.

	issuers     map[string]string // As in table.Report.
	loginSecret api.Reference
	login       *table.Login // Nil while the router's login is off.
}

// knownRoute is a route as the executor last saw it.
type knownRoute struct {
	object *api.HTTPTrigger
	entry  *table.Route // Nil if routers need not know of it.
}

func newRoutes(cache *store.Cache, conditions *conditions, loginSecret api.Reference) *routes {
	return &routes{
		cache: cache, conditions: conditions, loginSecret: loginSecret,
		known: map[api.Key]knownRoute{}, dirty: map[api.Key]struct{}{},
	}
}

func (rs *routes) touch(key api.Key) { rs.dirty[key] = struct{}{} }

// publish puts each changed route into the next update once, in its final form. Routes that compete
// with it for the same requests follow in that same update, or its URL would have no route in between.
// They are found from what was last seen, as the cache changes before its watch says so.
func (rs *routes) publish(next *table.Update, held func(api.Key) bool) {
	changed := map[api.Key]struct{}{}
	for len(rs.dirty) > 0 {
		dirty := rs.dirty
		rs.dirty = map[api.Key]struct{}{}
		for key := range dirty {
			if held(key) {
				continue // The end of the hold touches it again.
			}
			earlier, latest := rs.known[key], rs.resolve(key)
			if !reflect.DeepEqual(earlier.entry, latest.entry) {
				changed[key] = struct{}{}
			} else if earlier.object == latest.object {
				continue
			}
			rs.known[key] = latest
			if latest.object == nil {
				delete(rs.known, key)
			}
			rs.touchCompetitors(earlier.object)
			rs.touchCompetitors(latest.object)
		}
	}
	for key := range changed {
		if entry := rs.known[key].entry; entry != nil {
			next.Routes = append(next.Routes, entry)
		} else {
			next.RemovedRoutes = append(next.RemovedRoutes, table.Key(nameOf(key)))
		}
	}
}

func (rs *routes) touchCompetitors(route *api.HTTPTrigger) {
	if route == nil {
		return
	}
	for _, other := range rs.cache.RoutesLike(route) {
		if key := api.KeyOf(other); key != api.KeyOf(route) {
			rs.touch(key)
		}
	}
}

// forgetDeleted drops a function's counts for the routes that no longer exist.
func (rs *routes) forgetDeleted(f *function) {
	maps.DeleteFunc(f.calls, func(route string, _ api.Calls) bool {
		key := api.Key{Kind: api.KindHTTPTrigger, Namespace: f.key.Namespace, Name: route}
		return route != "" && rs.known[key].object == nil
	})
}

func (rs *routes) served() (entries []*table.Route) {
	for _, route := range rs.known {
		if route.entry != nil {
			entries = append(entries, route.entry)
		}
	}
	return entries
}

func (rs *routes) resolve(key api.Key) knownRoute {
	route := knownRoute{object: store.Get[*api.HTTPTrigger](rs.cache, key.Namespace, key.Name)}
	if route.object == nil {
		return route
	}
	spec := &route.object.Spec
	entry := &table.Route{
		Key: table.Key(nameOf(key)), Host: spec.Host, Path: spec.Path(), Prefix: spec.Prefix != "",
		KeepPrefix: spec.KeepPrefix, Methods: spec.AllMethods(), Targets: spec.FunctionReference.Targets(), CORS: spec.CORS,
		Async: spec.InvocationMode == api.InvokeAsync || spec.FunctionReference.Workflow != "", Inherit: spec.Access.Inherit,
		Yields: route.object.Annotations[api.YieldsAnnotation] != "",
	}
	why := routeProblem(rs.cache, route.object)
	switch {
	case why == nil:
		route.entry = entry
		entry.Access, why = rs.accessOf(route.object)
	case route.object.Protected():
		// If it were left out, a broader route could take its requests, and its functions could be called by name.
		route.entry, entry.Access = entry, &table.Access{Authenticate: true}
		entry.Methods = rs.unservedMethods(route.object)
	}
	rs.conditions.set(key, ready(why == nil, cmp.Or(why, &rollout.Cause{Reason: "Serving"})))
	return route
}

// unservedMethods lists the methods of a route with a problem that no other route for its URL serves.
func (rs *routes) unservedMethods(route *api.HTTPTrigger) []string {
	methods := route.Spec.AllMethods()
	for _, other := range rs.cache.RoutesLike(route) {
		if routeProblem(rs.cache, other) == nil {
			methods = slices.DeleteFunc(methods, func(method string) bool {
				one := route.Spec
				one.Method, one.Methods = method, nil
				return one.Overlaps(&other.Spec)
			})
		}
	}
	return methods
}

// routeProblem says why a route cannot serve anybody.
func routeProblem(cache *store.Cache, route *api.HTTPTrigger) *rollout.Cause {
	if err := api.Validate(route); err != nil {
		return rollout.Causef("Invalid", "%v", err)
	}
	for _, needed := range store.References(route) {
		if needed.Kind != api.KindSecret && cache.Lookup(needed) == nil { // Without its API keys, tokens may still pass.
			return rollout.Causef(string(needed.Kind)+"Missing", "%s %q does not exist; the route will serve once it does",
				needed.Kind.Noun(), needed.Name)
		}
	}
	// The controller refuses routes that overlap, but kubectl does not. The older one keeps serving.
	for _, other := range cache.RoutesLike(route) {
		older := cmp.Or(other.CreationTimestamp.Compare(route.CreationTimestamp.Time),
			cmp.Compare(api.KeyOf(other).Path(), api.KeyOf(route).Path())) < 0
		if older && other.Spec.Overlaps(&route.Spec) && api.Validate(other) == nil {
			return rollout.Causef("Conflict", "route %q in namespace %q serves the same requests", other.Name, other.Namespace)
		}
	}
	return nil
}
