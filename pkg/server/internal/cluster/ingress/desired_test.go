package ingress

import (
	"fmt"
	"testing"

	"fission.local/fission/pkg/server/api"
)

func TestRuleCoversTheRoute(t *testing.T) {
	for want, spec := range map[string]api.HTTPTriggerSpec{
		" /hello Exact": {RelativeURL: "/hello",
			IngressConfig: api.IngressConfig{Host: "*", Path: "/hello"}},
		" /only Exact":        {RelativeURL: "/only", RouteConfig: &api.RouteConfig{}},
		" / Prefix":           {RelativeURL: "/only", RouteConfig: &api.RouteConfig{Path: "/"}},
		" /users/ Prefix":     {RelativeURL: "/users/u{id}/posts"},
		"a.test /app/ Prefix": {Prefix: "/app/", Host: "a.test"},
		"*.b.test /x.* ImplementationSpecific": {RelativeURL: "/x", IngressConfig: api.IngressConfig{
			Host: "*.b.test", Path: "/x.*",
		}},
	} {
		rule := desired(&api.HTTPTrigger{Spec: spec}).Spec.Rules[0]
		if got := fmt.Sprintf("%s %s %s", rule.Host, rule.HTTP.Paths[0].Path, *rule.HTTP.Paths[0].PathType); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestNameLeadsBackToTheRoute(t *testing.T) {
	for _, namespace := range []string{"default", "team-a"} {
		key := api.Key{Kind: api.KindHTTPTrigger, Namespace: namespace, Name: "my-route"}
		if got := routeNamed(nameOf(key)); got != key {
			t.Errorf("%v came back as %v", key, got)
		}
	}
}
