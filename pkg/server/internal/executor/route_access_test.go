package executor

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/store"
	"fission.local/fission/pkg/server/internal/storage/store/storetest"
)

func TestAProtectedRouteThatCannotServeRefusesEverybody(t *testing.T) {
	s, cache := storetest.New(t)
	conditions := newConditions(s, cache)
	defer conditions.queue.ShutDown()
	routes := newRoutes(cache, conditions, api.Reference{})
	create := func(obj api.Object) api.Key {
		obj.SetNamespace("default")
		created, err := s.Create(t.Context(), obj)
		if err != nil || cache.Await(t.Context(), store.Wrote(created)) != nil {
			t.Fatal("creating:", err)
		}
		return api.KeyOf(created)
	}
	route := func(name, url, function string, access api.Access) *api.HTTPTrigger {
		return &api.HTTPTrigger{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: api.HTTPTriggerSpec{
			RelativeURL: url, Methods: []string{"GET", "POST"}, Access: access,
			FunctionReference: api.FunctionReference{Name: function},
		}}
	}
	create(&api.Function{ObjectMeta: metav1.ObjectMeta{Name: "fn"}})
	older := route("a", "/taken", "fn", api.Access{})
	older.Spec.Methods = []string{"GET"}
	create(older)
	stripped := route("stripped", "/stripped", "fn", api.Access{})
	stripped.Annotations = map[string]string{
		api.UnreadableAnnotation: "a route checks its callers, which needs a newer release of Fission",
	}
	shared := api.Access{OIDCIssuer: "https://accounts.google.com", OIDCAudience: "orders"}
	plain := api.Access{OIDCIssuer: "http://issuer.example.com", OIDCAudience: "orders"}

	for obj, want := range map[*api.HTTPTrigger]string{
		stripped:                                 "Invalid [GET POST]",
		route("shared", "/shared", "fn", shared): "IssuerUnsafe [GET POST]",
		route("plain", "/plain", "fn", plain):    "IssuerUnsafe [GET POST]",
		route("typo", "/typo", "fn", api.Access{RateLimit: "fast"}):     "Invalid [GET POST]",
		route("early", "/early", "later", api.Access{RateLimit: "1/s"}): "FunctionMissing [GET POST]",
		route("keys", "/keys", "fn", api.Access{APIKeys: "absent"}):     "SecretMissing [GET POST]",
		route("newer", "/taken", "fn", api.Access{RateLimit: "1/s"}):    "Conflict [POST]",
	} {
		key := create(obj)
		entry := routes.resolve(key).entry
		if entry == nil || entry.Access == nil || !entry.Access.Authenticate || len(entry.Access.Keys) > 0 ||
			entry.Access.Issuer != "" {
			t.Errorf("%s: the entry is %+v", obj.Name, entry)
		} else if got := fmt.Sprint(conditions.wanted[key].Reason, " ", entry.Methods); got != want {
			t.Errorf("%s: got %q, want %q", obj.Name, got, want)
		}
	}
}
