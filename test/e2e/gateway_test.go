package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"fission.local/fission/pkg/server/api"
)

// httpRouteCRD is the real one, from the Gateway API's Go module, which the program does not depend on.
func httpRouteCRD(t *testing.T) string {
	var module struct{ Dir string }
	described := runTool(t, t.TempDir(), "go", "mod", "download", "-json", "sigs.k8s.io/gateway-api@v1.6.3")
	if err := json.Unmarshal([]byte(described), &module); err != nil {
		t.Fatal(err)
	}
	return string(contentOf(t, filepath.Join(module.Dir, "config/crd/standard/gateway.networking.k8s.io_httproutes.yaml")))
}

// configureRoute writes the route "web", which also asks for an Ingress in the older way.
func (c *cluster) configureRoute(t *testing.T, config *api.RouteConfig) {
	t.Helper()
	route := &api.HTTPTrigger{Spec: api.HTTPTriggerSpec{
		RelativeURL: "/" + c.namespace, FunctionReference: api.FunctionReference{Name: "web"}, CreateIngress: true,
		RouteConfig: config,
	}}
	route.Namespace, route.Name = c.namespace, "web"
	routes := api.Of[*api.HTTPTrigger](c.client(t))
	if _, err := routes.Update(t.Context(), route); err != nil {
		succeeds[*api.HTTPTrigger](t)(routes.Create(t.Context(), route))
	}
}

func toGateway(hostnames ...string) *api.RouteConfig {
	return &api.RouteConfig{
		Hostnames: hostnames, Annotations: map[string]string{"team": "web"},
		Gateway: &api.GatewayRoute{ParentRefs: []api.GatewayParent{{Name: "edge", Namespace: "infra", Port: 443}}},
	}
}

func TestAnEmbeddedClusterSaysThatItMakesNoHTTPRoute(t *testing.T) {
	t.Parallel()
	c := embedded.shared(t)
	c.configureRoute(t, toGateway())
	c.awaitOutput(t, "route get web -o json", "routeConfig has no effect in an embedded cluster")
}

func TestKindHTTPRoutesAndIngressesFollowTheRouteConfig(t *testing.T) {
	t.Parallel()
	c := kind.shared(t)
	name := "web." + c.namespace
	await := func(kind, path, want string) {
		t.Helper()
		eventually(t, func() error {
			got, err := c.kubectl(t, "", "get", kind, name, "-n", "fission", "--ignore-not-found", "-o", "jsonpath="+path)
			if err == nil && got != want {
				err = fmt.Errorf("the %s is %q, want %q", kind, got, want)
			}
			return err
		})
	}
	c.configureRoute(t, &api.RouteConfig{Hostnames: []string{"a.example.com", "b.example.com"}, TLS: "certificate"})
	const ingress = "{.spec.rules[*].host}{.spec.rules[0].http.paths[0].path}{.spec.tls[0].secretName}"
	await("ingress", ingress, "a.example.com/"+c.namespace+"certificate")

	c.configureRoute(t, toGateway("a.example.com", "*.example.org"))
	await("ingress", ingress, "")
	c.awaitOutput(t, "route get web -o json", "GatewayAPIMissing")
	c.mustKubectl(t, httpRouteCRD(t), "apply", "--server-side", "-f", "-")
	t.Cleanup(func() { c.mustKubectl(t, "", "delete", "crd", "httproutes.gateway.networking.k8s.io") })
	httpRoute := "{" + strings.Join([]string{
		".spec.hostnames", ".spec.parentRefs[0]['namespace','name','port']", ".spec.rules[0].matches[0].path.value",
		".spec.rules[0].backendRefs[0]['name','port']", ".metadata.annotations.team",
	}, "} {") + "}"
	first := `["a.example.com","*.example.org"] infra edge 443 /` + c.namespace + " router 80 web"
	await("httproute", httpRoute, first)
	c.awaitOutput(t, "route get web -o json", "no Gateway has accepted it yet")
	await("httproute", "{.metadata.generation}", "1")

	c.mustKubectl(t, "", "patch", "httproute", name, "-n", "fission", "--subresource", "status", "--type", "merge", "-p", `
status: {parents: [{parentRef: {name: edge}, controllerName: example.com/gateway, conditions: [{type: Accepted,
  status: "False", reason: NotAllowedByListeners, message: "no", lastTransitionTime: "2026-01-01T00:00:00Z"}]}]}`)
	c.awaitOutput(t, "route get web -o json", "NotAllowedByListeners")
	c.mustKubectl(t, "", "delete", "httproute", name, "-n", "fission")
	await("httproute", httpRoute, first)

	changed := toGateway()
	changed.Path = "/shop"
	c.configureRoute(t, changed)
	await("httproute", httpRoute, " infra edge 443 /shop router 80 web")
	c.run(t, "route", "delete", "web")
	await("httproute", "{.metadata.name}", "")
}
