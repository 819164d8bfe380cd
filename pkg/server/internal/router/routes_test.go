package router

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"fission.local/fission/pkg/server/api"
)

func shelved(tb testing.TB, descriptions ...string) *routes {
	all := newRoutes()
	for _, description := range descriptions {
		r, err := compile(routeTo("fn", description))
		if err != nil {
			tb.Fatal(err)
		}
		all.put(r)
	}
	return &all
}

func TestTheMostSpecificRouteWins(t *testing.T) {
	descriptions := []string{
		"GET /*", "GET /app/*", "GET /app/deep*", "GET /app/exact", "GET /app/{name}", "GET /app/{id:[0-9]+}",
		"GET /app/{name}.json",
		"GET /files/{path:.*}", "GET /files/{name}", "GET example.com/app*", "POST /only", "PUT /only",
		"GET /{a:(x|y){2}}/{b:^z$}",
	}
	for range 2 {
		slices.Reverse(descriptions)
		all := shelved(t, descriptions...)
		for request, want := range map[string]string{
			"GET /app":                  "GET /app/* []",
			"GET /app/":                 "GET /app/* []",
			"GET /app/x/":               "GET /app/* []",
			"GET /apple":                "GET /* []",
			"GET /app/deep/er":          "GET /app/deep* []",
			"GET /app/exact":            "GET /app/exact []",
			"GET /app/bob":              "GET /app/{name} [bob]",
			"GET /app/42":               "GET /app/{id:[0-9]+} [42]",
			"GET /app/bob.json":         "GET /app/{name}.json [bob]",
			"GET /app/a%2Fb%20c":        "GET /app/{name} [a/b c]",
			"GET /app/a%0D%0Ab":         "GET /app/{name} [a%0D%0Ab]",
			"GET /files/a":              "GET /files/{name} [a]",
			"GET /files/a/b":            "GET /files/{path:.*} [a/b]",
			"GET /xy/z":                 "GET /{a:(x|y){2}}/{b:^z$} [xy z]",
			"GET EXAMPLE.com:80/app/42": "GET example.com/app* []",
			"GET example.com/files/a":   "GET /files/{name} [a]",
			"DELETE /only":              "allow [GET POST PUT]",
		} {
			method, address, _ := strings.Cut(request, " ")
			parsed, _ := url.Parse("http://" + address)
			found, allowed := all.match(hostName(parsed.Host), matchablePath(parsed), method)
			got := fmt.Sprint("allow ", allowed)
			if found.route != nil {
				got = fmt.Sprint(found.route.Key.Name, " ", found.parameters)
			}
			if got != want {
				t.Errorf("%s: got %q, want %q", request, got, want)
			}
		}
	}
}

func TestWeightsShareRequestsOut(t *testing.T) {
	entry := routeTo("", "GET /")
	entry.Targets = api.FunctionReference{Type: api.ReferenceByWeights,
		FunctionWeights: map[string]int{"a": 0, "b@2": 20, "c": 80}}.Targets()
	r, _ := compile(entry)
	counts := map[string]int{}
	for range 10_000 {
		counts[r.pick().Name]++
	}
	if counts["a"] != 0 || counts["b@2"] < 1600 || counts["b@2"] > 2400 || counts["b@2"]+counts["c"] != 10_000 {
		t.Error(counts)
	}
}

func TestLoadEndpointsAreKnownHoweverSpelt(t *testing.T) {
	for path, want := range map[string]bool{
		"/specialize": true, "/v2/specialize": true, "/V2/Specialize/": true, "//v2//specialize": true,
		"/x/../specialize": true,
		"/%73pecialize":    true, "/v2%2Fspecialize": true, `/v2\specialize`: true, "/v2;a/specialize;b": true,
		"/specialize#x": true, "/specialize.json": true,
		"/": false, "/specialized": false, "/a/specialize": false, "/v2": false,
	} {
		if isLoadEndpoint(path) != want {
			t.Errorf("%s: want %t", path, want)
		}
	}
}

// Whatever validation lets through must compile, and yield parameters that are safe in a header.
func FuzzTemplates(f *testing.F) {
	f.Add("/users/{id:[0-9]{2,3}}/{rest:.*}", "/users/12/a\r\nb")
	f.Add(`/{a:\Qx}`, "/x")
	f.Add(`/{a:^*}`, "/")
	f.Add("/{a}\xfc", "/")
	f.Add(`/{a:(?P<n>x)}{b:\\$}`, `/x\`)
	f.Fuzz(func(t *testing.T, template, path string) {
		trigger := &api.HTTPTrigger{
			Spec: api.HTTPTriggerSpec{RelativeURL: template, FunctionReference: api.FunctionReference{Name: "fn"}},
		}
		trigger.Name = "route"
		api.Default(trigger)
		if api.Validate(trigger) != nil {
			return
		}
		entry := routeTo("fn", "GET /")
		entry.Path = trigger.Spec.RelativeURL
		r, err := compile(entry)
		if err != nil {
			t.Fatal(err)
		}
		all := newRoutes()
		all.put(r)
		if found, _ := all.match("", path, "GET"); strings.ContainsAny(strings.Join(found.parameters, ""), "\r\n\x00") {
			t.Errorf("parameters %q", found.parameters)
		}
	})
}

func BenchmarkMatch(b *testing.B) {
	var descriptions []string
	for i := range 3334 {
		descriptions = append(descriptions, fmt.Sprint("GET /literal/", i), fmt.Sprint("GET /template/", i, "/{id}"),
			fmt.Sprint("GET /prefix/", i, "*"))
	}
	all := shelved(b, descriptions...)
	for _, path := range []string{"/literal/77", "/template/77/bob", "/prefix/77/a/b"} {
		b.Run(strings.Split(path, "/")[1], func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if found, _ := all.match("localhost", path, "GET"); found.route == nil {
					b.Fatal("no match")
				}
			}
		})
	}
}
