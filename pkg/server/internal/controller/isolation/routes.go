package isolation

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/store"
)

// All namespaces share the router. A host belongs to the namespaces that have a route for it, and so does a path
// among the routes for any host.

func (g Guard) checkRoute(route, old *api.HTTPTrigger) error {
	spec := &route.Spec
	if err := g.checkEdge(route); err != nil {
		return err
	}
	if old.Name == "" && g.opensProtectedCopy(route) {
		return errors.New("what it leads to is protected in a stage from which this user cannot copy the checks; " +
			"give --api-keys or --oidc-issuer, or leave it open with --public")
	}
	// A certificate is for the whole host, so a route that shares one by an admin's leave cannot bring its own.
	if old.Name != "" && spec.Pattern() == old.Spec.Pattern() && spec.TLSSecret == old.Spec.TLSSecret &&
		slices.Equal(spec.AllMethods(), old.Spec.AllMethods()) {
		return nil
	}
	onAnyHost := spec.Host == "" || g.isOwnHost(spec.Host)
	if onAnyHost && takesRoutersPath(spec) {
		return fmt.Errorf("the router itself answers at %s for all namespaces; give the route a --host", spec.Path())
	}
	for _, other := range store.All[*api.HTTPTrigger](g.Cache) {
		switch {
		case g.User.Allows(other.Namespace):
		case spec.Host != "" && usesHost(&other.Spec, spec.Host):
			return fmt.Errorf("another namespace uses the host %s", spec.Host)
		case onAnyHost && other.Spec.Host == "" && areaOf(spec).meets(areaOf(&other.Spec)):
			return fmt.Errorf("another namespace serves requests within %s; choose another URL, or a --host of your own",
				spec.Path())
		}
	}
	if spec.Host != "" && onAnyHost && !g.holds(spec.Host) {
		return fmt.Errorf("%s is an address of the installation itself, which all namespaces share", spec.Host)
	}
	return nil
}

func (g Guard) isOwnHost(host string) bool {
	_, notAddress := netip.ParseAddr(host)
	inCluster := slices.Contains([]string{"router", "router.fission"}, host) ||
		strings.HasPrefix(host+".", "router.fission.svc.")
	return notAddress == nil || host == "localhost" || inCluster || slices.Contains(g.OwnHosts, host)
}

// holds reports whether one of the user's namespaces has a route for a host.
func (g Guard) holds(host string) bool {
	return slices.ContainsFunc(store.All[*api.HTTPTrigger](g.Cache), func(route *api.HTTPTrigger) bool {
		return route.Spec.Host == host && g.User.Allows(route.Namespace)
	})
}

func usesHost(spec *api.HTTPTriggerSpec, host string) bool {
	names := []string{spec.Host, spec.IngressConfig.Host}
	if spec.RouteConfig != nil {
		names = append(names, spec.RouteConfig.Hostnames...)
	}
	return slices.ContainsFunc(names, func(name string) bool {
		return name == host || strings.HasPrefix(name, "*.") && strings.HasSuffix(host, name[1:])
	})
}

// area is the paths that a route may match: one, or all from some segments on.
type area struct {
	start     string
	andBeyond bool
}

func areaOf(spec *api.HTTPTriggerSpec) area {
	literal, _, isTemplate := strings.Cut(spec.Path(), "{")
	switch {
	case spec.Prefix != "":
		return area{strings.TrimSuffix(literal, "/"), true}
	case isTemplate:
		return area{literal[:max(strings.LastIndexByte(literal, '/'), 0)], true}
	}
	return area{start: literal}
}

func (a area) covers(other area) bool {
	return a.start == other.start || a.andBeyond && strings.HasPrefix(other.start, a.start+"/")
}

func (a area) meets(other area) bool { return a.covers(other) || other.covers(a) }

// takesRoutersPath is about the paths that the router serves only while no route takes them.
func takesRoutersPath(spec *api.HTTPTriggerSpec) bool {
	own := []area{{start: "/mcp"}, {start: "/auth/login"}, {"/.well-known", true}}
	return slices.ContainsFunc(own, areaOf(spec).meets)
}

// checkEdge leaves Ingresses and HTTPRoutes to admins. They are made in the installation's namespace, with its
// Secrets, and their hosts are the whole cluster's. Further paths may go the way that the namespace has been given.
func (g Guard) checkEdge(route *api.HTTPTrigger) error {
	if !route.Spec.CreateIngress && route.Spec.RouteConfig == nil {
		return nil
	}
	for _, other := range store.All[*api.HTTPTrigger](g.Cache) {
		samePlace := route.Spec.Host != "" || other.Spec.Pattern() == route.Spec.Pattern()
		if other.Namespace == route.Namespace && samePlace && same(edgeOf(&other.Spec), edgeOf(&route.Spec)) {
			return nil
		}
	}
	return errors.New("only an admin may make the first Ingress or HTTPRoute with these settings in a namespace")
}

func edgeOf(spec *api.HTTPTriggerSpec) api.HTTPTriggerSpec {
	edge := api.HTTPTriggerSpec{
		Host: spec.Host, CreateIngress: spec.CreateIngress, IngressConfig: spec.IngressConfig, RouteConfig: spec.RouteConfig,
	}
	if edge.IngressConfig.Path == spec.Path() {
		edge.IngressConfig.Path = ""
	}
	return edge
}

// opensProtectedCopy reports whether a route would make a new stage an open copy of an app that is protected where
// the user cannot look. Elsewhere the command line copies the checks.
func (g Guard) opensProtectedCopy(route *api.HTTPTrigger) bool {
	const stage, deployment = "fission.io/stage", "fission-name"
	key := api.Key{Kind: api.KindFunction, Namespace: route.Namespace, Name: route.Spec.FunctionReference.Name}
	if workflow := route.Spec.FunctionReference.Workflow; workflow != "" {
		key.Kind, key.Name = api.KindWorkflow, workflow
	}
	target := g.After(key)
	if target == nil || target.GetAnnotations()[stage] == "" || !route.Spec.Access.Unstated() ||
		g.Cache.Lookup(key) != nil {
		return false
	}
	hiddenOriginal := func(other api.Protectable) bool {
		return other.GetName() == key.Name && other.GetAnnotations()[deployment] == target.GetAnnotations()[deployment] &&
			other.Protected() && !g.User.Allows(other.GetNamespace())
	}
	if key.Kind == api.KindWorkflow {
		return slices.ContainsFunc(store.All[*api.Workflow](g.Cache), func(w *api.Workflow) bool { return hiddenOriginal(w) })
	}
	return slices.ContainsFunc(store.All[*api.Function](g.Cache), func(f *api.Function) bool { return hiddenOriginal(f) })
}

// MarkYielding keeps a deployer's route for any host off the hosts of other namespaces, where it would get the
// requests, and so the cookies, that their own routes leave. One that an admin has written stays as it is.
func MarkYielding(route, old *api.HTTPTrigger) {
	isAdmins := old != nil && old.Annotations[api.YieldsAnnotation] == "" && old.Spec.Pattern() == route.Spec.Pattern()
	if route.Spec.Host == "" && !isAdmins {
		metav1.SetMetaDataAnnotation(&route.ObjectMeta, api.YieldsAnnotation, "true")
	}
}
