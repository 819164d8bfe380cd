package router

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"fission.local/fission/internal/testutil/oidctest"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/router/access"
	"fission.local/fission/pkg/server/internal/table"
	"fission.local/fission/pkg/server/internal/web"
	"fission.local/fission/pkg/server/internal/web/http1"
)

func protectedRoute(description string, checks table.Access) *table.Route {
	route := routeTo("fn", description)
	route.Access = &checks
	return route
}

func withKeys() table.Access {
	return table.Access{
		Authenticate: true, Keys: map[string]string{table.Digest("a-key"): "ann", table.Digest("b-key"): "bob"},
	}
}

// serveCaller publishes routes, and a function "fn" that answers with its caller. It counts the calls.
func (r *rig) serveCaller(routes ...*table.Route) *atomic.Int32 {
	calls := new(atomic.Int32)
	server := r.listen(func(w http.ResponseWriter, request *http.Request) {
		calls.Add(1)
		fmt.Fprint(w, request.Header[access.CallerHeader], request.Header["X_fission_caller"],
			request.Header[api.TokenHeader])
	})
	r.send(table.Update{Routes: routes, Functions: []*table.Function{entry("fn", server), entry("fn@2", server)}})
	return calls
}

func (r *rig) bearer(token string) answer {
	return r.do("GET", "/in", nil, "Authorization: Bearer "+token)
}

func TestAPIKeysNameTheCallerAndNobodyElseCan(t *testing.T) {
	r := newRig(t)
	calls := r.serveCaller(protectedRoute("GET /in", withKeys()), routeTo("fn", "GET /open"))
	for _, header := range []string{"Any: thing", "X-Api-Key: ", "X-Api-Key: ann", "X-Api-Key: A-KEY",
		"Authorization: a-key",
		"Authorization: Basic a-key", "Authorization: Bearer", "X-Api-Key: " + table.Digest("a-key"),
		"X-Fission-Caller: ann"} {
		if got := r.do("GET", "/in", nil, header); got.StatusCode != http.StatusUnauthorized ||
			got.Header.Get("WWW-Authenticate") != "Bearer" {
			t.Errorf("with %q: %v", header, got)
		}
	}
	if calls.Load() != 0 || len(r.reporter.activeFunctions()) != 0 {
		t.Error("a refused call reached the function, or asked for an instance")
	}
	forged := []string{"X-Fission-Caller: root", "X_Fission_Caller: root", "Connection: X-Fission-Caller"}
	r.want(r.do("GET", "/in", nil, append(forged, "X-Api-Key: a-key")...), "200 [ann] []")
	r.want(r.do("GET", "/in", nil, "Authorization: bearer  b-key"), "200 [bob]")
	r.want(r.do("GET", "/open", nil, forged[:2]...), "200 [] []")
}

func TestAProtectedFunctionIsNotReachedAroundItsRoute(t *testing.T) {
	r := newRig(t)
	admin := protectedRoute("GET /admin*", withKeys())
	calls := r.serveCaller(admin, routeTo("fn", "GET,HEAD /*"))
	for _, path := range []string{
		"/fission-function/fn", "/fission-function/default/fn/x", "/fission-function/fn@2", "/fission-function/default%2Ffn",
		"/admin/x", "/%61dmin", "/./admin", "/x/../admin", "/x/..//admin", "/ADMIN", "/admin;x", "/admin%2Fx",
		"/x%5C..%5Cadmin",
	} {
		r.want(path+" "+r.do("GET", path, nil).String(), path+" 401")
	}
	r.want(r.do("HEAD", "/admin", nil), "401")
	if calls.Load() != 0 {
		t.Errorf("%d calls reached the function", calls.Load())
	}
	r.want(r.do("GET", "/administer", nil), "200 []")
	r.want(r.do("GET", byName, nil, api.TokenHeader+": "+token), "200")
	r.send(table.Update{RemovedRoutes: []table.Key{admin.Key}})
	r.want(r.do("GET", "/fission-function/fn", nil), "200")
	marked := entry("fn")
	marked.Protected = true
	r.publish(marked)
	r.want(r.do("GET", "/fission-function/fn", nil), "401")
}

