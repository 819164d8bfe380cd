package view

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"fission.local/fission/pkg/server/api"
)

// RouteColumns are those of "route list".
func RouteColumns() []Column[*api.HTTPTrigger] {
	type route = *api.HTTPTrigger
	return []Column[route]{
		NameColumn[route](),
		{"METHOD", func(r route) string { return fmt.Sprint(r.Spec.AllMethods()) }, Always},
		{"URL", func(r route) string { return r.Spec.Path() }, Always},
		{"FUNCTION(s)", func(r route) string { return Functions(r.Spec.FunctionReference) }, Always},
		{"INGRESS", func(r route) string {
			return strconv.FormatBool(r.Spec.CreateIngress || r.Spec.RouteConfig != nil)
		}, InPipes},
		{"HOST", func(r route) string { return cmp.Or(edgeOf(r).Host, r.Spec.Host, "*") }, InPipes},
		{"PATH", func(r route) string { return cmp.Or(edgeOf(r).Path, r.Spec.Path()) }, InPipes},
		{"TLS", func(r route) string { return cmp.Or(edgeOf(r).TLS, r.Spec.TLSSecret) }, InPipes},
		{"ANNOTATIONS", ingressAnnotations, InPipes},
		NamespaceColumn[route](),
		statusColumn[route](),
		{"ACCESS", routeAccess, WhenWide},
		{"MODE", routeMode, WhenWide},
	}
}

func routeMode(route *api.HTTPTrigger) string {
	if route.Spec.FunctionReference.Workflow != "" {
		return string(api.InvokeAsync)
	}
	return string(cmp.Or(route.Spec.InvocationMode, api.InvokeSync))
}

// edgeOf is what a route states about its Ingress or its HTTPRoute, in either field.
func edgeOf(route *api.HTTPTrigger) api.IngressConfig {
	config := route.Spec.RouteConfig
	if config == nil {
		return route.Spec.IngressConfig
	}
	return api.IngressConfig{
		Host: strings.Join(config.Hostnames, ","), Path: config.Path, TLS: config.TLS,
		Annotations: config.Annotations,
	}
}

func routeAccess(route *api.HTTPTrigger) string {
	access := route.Spec.Access
	var checks []string
	for _, check := range [][2]string{{"keys:", access.APIKeys}, {"oidc:", access.OIDCIssuer}, {"", access.RateLimit}} {
		if check[1] != "" {
			checks = append(checks, check[0]+check[1])
		}
	}
	for _, subject := range access.OIDCSubjects {
		checks = append(checks, "sub="+subject)
	}
	for _, claim := range slices.Sorted(maps.Keys(access.OIDCClaims)) {
		checks = append(checks, claim+"="+strings.Join(access.OIDCClaims[claim], "|"))
	}
	if access.Inherit {
		checks = append(checks, "inherited")
	}
	return cmp.Or(strings.Join(checks, ","), "open")
}

func ingressAnnotations(route *api.HTTPTrigger) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(edgeOf(route).Annotations)) {
		pairs = append(pairs, key+": "+edgeOf(route).Annotations[key])
	}
	return strings.Join(pairs, ", ")
}

// Address is the host and the paths that a route matches.
func Address(spec *api.HTTPTriggerSpec) string {
	if spec.Prefix != "" {
		return spec.Host + strings.TrimSuffix(spec.Prefix, "/") + "/*"
	}
	return spec.Host + spec.RelativeURL
}

// Requests is the methods and the address that a route matches.
func Requests(spec *api.HTTPTriggerSpec) string {
	return strings.Join(spec.AllMethods(), ",") + " " + Address(spec)
}

// Functions writes a reference as "hello", "hello@3" or "a:80 b:20".
func Functions(reference api.FunctionReference) string {
	var words []string
	for _, target := range reference.Targets() {
		if word := target.String(); reference.Type == api.ReferenceByWeights {
			words = append(words, fmt.Sprintf("%s:%d", word, target.Weight))
		} else {
			words = append(words, word)
		}
	}
	return strings.Join(words, " ")
}

// Calls reports whether a trigger of any kind leads to a function, or to the revision that "hello@3" names.
func Calls(trigger api.Object, function string) bool {
	return slices.ContainsFunc(api.FunctionReferenceOf(trigger).Targets(), func(target api.WeightedTarget) bool {
		return target.Function == function || target.String() == function
	})
}
