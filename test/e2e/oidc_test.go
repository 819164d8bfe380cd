package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"fission.local/fission/internal/kube"
	"fission.local/fission/internal/testutil/oidctest"
	"fission.local/fission/pkg/local"
)

const callerCode = `module.exports = async ({request}) => ({status: 200, body: request.get('x-fission-caller')});`

// Pods cannot reach the test's provider, so on kind a function publishes its keys.
const issuerCode = `module.exports = async ({request}) => ({
	status: 200, body: request.url === '/keys' ? %s : {issuer: %[2]q, jwks_uri: %[2]q + '/keys'},
});`

func TestARouteChecksTokensAndReportsItsIssuer(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, c *cluster) {
		c.needs(t, "node")
		provider, path := oidctest.Start(t), "/"+c.namespace+"/who"
		issuer, startIssuer := provider.Issuer, func() { provider.SetDown(false) }
		provider.SetDown(true)
		if c.driver == local.Kind {
			prefix := "/" + c.namespace + "/issuer"
			issuer = fmt.Sprintf("http://%s.%s.svc%s", kube.Router, kube.Namespace, prefix)
			startIssuer = func() {
				code := writeFile(t, "issuer.js", fmt.Sprintf(issuerCode, provider.Keys(), issuer))
				c.run(t, "fn", "create", "issuer", "--code", code, "--prefix", prefix)
			}
		}
		expect := func(audience, want string) {
			t.Helper()
			request, _ := http.NewRequest(http.MethodGet, c.routerURL+path, nil)
			request.Header.Set("Authorization", "Bearer "+provider.Sign(map[string]any{"iss": issuer, "aud": audience}))
			response, err := http.DefaultClient.Do(request)
			if err != nil {
				t.Fatal(err)
			}
			defer response.Body.Close()
			body, _ := io.ReadAll(response.Body)
			if got := fmt.Sprint(response.StatusCode, " ", string(body)); !strings.HasPrefix(got, want) {
				t.Errorf("a token for %q got %q, want %q", audience, got, want)
			}
		}
		awaitReason := func(reason string) {
			t.Helper()
			eventually(t, func() error {
				if route := c.run(t, "route", "get", "who", "-o", "json"); !strings.Contains(route, `"`+reason+`"`) {
					return fmt.Errorf("the route is not %s:\n%s", reason, route)
				}
				return nil
			})
		}

		c.run(t, "fn", "create", "who", "--code", writeFile(t, "who.js", callerCode))
		c.run(t, "route", "create", "who", "--function", "who", "--url", path,
			"--oidc-issuer", issuer, "--oidc-audience", "shop")
		awaitReason("IssuerUnreachable")
		expect("shop", "401")
		startIssuer()
		awaitReason("Serving")
		expect("shop", "200 alice")
		expect("bank", "401")
	})
}
