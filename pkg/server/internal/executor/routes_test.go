package executor

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/store"
	"fission.local/fission/pkg/server/internal/storage/store/storetest"
)

// The cache changes before its watch says so. Whichever route the executor then looks at first,
// the URL must pass from one to the other within that pass.
func TestAURLPassesBetweenRoutesInOneUpdate(t *testing.T) {
	s, cache := storetest.New(t)
	e := New(Config{Store: s, Cache: cache})
	defer e.conditions.queue.ShutDown()
	defer e.statuses.queue.ShutDown()
	create := func(obj api.Object) api.Object {
		api.Default(obj)
		created, err := s.Create(t.Context(), obj)
		if err != nil || cache.Await(t.Context(), store.Wrote(created)) != nil {
			t.Fatal("creating:", err)
		}
		return created
	}
	route := func(name string) api.Object {
		return create(&api.HTTPTrigger{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec:       api.HTTPTriggerSpec{RelativeURL: "/url", FunctionReference: api.FunctionReference{Name: "fn"}},
		})
	}
	lookAt := func(route api.Object, want string) {
		t.Helper()
		e.changed(api.KeyOf(route))
		e.pass()
		if served := e.routes.served(); len(served) != 1 || served[0].Key.Name != want {
			t.Fatalf("after a look at %s, %d routes serve, and not %s alone", route.GetName(), len(served), want)
		}
	}
	create(&api.Function{ObjectMeta: metav1.ObjectMeta{Name: "fn"}})
	first, second := route("a"), route("b")
	lookAt(first, "a")
	lookAt(second, "a")
	err := s.Delete(t.Context(), api.KindHTTPTrigger, "default", "a")
	if err != nil || cache.Await(t.Context(), store.Deleted(first)) != nil {
		t.Fatal("deleting:", err)
	}
	lookAt(first, "b")
}
