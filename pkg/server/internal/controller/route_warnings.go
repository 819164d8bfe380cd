package controller

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"fission.local/fission/pkg/server/api"
)

// These warnings compare the routes of one function.

// takesPath reports whether a route has a path, or a prefix of it.
func takesPath(route *api.HTTPTrigger, path string) bool {
	prefix := route.Spec.Prefix
	return route.Spec.Path() == path || prefix != "" && strings.HasPrefix(path+"/", strings.TrimSuffix(prefix, "/")+"/")
}

func servesGet(route *api.HTTPTrigger) bool {
	methods := route.Spec.AllMethods()
	return slices.Contains(methods, http.MethodGet) || slices.Contains(methods, api.AnyMethod)
}

// warnOfUncovered tells whoever deletes or narrows a protected route that an open one above it takes over.
func (ch *change) warnOfUncovered(before, after []*api.HTTPTrigger) {
	for _, route := range before {
		w := ch.byKey[api.KeyOf(route)]
		if w == nil || !needsCredential(route) {
			continue
		}
		path := route.Spec.Path()
		if _, latest := w.routes(); latest != nil && takesPath(latest, path) && (servesGet(latest) || !servesGet(route)) {
			continue
		}
		for _, other := range after {
			if isOpen(other) && other.Name != route.Name && takesPath(other, path) {
				w.Warnings = append(w.Warnings,
					fmt.Sprintf("%s is now served by route %q, which is open to anybody", path, other.Name))
			}
		}
	}
}

// warnOfShadowed tells of a route for any host that is not used on the function's own. Its checks do hold there.
func (ch *change) warnOfShadowed(written, all []*api.HTTPTrigger) {
	for _, route := range written {
		onlyChecks := route.Protected() && route.Spec.InvocationMode != api.InvokeAsync
		if route.Spec.Host != "" || route.Spec.Access.Inherit || onlyChecks {
			continue
		}
		for _, other := range all {
			if other.Spec.Host != "" && other.Spec.Prefix != "" && takesPath(other, route.Spec.Path()) {
				w := ch.byKey[api.KeyOf(route)]
				w.Warnings = append(w.Warnings, fmt.Sprintf("on the host %s, route %q takes the requests of route %q; "+
					"to use it there, give it --host %[1]s", other.Spec.Host, other.Name, route.Name))
			}
		}
	}
}
