package table

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"pgregory.net/rapid"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/web"
)

func TestAnOldRouterHasExactlyTheUnprotectedFunctions(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		filter := newOldRouterFilter()
		functions, routes, held := map[Key]*Function{}, map[Key]*Route{}, map[Key]*Function{}
		for range 30 {
			update := &Update{Full: rapid.IntRange(0, 9).Draw(t, "full") == 0}
			if update.Full {
				clear(functions)
				clear(routes)
				clear(held)
			}
			key := Key{"default", rapid.SampledFrom([]string{"a", "a@2", "b"}).Draw(t, "function")}
			if delete(functions, key); rapid.Bool().Draw(t, "function exists") {
				functions[key] = &Function{Key: key}
				update.Functions = []*Function{functions[key]}
			} else {
				update.RemovedFunctions = []Key{key}
			}
			route := &Route{
				Key: Key{"default", rapid.SampledFrom([]string{"x", "y"}).Draw(t, "route")},
				Targets: []api.WeightedTarget{
					{Target: api.Target{Function: rapid.SampledFrom([]string{"a", "b"}).Draw(t, "target")}},
				},
				Access: rapid.SampledFrom([]*Access{nil, {Authenticate: true}}).Draw(t, "access"),
			}
			if delete(routes, route.Key); rapid.Bool().Draw(t, "route exists") {
				routes[route.Key], update.Routes = route, []*Route{route}
			} else {
				update.RemovedRoutes = []Key{route.Key}
			}

			got := filter.rewrite(update)
			for _, function := range got.Functions {
				held[function.Key] = function
			}
			for _, key := range got.RemovedFunctions {
				delete(held, key)
			}
			for _, sent := range got.Routes {
				if sent.Access != nil || (sent.Targets[0].Function == "") != (route.Access != nil) {
					t.Fatalf("for %+v it got %+v", route, sent)
				}
			}
			for _, name := range []string{"a", "a@2", "b"} {
				want := functions[Key{"default", name}]
				for _, route := range routes {
					if route.Access != nil && route.Targets[0].Function == name[:1] {
						want = nil
					}
				}
				if held[Key{"default", name}] != want {
					t.Fatalf("for %s it holds %v, want %v", name, held[Key{"default", name}], want)
				}
			}
		}
	})
}

func TestOnlyARouterThatSaysSoIsSentAccess(t *testing.T) {
	for _, old := range []bool{false, true} {
		executor := httptest.NewServer(web.Handler(func(w http.ResponseWriter, r *http.Request) error {
			if old {
				r.URL.RawQuery = "router=self" // All that the first release sends.
			}
			_, stream, err := Accept(w, r)
			if err != nil {
				return err
			}
			defer stream.Close()
			return stream.Send(&Update{
				Login: &Login{}, Functions: []*Function{{}}, Routes: []*Route{{Access: &Access{Authenticate: true}}},
			})
		}))
		defer executor.Close()
		stream, err := Dial(t.Context(), web.Peer{URL: executor.URL}, "self")
		if err != nil {
			t.Fatal(err)
		}
		defer stream.Close()
		got, err := stream.Receive()
		if err != nil || (got.Routes[0].Access == nil) != old || (len(got.Functions) == 0) != old {
			t.Errorf("old %v: got %+v (%v)", old, got, err)
		}
	}
}
