package router

import (
	"net/url"
	"strings"
	"testing"

	"golang.org/x/net/http/httpguts"

	"fission.local/fission/pkg/server/api"
)

// validRoute compiles a route as a user would write it, or returns nil if the API refuses it.
func validRoute(t *testing.T, name, path string, prefix bool) *route {
	trigger := &api.HTTPTrigger{Spec: api.HTTPTriggerSpec{FunctionReference: api.FunctionReference{Name: "fn"}}}
	trigger.Name = name
	if prefix {
		trigger.Spec.Prefix = path
	} else {
		trigger.Spec.RelativeURL = path
	}
	api.Default(trigger)
	if api.Validate(trigger) != nil {
		return nil
	}
	entry := routeTo("fn", "GET /")
	entry.Key.Name, entry.Path, entry.Prefix = name, trigger.Spec.Path(), prefix
	compiled, err := compile(entry)
	if err != nil {
		t.Fatalf("%q is valid, and does not compile: %v", path, err)
	}
	return compiled
}

// covers says whether a route matches a path, without the index.
func covers(r *route, path string) bool {
	switch {
	case r.Prefix:
		return strings.HasPrefix(path+"/", strings.TrimSuffix(r.Path, "/")+"/")
	case r.pattern != nil:
		return r.pattern.MatchString(path)
	}
	return path == r.Path
}

// The index finds a route whenever one covers the request, and what the function then gets is fit to be sent.
func FuzzMatching(f *testing.F) {
	f.Add("/u/{name}", "/u", "/u/Zo%C3%AB")
	f.Add("/files/{path:.*}", "/files/a/", "/files/a%2Fb/c?x=1")
	f.Add("/a{x}/{y:[0-9]{2}}.json", "/", "/ab/12.json")
	f.Add("/é/{a}", "/é", "/%C3%A9/%0d%0a")
	f.Add("//", "//", "///")
	f.Fuzz(func(t *testing.T, template, prefix, uri string) {
		address, err := url.ParseRequestURI(uri)
		if err != nil || !strings.HasPrefix(uri, "/") {
			return
		}
		all, path, covered := newRoutes(), matchablePath(address), false
		for _, r := range []*route{validRoute(t, "a", template, false), validRoute(t, "b", prefix, true)} {
			if r != nil {
				all.put(r)
				covered = covered || covers(r, path)
			}
		}
		found, _ := all.match("", path, "GET")
		if (found.route != nil) != covered || covered && !covers(found.route, path) {
			t.Fatalf("found %+v for %q, which a route covers: %t", found.route, path, covered)
		}
		for i, value := range found.parameters {
			if !httpguts.ValidHeaderFieldName(found.route.headers[i]) || !httpguts.ValidHeaderFieldValue(value) {
				t.Errorf("the header %q: %q cannot be sent", found.route.headers[i], value)
			}
		}
		if covered && found.route.Prefix {
			written, _, _ := strings.Cut(uri, "?")
			rest, _ := url.PathUnescape(dropSegments(written, found.route.segments))
			whole := found.route.index.path + rest
			if whole != address.Path && whole != address.Path+"/" {
				t.Errorf("below %q, the function sees %q of %q", prefix, rest, address.Path)
			}
		}
	})
}
