package access

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/table"
	"fission.local/fission/pkg/server/internal/web/http1"
)

var function = table.Key{Namespace: "default", Name: "fn"}

// routeOf reads "METHODS HOST/PATH[*] [OPTION]...", where an option is keep, inherit, limit or the one key that passes.
func routeOf(description string) *table.Route {
	words := strings.Fields(description)
	host, rest, _ := strings.Cut(words[1], "/")
	route := &table.Route{
		Key: table.Key{Namespace: "default", Name: description}, Host: host, Methods: strings.Split(words[0], ","),
		Targets: []api.WeightedTarget{{Target: api.Target{Function: "fn"}, Weight: 100}},
	}
	route.Path, route.Prefix = strings.CutSuffix("/"+rest, "*")
	for _, option := range words[2:] {
		switch option {
		case "keep":
			route.KeepPrefix = true
		case "inherit":
			route.Inherit = true
		case "limit":
			route.Access = &table.Access{Rate: table.Rate{Requests: 1000, Per: time.Second}}
		default:
			route.Access = &table.Access{Authenticate: true, Keys: map[string]string{table.Digest(option): option}}
		}
	}
	return route
}

func checkerOf(t interface{ Context() context.Context }, descriptions ...string) *Checker {
	c := NewChecker(Config{})
	for _, description := range descriptions {
		c.Update(t.Context(), &table.Update{Routes: []*table.Route{routeOf(description)}})
	}
	return c
}

// admitted names those who pass: "anybody", some of the keys, or "nobody".
func admitted(checks Checks) string {
	var keys []string
	for _, key := range []string{"anybody", "admin", "user"} {
		request := httptest.NewRequest(http.MethodGet, "/", nil)
		request.Header.Set("X-Api-Key", key)
		if _, refusal := checks.Authenticate(http1.FromStandard(request), nil, time.Now()); refusal == nil {
			keys = append(keys, key)
		}
	}
	return append(keys, "nobody")[0]
}

// by is who passes with a request that the router has matched to a route.
func (c *Checker) by(description, method, path string) string {
	route, inner := routeOf(description), path
	if !route.Prefix {
		inner = "/"
	} else if !route.KeepPrefix {
		inner = "/" + strings.TrimPrefix(strings.TrimPrefix(path, strings.TrimSuffix(route.Path, "/")), "/")
	}
	return admitted(c.ByRoute(route.Key, Request{method, path, inner}))
}

func TestWhoPassesByWhichRoute(t *testing.T) {
	const app, admin = "ANY shop/*", "GET shop/admin* keep admin"
	for _, test := range []struct {
		// The first route is the one that has matched.
		routes   []string
		requests map[string]string
	}{
		{[]string{app + " limit", admin}, map[string]string{
			"GET /ADMIN": "admin", "GET /Admin/x": "admin", "GET //admin": "admin", "GET //host/admin": "admin",
			"GET /x/../admin": "admin", "GET /x/..;/admin": "admin", "GET /admin;a=b/x": "admin", `GET /\admin`: "admin",
			"GET /%61dmin": "admin", "GET /admin.json": "admin", "GET /admin#x": "admin", "GET /admin\u00a0": "admin",
			"GET /admin\x85": "admin", "GET /admin\x00.png": "admin", "GET /admin" + EscapedSlash + "x": "admin",
			"POST /admin": "admin", "HEAD /admin": "admin", "PROPFIND /admin/x": "admin",
			"GET /": "anybody", "GET /administer": "anybody", "GET /x/admin": "anybody", "GET /.well-known/x": "anybody",
			"GET /100% sure": "anybody", "GET /naïve//x": "anybody",
		}},
		{[]string{app, "ANY /admin* admin"}, map[string]string{"GET /admin": "admin", "GET /": "anybody"}},
		{[]string{app, "ANY /* admin"}, map[string]string{"GET /": "admin", "PUT /x": "admin"}},
		{[]string{app, "ANY staff/* admin"}, map[string]string{"GET /x": "anybody"}},
		{[]string{"ANY www/*", app, admin}, map[string]string{"GET /admin/x": "admin", "GET /x": "anybody"}},
		{[]string{app + " user", "ANY /admin* admin"}, map[string]string{
			"GET /admin": "admin", "GET /ADMIN": "nobody", "GET /x": "user",
		}},
		{[]string{app, "DELETE shop/items/{id} admin"}, map[string]string{
			"GET /items/1": "anybody", "POST /items/1": "admin", "DELETE /Items/1/": "admin", "POST /items": "anybody",
			"DELETE /ITEMS/a" + EscapedSlash + "b": "admin",
		}},
		{[]string{"POST shop/admin*", admin}, map[string]string{"POST /admin/x": "anybody"}},
		{[]string{"ANY shop/admin/login* keep", app, admin}, map[string]string{
			"GET /admin/login": "anybody", "GET /admin/login/../users": "admin", "GET /admin/login/%2e%2e/users": "admin",
		}},
		{[]string{"GET /health", "ANY /* admin"}, map[string]string{"GET /health": "anybody"}},
		{[]string{"ANY /v2*", "ANY /shop*", "ANY /shop/admin* admin"}, map[string]string{
			"GET /v2/admin": "admin", "GET /v2/shop": "anybody",
		}},
		{[]string{"ANY /open*", "ANY /api* admin"}, map[string]string{"GET /open/api": "anybody"}},
		{[]string{"ANY /dev* inherit", app + " user"}, map[string]string{"GET /dev/x": "user"}},
		{[]string{"ANY /dev* inherit", app, admin}, map[string]string{"GET /dev/x": "anybody", "GET /dev/admin": "admin"}},
		{[]string{"ANY /dev* inherit", app, "ANY /* admin"}, map[string]string{"GET /dev/x": "admin"}},
		{[]string{"ANY /dev* inherit", app + " user", "ANY shop/files* keep"}, map[string]string{"GET /dev/x": "user"}},
		{[]string{"ANY /dev* inherit"}, map[string]string{"GET /dev": "anybody"}},
	} {
		c := checkerOf(t, test.routes...)
		for request, want := range test.requests {
			method, path, _ := strings.Cut(request, " ")
			if got := c.by(test.routes[0], method, path); got != want {
				t.Errorf("with %q, %q admits %s, want %s", test.routes, request, got, want)
			}
		}
	}
}

