package controller

import (
	"cmp"
	"slices"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/store"
)

// checkWorkflowAccess refuses the writes by which a route that says nothing of its callers would come to start a
// workflow that calls a protected function.
func (ch *change) checkWorkflowAccess() {
	for workflow, p := range ch.protections() {
		if workflow.Kind != api.KindWorkflow {
			continue
		}
		for _, route := range ch.routesAfter(workflow, p) {
			if protected, found := ch.newlyOpened(workflow, route); found {
				cmp.Or(ch.byKey[workflow], ch.byKey[api.KeyOf(route)]).refuse(invalid(
					"%s %q is protected, and route %q would open it to anybody; give the route --api-keys or "+
						"--oidc-issuer, or say so with --public (in a spec, access: {public: true})",
					protected.Kind.Noun(), protected.Name, route.Name))
			}
		}
	}
}

// newlyOpened finds a protected function that a route leads to after the change, and did not before.
func (ch *change) newlyOpened(workflow api.Key, route *api.HTTPTrigger) (_ api.Key, found bool) {
	if !route.Spec.Access.Unstated() {
		return api.Key{}, false
	}
	stored := store.Referrers[*api.HTTPTrigger](ch.cache, workflow)
	ledThere := slices.ContainsFunc(stored, func(old *api.HTTPTrigger) bool { return old.Name == route.Name })
	before, after := ch.cache.Lookup(workflow), ch.after(workflow)
	if after == nil {
		return api.Key{}, false
	}
	for _, function := range store.References(after) {
		reached := ledThere && before != nil && slices.Contains(store.References(before), function)
		if !reached && ch.wasProtected(function) && !ch.opens(function) {
			return function, true
		}
	}
	return api.Key{}, false
}