func TestFunctionURLsAreForThisMachineAlone(t *testing.T) {
	r := newRig(t)
	r.serveCaller(routeTo("fn", "ANY /*"))
	status := func(host, protocol string, header http.Header) int {
		request := httptest.NewRequest(http.MethodGet, "/fission-function/fn", nil)
		request.Host, request.Header = host, header
		request.ProtoMajor, request.ProtoMinor, _ = http.ParseHTTPVersion(protocol)
		answer := httptest.NewRecorder()
		r.Public().ServeHTTP(answer, request)
		return answer.Code
	}
	for _, host := range []string{"localhost:31314", "127.0.0.1", "[::1]:80", "Shop.Localhost.:1"} {
		r.want(fmt.Sprint(host, status(host, "HTTP/1.1", http.Header{})), "200")
	}
	for _, host := range []string{"shop.example.com", "192.0.2.1:31314", "localhost.example.com", ""} {
		r.want(fmt.Sprint(host, status(host, "HTTP/1.1", http.Header{})), "404")
	}
	for _, name := range []string{"X-Forwarded-For", "X-Forwarded-Proto", "Forwarded", "Via", "X-Real-Ip"} {
		r.want(fmt.Sprint(name, status("localhost", "HTTP/1.1", http.Header{name: {"any"}})), "404")
	}
	r.want(status("localhost", "HTTP/1.0", http.Header{}), "404")
}

func TestPreflightsPassWithoutReachingAProtectedFunction(t *testing.T) {
	r := newRig(t)
	configured := protectedRoute("POST /cors", withKeys())
	configured.CORS = &api.CORS{AllowOrigins: []string{"https://app.test"}}
	calls := r.serveCaller(configured, protectedRoute("POST,OPTIONS /in", withKeys()))
	for _, path := range []string{"/cors", "/in"} {
		got := r.do("OPTIONS", path, nil, "Origin: https://app.test", "Access-Control-Request-Method: POST",
			"Access-Control-Request-Headers: Authorization")
		r.want(fmt.Sprint(got.StatusCode, got.Header["Access-Control-Allow-Headers"]), "204 [Authorization")
	}
	r.want(r.do("OPTIONS", "/in", nil, "Origin: https://app.test"), "401")
	refused := r.do("POST", "/cors", nil, "Origin: https://app.test")
	r.want(fmt.Sprint(refused.StatusCode, refused.Header["Access-Control-Allow-Origin"]), "401 [https://app.test]")
	if calls.Load() != 0 {
		t.Errorf("%d calls reached the function", calls.Load())
	}
}

func TestRateLimitHoldsForEachCallerOrTheWholeRoute(t *testing.T) {
	r, keyed := newRig(t), withKeys()
	keyed.Rate = table.Rate{Requests: 2, Per: time.Hour}
	r.serveCaller(protectedRoute("GET /in", keyed), protectedRoute("GET /all", table.Access{Rate: keyed.Rate}))
	for range 2 {
		r.want(r.bearer("wrong"), "401")
		r.want(r.bearer("a-key"), "200")
		r.want(r.do("GET", "/all", nil), "200")
	}
	r.send(table.Update{Routes: []*table.Route{protectedRoute("GET /in", keyed)}})
	refused := r.bearer("a-key")
	r.want(refused, "429 the rate limit is 2 for each hour")
	if wait, _ := time.ParseDuration(refused.Header.Get("Retry-After") + "s"); wait < 25*time.Minute ||
		wait > 30*time.Minute {
		t.Errorf("Retry-After is %s", wait)
	}
	r.want(r.bearer("b-key"), "200")
	r.want(r.do("GET", "/all", nil, "X-Api-Key: b-key"), "429")
}

func (r *rig) trust(provider *oidctest.Provider) *atomic.Int32 {
	checks := withKeys()
	checks.Issuer, checks.Audience = provider.Issuer, provider.Audience
	other := checks
	other.Audience = "another service"
	return r.serveCaller(protectedRoute("GET /in", checks), protectedRoute("GET /other", other))
}