func TestAFunctionStaysClosedWithoutItsRoutes(t *testing.T) {
	const dev = "ANY /dev* inherit"
	c := checkerOf(t, dev)
	c.Update(t.Context(), &table.Update{Functions: []*table.Function{{Key: function, Protected: true}}})
	asTool, _ := c.AsTool(function, &table.Tool{Public: true}, nil)
	got := []string{admitted(c.ByName(function)), admitted(asTool), c.by(dev, "GET", "/dev")}
	if !slices.Equal(got, []string{"nobody", "nobody", "nobody"}) {
		t.Errorf("by name, as a tool and by dev's route it admits %v", got)
	}
}

// Go's own URL parser and path cleaner stand for a framework here.
func TestNoSpellingThatResolvesToAProtectedPathIsOpen(t *testing.T) {
	const app = "ANY /*"
	c := checkerOf(t, app, "GET /a/b* admin")
	pieces := []string{"/", "/", "/", "a", "A", "b", "B", "x", ".", "..", "%2e", "%2F", "%61", "%2561", "#", "%20"}
	rapid.Check(t, func(t *rapid.T) {
		for range 200 {
			sent := "/" + strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 2, 8).Draw(t, "path"), "")
			resolved, err := (&url.URL{Scheme: "http", Host: "app"}).Parse(sent)
			if err != nil {
				continue
			}
			seen := strings.ToLower(path.Clean(resolved.Path)) + "/"
			decoded, _ := url.PathUnescape(strings.ReplaceAll(sent, "%2F", EscapedSlash))
			if strings.HasPrefix(seen, "/a/b/") && c.by(app, "GET", decoded) != "admin" {
				t.Fatalf("%s is open, and may be read as %s", sent, seen)
			}
		}
	})
}

func TestTheOrderOfUpdatesDoesNotChangeWhoPasses(t *testing.T) {
	all := []string{
		"ANY shop/*", "ANY /* user", "GET shop/admin* keep admin", "ANY /v2*", "ANY /dev* inherit", "GET /admin limit",
	}
	rapid.Check(t, func(t *rapid.T) {
		c, present := NewChecker(Config{}), map[string]bool{}
		for _, description := range rapid.SliceOf(rapid.SampledFrom(all)).Draw(t, "toggled") {
			update := &table.Update{Routes: []*table.Route{routeOf(description)}}
			if present[description] && rapid.Bool().Draw(t, "removed") {
				update = &table.Update{RemovedRoutes: []table.Key{routeOf(description).Key}}
			}
			c.Update(t.Context(), update)
			present[description] = len(update.Routes) > 0
		}
		left := slices.DeleteFunc(slices.Clone(all), func(description string) bool { return !present[description] })
		fresh := checkerOf(t, left...)
		for _, description := range left {
			for _, below := range []string{"/x", "/admin"} {
				path := strings.TrimSuffix(routeOf(description).Path, "/") + below
				if got, want := c.by(description, "GET", path), fresh.by(description, "GET", path); got != want {
					t.Fatalf("%s admits %s, want %s", path, got, want)
				}
			}
		}
	})
}

func TestOnlyTrustedPeersSayWhereARequestCameFrom(t *testing.T) {
	for _, test := range []struct {
		networks string
		exposed  bool
		peer     string
		believed bool
	}{
		{"", false, "192.0.2.1:1", true}, {"", true, "127.0.0.1:1", false},
		{"10.0.0.0/8,fd00::/8", true, "10.1.2.3:1", true}, {"10.0.0.0/8,fd00::/8", true, "[fd00::1]:1", true},
		{"10.0.0.0/8", true, "[::ffff:10.0.0.1]:1", true}, {"10.0.0.0/8", false, "127.0.0.1:1", false},
	} {
		request := http1.FromStandard(&http.Request{RemoteAddr: test.peer, Header: http.Header{
			"Forwarded": {"x"}, "X-Forwarded-Host": {"x"}, "X_forwarded_proto": {"x"}, "Accept": {"x"},
		}})
		NewProxies(test.networks, test.exposed).DropUntrusted(request)
		if kept := len(request.Header); kept != map[bool]int{true: 4, false: 1}[test.believed] {
			t.Errorf("%+v: %v", test, request.Header)
		}
	}
}
