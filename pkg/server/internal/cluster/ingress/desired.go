package ingress

import (
	"cmp"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/internal/kube"
	"fission.local/fission/pkg/server/api"
)

// These labels mark an Ingress or an HTTPRoute as ours, and name its route.
const (
	routeLabel          = "fission.io/route"
	routeNamespaceLabel = "fission.io/route-namespace"
)

// nameOf is unique across namespaces, as neither name can hold a dot.
func nameOf(route api.Key) string {
	if route.Namespace == metav1.NamespaceDefault {
		return route.Name
	}
	return route.Name + "." + route.Namespace
}

// routeNamed is the route whose Ingress would have a name.
func routeNamed(ingress string) api.Key {
	name, namespace, _ := strings.Cut(ingress, ".")
	return api.Key{Kind: api.KindHTTPTrigger, Namespace: cmp.Or(namespace, metav1.NamespaceDefault), Name: name}
}

func labelsOf(route *api.HTTPTrigger) map[string]string {
	return map[string]string{kube.ManagedLabel: "true", routeLabel: route.Name, routeNamespaceLabel: route.Namespace}
}

func wantsIngress(route *api.HTTPTrigger) bool {
	return route != nil && !wantsHTTPRoute(route) && (route.Spec.CreateIngress || route.Spec.RouteConfig != nil)
}

// hostsOf is for a route with a RouteConfig. No hosts means all.
func hostsOf(spec *api.HTTPTriggerSpec) []string {
	if hosts := spec.RouteConfig.Hostnames; len(hosts) > 0 && !slices.Contains(hosts, "*") {
		return hosts
	}
	return strings.Fields(spec.Host)
}

// settings is what an Ingress is made of, from either of a route's ways to say so.
type settings struct {
	host, path, tls string
	pathType        networkingv1.PathType
	annotations     map[string]string
}

func settingsOf(spec *api.HTTPTriggerSpec) settings {
	config := spec.RouteConfig
	if config == nil {
		older := spec.IngressConfig
		s := settings{host: older.Host, tls: older.TLS, annotations: older.Annotations}
		s.path, s.pathType = ownPath(spec)
		if older.Path != "" && older.Path != spec.Path() {
			// A path of the user's own may be a pattern, so its meaning is left to the ingress controller.
			s.path, s.pathType = older.Path, networkingv1.PathTypeImplementationSpecific
		}
		if s.host == "" || s.host == "*" {
			s.host = spec.Host
		}
		return s
	}
	s := settings{
		path: config.Path, pathType: networkingv1.PathTypePrefix, tls: config.TLS, annotations: config.Annotations,
	}
	if s.path == "" {
		s.path, s.pathType = ownPath(spec)
	}
	if hosts := hostsOf(spec); len(hosts) > 0 {
		s.host = hosts[0]
	}
	if strings.ContainsAny(config.Path, "*([{$") { // It is a pattern, whose meaning is left to the ingress controller.
		s.pathType = networkingv1.PathTypeImplementationSpecific
	}
	return s
}

// desired is in the installation's namespace, because an Ingress can lead only to a Service beside it.
func desired(route *api.HTTPTrigger) *networkingv1.Ingress {
	config := settingsOf(&route.Spec)
	rule := networkingv1.IngressRule{Host: config.host}
	router := &networkingv1.IngressServiceBackend{Name: kube.Router, Port: networkingv1.ServiceBackendPort{Number: 80}}
	rule.HTTP = &networkingv1.HTTPIngressRuleValue{Paths: []networkingv1.HTTPIngressPath{
		{Path: config.path, PathType: &config.pathType, Backend: networkingv1.IngressBackend{Service: router}},
	}}
	ingress := &networkingv1.Ingress{Spec: networkingv1.IngressSpec{Rules: []networkingv1.IngressRule{rule}}}
	ingress.ObjectMeta = metav1.ObjectMeta{
		Namespace: kube.Namespace, Name: nameOf(api.KeyOf(route)), Annotations: config.annotations, Labels: labelsOf(route),
	}
	if config.tls != "" {
		ingress.Spec.TLS = []networkingv1.IngressTLS{{SecretName: config.tls}}
		if config.host != "" {
			ingress.Spec.TLS[0].Hosts = []string{config.host}
		}
	}
	return ingress
}

// ownPath covers what the route matches, and as little else as it can.
func ownPath(spec *api.HTTPTriggerSpec) (string, networkingv1.PathType) {
	own := spec.Path()
	literal, _, hasParameter := strings.Cut(own, "{")
	switch {
	case hasParameter:
		return literal[:strings.LastIndex(literal, "/")+1], networkingv1.PathTypePrefix
	case spec.Prefix != "":
		return own, networkingv1.PathTypePrefix
	}
	return own, networkingv1.PathTypeExact
}