func TestOnlyTheIssuersValidTokensPass(t *testing.T) {
	t.Parallel()
	r, provider, stranger := newRig(t), oidctest.Start(t), oidctest.Start(t)
	calls := r.trust(provider)
	shared := jose.SigningKey{Algorithm: jose.HS256, Key: []byte(provider.Keys())}
	noAlgorithm := base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none","typ":"JWT"}`))
	valid := provider.Login("alice")
	parts, altered := strings.Split(valid, "."), strings.Split(provider.Sign(map[string]any{"sub": "root"}), ".")
	for name, token := range map[string]string{
		"expired":           provider.Sign(map[string]any{"exp": time.Now().Add(-time.Second).Unix()}),
		"no expiry":         provider.Sign(map[string]any{"exp": nil}),
		"not yet valid":     provider.Sign(map[string]any{"nbf": time.Now().Add(time.Hour).Unix()}),
		"unsigned":          noAlgorithm + "." + parts[1] + ".",
		"signature cut off": parts[0] + "." + parts[1] + ".",
		"shared key":        provider.SignWith(shared, "JWT", nil),
		"altered":           parts[0] + "." + altered[1] + "." + parts[2],
		"wrong audience":    provider.Sign(map[string]any{"aud": "another service"}),
		"no audience":       provider.Sign(map[string]any{"aud": nil}),
		"wrong issuer":      provider.Sign(map[string]any{"iss": stranger.Issuer}),
		"another's token":   stranger.Login("alice"),
		"another's key":     stranger.Sign(provider.Claims(nil)),
		"no subject":        provider.Sign(map[string]any{"sub": nil}),
		"header in subject": provider.Sign(map[string]any{"sub": "a\r\nX-Fission-Caller: root"}),
		"not a token":       "a.b.c",
	} {
		r.want(name+": "+r.bearer(token).String(), name+": 401")
	}
	if calls.Load() != 0 {
		t.Errorf("%d calls reached the function", calls.Load())
	}
	r.want(r.bearer(valid), "200 [alice]")
	r.want(r.do("GET", "/other", nil, "Authorization: Bearer "+valid), "401")
	r.want(r.bearer(provider.Sign(map[string]any{"aud": []string{"x", provider.Audience}, "sub": nil,
		"client_id": "job"})), "200 [job]")
	r.want(r.bearer("a-key"), "200 [ann]")
}

func TestSubjectsAndClaimsNarrowWhoIsAdmitted(t *testing.T) {
	t.Parallel()
	r, provider := newRig(t), oidctest.Start(t)
	checks := table.Access{Authenticate: true, Issuer: provider.Issuer, Audience: provider.Audience}
	narrow := checks
	narrow.Subjects = []string{"alice", "repo:acme/shop:*"}
	narrow.Claims = map[string][]string{"groups": {"ops", "dev"}, "scope": {"read"}, "email": {"a@example.com"}}
	r.serveCaller(protectedRoute("GET /in", narrow), protectedRoute("GET /any", checks))
	sign := func(name string, value any) string {
		claims := map[string]any{"groups": []string{"x", "dev"}, "scope": "write read", "email": "a@example.com"}
		claims[name] = value
		return provider.Sign(claims)
	}
	r.want(r.bearer(sign("email_verified", true)), "200 [alice]")
	r.want(r.bearer(sign("sub", "repo:acme/shop:ref:main")), "200")
	for name, value := range map[string]any{
		"sub": "repo:acme/shopping:ref:main", "groups": "devs", "scope": "reader", "email": nil, "email_verified": false,
	} {
		// A token that another route has verified is remembered, and must still be refused here.
		r.want(r.do("GET", "/any", nil, "Authorization: Bearer "+sign(name, value)), "200")
		r.want(name+": "+r.bearer(sign(name, value)).String(), name+": 401")
	}
}

func TestAnAccessTokenMayNameItsClientInPlaceOfAnAudience(t *testing.T) {
	t.Parallel()
	r, provider := newRig(t), oidctest.Start(t)
	r.trust(provider)
	sign := func(audience, use any, client string) string {
		return provider.Sign(map[string]any{"aud": audience, "token_use": use, "client_id": client})
	}
	r.want(r.bearer(sign(nil, "access", provider.Audience)), "200")
	r.want(r.bearer(sign(nil, "access", "another")), "401")
	r.want(r.bearer(sign(nil, nil, provider.Audience)), "401")
	r.want(r.bearer(sign("another", "access", provider.Audience)), "401")
}

func TestATokenForAnotherPurposeGivesNoAccess(t *testing.T) {
	t.Parallel()
	r, provider := newRig(t), oidctest.Start(t)
	r.trust(provider)
	r.want(r.bearer(provider.SignAs("at+JWT")), "200")
	r.want(r.bearer(provider.SignAs("logout+jwt")), "401")
	r.want(r.bearer(provider.SignAs("application/secevent+jwt")), "401")
}

func TestARememberedTokenStillExpires(t *testing.T) {
	t.Parallel()
	r, provider := newRig(t), oidctest.Start(t)
	r.trust(provider)
	r.want(r.bearer(provider.Sign(nil)), "200")
	expiry := time.Now().Add(5 * time.Second).Truncate(time.Second)
	token := provider.Sign(map[string]any{"exp": expiry.Unix()})
	r.want(r.bearer(token), "200")
	time.Sleep(time.Until(expiry) + 10*time.Millisecond)
	r.want(r.bearer(token), "401 the token has expired")
}

