package gohost

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"fission.local/fission/pkg/server/api"
)

func ok(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "ok") }

func serve(handler http.Handler, request *http.Request) *httptest.ResponseRecorder {
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, request)
	return recorder
}

func TestEntrypoints(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("/", ok)
	plain, named, boxed, count := ok, http.HandlerFunc(ok), http.Handler(mux), 3
	var unset http.Handler
	var unsetFunc http.HandlerFunc
	symbols := Symbols{
		"Handler": ok, "Plain": &plain, "Named": &named, "Boxed": &boxed, "Mux": &mux,
		"Context": func(_ context.Context, w http.ResponseWriter, r *http.Request) { ok(w, r) },
		"Count":   &count, "Unset": &unset, "UnsetFunc": &unsetFunc,
	}
	for _, name := range []string{"", "main.Handler", "Plain", "Named", "Boxed", "Mux", "Context"} {
		if handler, err := symbols.find(Load{Entrypoint: name}); err != nil ||
			serve(handler, httptest.NewRequest(http.MethodGet, "/", nil)).Body.String() != "ok" {
			t.Errorf("%q does not serve: %v", name, err)
		}
	}
	for _, name := range []string{"handler", "Count", "Unset", "UnsetFunc"} {
		if _, err := symbols.find(Load{Entrypoint: name}); err == nil || !strings.HasSuffix(err.Error(),
			"Boxed, Context, Handler, Mux, Named, Plain") {
			t.Errorf("%q: %v", name, err)
		}
	}
}

func TestGuardRefuses(t *testing.T) {
	guard := newGuard(Load{UID: "ours", BodyBytes: 4}, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		panic("boom")
	}))
	stray := httptest.NewRequest(http.MethodGet, "/", nil)
	stray.Header.Set(UIDHeader, "theirs")
	if got := serve(guard, stray); got.Code != http.StatusMisdirectedRequest ||
		got.Header().Get(MisdirectedHeader) != "1" {
		t.Errorf("another function's request got %d", got.Code)
	}
	if got := serve(guard,
		httptest.NewRequest(http.MethodPost, "/", strings.NewReader("12345"))); got.Code != http.StatusRequestEntityTooLarge {
		t.Errorf("a large body got %d", got.Code)
	}
	got := serve(guard, httptest.NewRequest(http.MethodGet, "/", nil))
	if cause, _ := url.QueryUnescape(got.Header().Get(api.ErrorHeader)); got.Code != 500 ||
		!strings.Contains(cause, "boom") || !strings.Contains(cause, "gohost_test.go") {
		t.Errorf("a panic got %d: %s", got.Code, cause)
	}
}

func TestAPanicAfterTheAnswerBeganBreaksIt(t *testing.T) {
	server := httptest.NewServer(newGuard(Load{}, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ok(w, r)
		w.(http.Flusher).Flush()
		panic("late")
	})))
	defer server.Close()
	response, err := server.Client().Get(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if body, err := io.ReadAll(response.Body); err == nil {
		t.Errorf("%q passed for a whole answer", body)
	}
}

func TestRequestsBeyondTheLimitWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var begun atomic.Int32
		guard := newGuard(Load{Requests: 2}, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
			begun.Add(1)
			time.Sleep(time.Second)
		}))
		var callers sync.WaitGroup
		for range 5 {
			callers.Go(func() { serve(guard, httptest.NewRequest(http.MethodGet, "/", nil)) })
		}
		synctest.Wait()
		first := begun.Load()
		callers.Wait()
		if first != 2 || begun.Load() != 5 {
			t.Errorf("%d began at once, and %d in all", first, begun.Load())
		}
	})
}
