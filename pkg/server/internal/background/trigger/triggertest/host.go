// Package triggertest runs triggers on a real store, with a handler in place of the router.
package triggertest

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/trigger"
	"fission.local/fission/pkg/server/internal/storage/store"
	"fission.local/fission/pkg/server/internal/storage/store/storetest"
	"fission.local/fission/pkg/server/internal/web"
)

// NewHost uses no socket, so it works under synctest.
func NewHost(t *testing.T, router http.HandlerFunc) trigger.Host {
	s, cache := storetest.New(t)
	return trigger.Host{Store: s, Cache: cache, Grace: time.Minute, Router: trigger.Router{
		Peer: web.Peer{URL: "http://router", Token: "internal"}, Transport: transport(router),
	}}
}

type transport http.HandlerFunc

func (handle transport) RoundTrip(request *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	handle(recorder, request)
	return recorder.Result(), nil
}

// Start runs a component until stop is called or the test ends.
func Start(t *testing.T, run func(ctx context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var group sync.WaitGroup
	group.Go(func() { run(ctx) })
	stop = func() {
		cancel()
		group.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// Create stores an object under a name, in the default namespace unless it has another.
// It returns once the cache has it, as each kind reaches the cache at its own pace.
func Create[T api.Object](t *testing.T, host trigger.Host, name string, obj T) T {
	t.Helper()
	obj.SetName(name)
	api.Default(obj)
	created, err := host.Store.Create(t.Context(), obj)
	if err == nil {
		err = host.Cache.Await(t.Context(), store.Wrote(created))
	}
	if err != nil {
		t.Fatal(err)
	}
	return created.(T)
}

// Latest reads an object again.
func Latest[T api.Object](t *testing.T, host trigger.Host, obj T) T {
	t.Helper()
	latest, err := host.Store.Get(t.Context(), api.KindOf(obj), obj.GetNamespace(), obj.GetName())
	if err != nil {
		t.Fatal(err)
	}
	return latest.(T)
}

// Change updates an object, whatever happens to its status meanwhile.
func Change[T api.Object](t *testing.T, host trigger.Host, obj T, change func(T)) {
	t.Helper()
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		latest := Latest(t, host, obj)
		change(latest)
		_, err := host.Store.Update(t.Context(), latest)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

// AwaitReason returns an object's Ready condition, once that has the reason.
func AwaitReason(t *testing.T, host trigger.Host, obj api.Object, reason string) (ready metav1.Condition) {
	t.Helper()
	Eventually(t, "the reason "+reason, func() bool {
		if found := meta.FindStatusCondition(api.StatusOf(Latest(t, host, obj)).Conditions,
			api.ConditionReady); found != nil {
			ready = *found
		}
		return ready.Reason == reason
	})
	return ready
}

// Eventually fails the test unless a condition becomes true.
func Eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting for %s", what)
		}
	}
}