func TestANewKeyWorksAtOnceAndEndsTheWithdrawnOne(t *testing.T) {
	t.Parallel()
	r, provider := newRig(t), oidctest.Start(t)
	r.trust(provider)
	old := provider.Login("alice")
	r.want(r.bearer(old), "200")
	provider.RotateKey()
	r.want(r.bearer(provider.Login("bob")), "200 [bob]")

	began, before, done := time.Now(), provider.Fetches(), make(chan answer)
	for range 30 {
		go func() { done <- r.bearer(old) }()
	}
	for range 30 {
		r.want(<-done, "401")
	}
	if fetches, most := provider.Fetches()-before, int(time.Since(began).Seconds())+2; fetches > most {
		t.Errorf("tokens with an unknown key caused %d fetches, want at most %d", fetches, most)
	}
}

func TestAnUnreachableIssuerRefusesAndIsReported(t *testing.T) {
	t.Parallel()
	r, provider := newRig(t), oidctest.Start(t)
	token := provider.Login("alice")
	provider.SetDown(true)
	r.trust(provider)
	r.want(r.bearer(token), "401 the token cannot be checked")
	r.await("has the cause", func(report *table.Report) bool {
		return strings.Contains(report.Issuers[provider.Issuer], "503")
	})
	provider.SetDown(false)
	r.await("has no problem", func(report *table.Report) bool { return report.Issuers[provider.Issuer] == "" })
	r.want(r.bearer(token), "200")
}

func TestLoginGuardsEveryPathButTheHealthChecks(t *testing.T) {
	r := newRigWith(t, access.NewLogin(token))
	r.serveCaller(routeTo("fn", "GET /in"), protectedRoute("GET /keys", withKeys()))
	logIn := func(password string) answer {
		return r.do("POST", access.LoginPath, strings.NewReader(`{"username": "admin", "password": "`+password+`"}`))
	}
	r.want(logIn(""), "401 nobody can log in")
	r.send(table.Update{Login: &table.Login{Digest: table.Digest("admin", "right")}})
	r.want(logIn("wrong"), "401")
	r.want(r.do("POST", access.LoginPath, strings.NewReader("admin")), "400")
	var given struct{ AccessToken, TokenType string }
	if got := logIn("right"); json.Unmarshal([]byte(got.body), &given) != nil || got.StatusCode != http.StatusCreated {
		t.Fatal(got)
	}
	for _, path := range []string{"/in", "/fission-function/other", "/_version", "/nowhere", access.LoginPath} {
		r.want(path+" "+r.do("GET", path, nil).String(), path+" 401")
	}
	r.want(r.do("GET", healthPath, nil), "200")
	r.want(r.bearer(given.AccessToken), "200 [admin]")
	r.want(r.do("GET", "/keys", nil, "Authorization: "+given.TokenType+" "+given.AccessToken), "401")
	r.want(r.do("GET", "/keys", nil, "X-Api-Key: a-key"), "200 [ann]")

	later := &http1.Request{Header: http1.Header{{Name: "Authorization", Value: "Bearer " + given.AccessToken}}}
	if _, refusal := r.config.Login.Authenticate(later, time.Now().Add(61*time.Minute)); refusal == nil {
		t.Error("the token does not expire")
	}
	r.send(table.Update{Login: &table.Login{Digest: table.Digest("admin", "new")}})
	r.want(r.bearer(given.AccessToken), "401")
}

func TestAFunctionsTokenCallsItsOwnNamespaceAndNothingElse(t *testing.T) {
	r := newRig(t)
	r.serveCaller(protectedRoute("GET /in", withKeys()))
	with := func(namespace string) string {
		return api.TokenHeader + ": " + Variables(web.Peer{Token: token}, namespace)[1].Value
	}
	r.want(r.do("GET", "/call/default/fn/x", nil, with("default"), "X-Fission-Caller: root"), "200 [] [] []")
	r.want(r.do("GET", "/call/default/fn", nil, with("team")), "401")
	r.want(r.do("GET", "/call/team/../default/fn", nil, with("team")), "404")
	r.want(r.do("GET", "/call/team/fn", nil, with("team")), "404")
	r.want(r.do("GET", byName, nil, with("default")), "401")
	r.want(r.do("GET", "/call/default/fn", nil), "404")
}

func TestARouteTooBrokenToMatchStillProtectsItsFunction(t *testing.T) {
	r := newRig(t)
	for _, path := range []string{"", "/{", "no-slash"} {
		broken := protectedRoute("GET /in", table.Access{Authenticate: true})
		broken.Path = path
		r.serveCaller(broken)
		r.want(r.do("GET", "/fission-function/fn", nil), "401")
	}
}
