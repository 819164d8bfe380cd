package ingress

import (
	"fmt"
	"net/url"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fission.local/fission/internal/kube"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/store"
)

// HTTPRoutes are unstructured, so that the program need not link the Gateway API's types.
var httpRoutes = schema.GroupVersionResource{Group: "gateway.networking.k8s.io", Version: "v1", Resource: "httproutes"}

type object = map[string]any

func wantsHTTPRoute(route *api.HTTPTrigger) bool {
	return route != nil && route.Spec.RouteConfig != nil && route.Spec.RouteConfig.Provider == api.ProviderGateway
}

// desiredHTTPRoute is beside the router's Service, which it can then name without a ReferenceGrant.
func desiredHTTPRoute(route *api.HTTPTrigger) *unstructured.Unstructured {
	config := route.Spec.RouteConfig
	path := object{"type": "PathPrefix", "value": config.Path}
	if own, pathType := ownPath(&route.Spec); config.Path == "" {
		path["value"] = (&url.URL{Path: own}).EscapedPath()
		if pathType == networkingv1.PathTypeExact {
			path["type"] = "Exact"
		}
	}
	spec := object{
		"parentRefs": config.Gateway.ParentRefs,
		"rules": []object{{
			"matches":     []object{{"path": path}},
			"backendRefs": []object{{"name": kube.Router, "port": 80}},
		}},
	}
	if hosts := hostsOf(&route.Spec); len(hosts) > 0 {
		spec["hostnames"] = hosts
	}
	want := &unstructured.Unstructured{Object: object{"spec": spec}}
	want.SetGroupVersionKind(httpRoutes.GroupVersion().WithKind("HTTPRoute"))
	want.SetNamespace(kube.Namespace)
	want.SetName(nameOf(api.KeyOf(route)))
	want.SetLabels(labelsOf(route))
	want.SetAnnotations(config.Annotations)
	return want
}

// verdict is the route's condition, from what the Gateways' controllers have written in an HTTPRoute's status.
func verdict(written *unstructured.Unstructured) metav1.Condition {
	var fields struct {
		Status struct {
			Parents []struct {
				ParentRef  api.GatewayParent  `json:"parentRef"`
				Conditions []metav1.Condition `json:"conditions"`
			} `json:"parents"`
		} `json:"status"`
	}
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(written.Object, &fields) // The CRD has checked it.
	name := "HTTPRoute " + kube.Namespace + "/" + written.GetName()
	reason, message := "Created", name+" leads to the router; no Gateway has accepted it yet"
	for _, parent := range fields.Status.Parents {
		for _, said := range parent.Conditions {
			switch {
			case said.Type != "Accepted" && said.Type != "ResolvedRefs":
			case said.ObservedGeneration != 0 && said.ObservedGeneration != written.GetGeneration():
			case said.Status == metav1.ConditionFalse:
				return store.Condition(httpRouteCondition, false, said.Reason,
					fmt.Sprintf("Gateway %q does not serve %s: %s", parent.ParentRef.Name, name, said.Message))
			case said.Type == "Accepted" && said.Status == metav1.ConditionTrue:
				reason, message = "Accepted", name+" leads to the router"
			}
		}
	}
	return store.Condition(httpRouteCondition, true, reason, message)
}
