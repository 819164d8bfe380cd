package ingress

import (
	"cmp"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/internal/kube"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/store"
)

// These labels mark an Ingress as ours, and name its route.
const (
	routeLabel          = "fission.io/route"
	routeNamespaceLabel = "fission.io/route-namespace"
)

// nameOf is unique across namespaces, as neither name can hold a dot.
func nameOf(route store.Key) string {
	if route.Namespace == metav1.NamespaceDefault {
		return route.Name
	}
	return route.Name + "." + route.Namespace
}

// routeNamed is the route whose Ingress would have a name.
func routeNamed(ingress string) store.Key {
	name, namespace, _ := strings.Cut(ingress, ".")
	return store.Key{Kind: api.KindHTTPTrigger, Namespace: cmp.Or(namespace, metav1.NamespaceDefault), Name: name}
}

// desired is in the installation's namespace, because an Ingress can lead only to a Service beside it.
func desired(route *api.HTTPTrigger) *networkingv1.Ingress {
	config := route.Spec.IngressConfig
	host := config.Host
	if host == "" || host == "*" {
		host = route.Spec.Host
	}
	path, pathType := pathOf(&route.Spec)
	rule := networkingv1.IngressRule{Host: host}
	router := &networkingv1.IngressServiceBackend{Name: kube.Router, Port: networkingv1.ServiceBackendPort{Number: 80}}
	rule.HTTP = &networkingv1.HTTPIngressRuleValue{Paths: []networkingv1.HTTPIngressPath{
		{Path: path, PathType: &pathType, Backend: networkingv1.IngressBackend{Service: router}},
	}}
	ingress := &networkingv1.Ingress{Spec: networkingv1.IngressSpec{Rules: []networkingv1.IngressRule{rule}}}
	ingress.ObjectMeta = metav1.ObjectMeta{
		Namespace: kube.Namespace, Name: nameOf(store.KeyOf(route)), Annotations: config.Annotations,
		Labels: map[string]string{kube.ManagedLabel: "true", routeLabel: route.Name, routeNamespaceLabel: route.Namespace},
	}
	if config.TLS != "" {
		ingress.Spec.TLS = []networkingv1.IngressTLS{{SecretName: config.TLS}}
		if host != "" {
			ingress.Spec.TLS[0].Hosts = []string{host}
		}
	}
	return ingress
}

// pathOf covers what the route matches. A path of the user's own may be a pattern,
// so its meaning is left to the ingress controller.
func pathOf(spec *api.HTTPTriggerSpec) (string, networkingv1.PathType) {
	own := cmp.Or(spec.Prefix, spec.RelativeURL)
	literal, _, hasParameter := strings.Cut(own, "{")
	switch path := spec.IngressConfig.Path; {
	case path != "" && path != own:
		return path, networkingv1.PathTypeImplementationSpecific
	case hasParameter:
		return literal[:strings.LastIndex(literal, "/")+1], networkingv1.PathTypePrefix
	case spec.Prefix != "":
		return own, networkingv1.PathTypePrefix
	}
	return own, networkingv1.PathTypeExact
}
