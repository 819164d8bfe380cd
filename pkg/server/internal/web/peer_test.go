package web_test

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"fission.local/fission/pkg/server/internal/web"
)

func TestAProxiedRequestIsSentOnceThoughItsConnectionBreaks(t *testing.T) {
	for _, method := range []string{
		http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodPost,
	} {
		var calls atomic.Int32
		peer := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
			if calls.Add(1) > 1 {
				panic(http.ErrAbortHandler)
			}
		}))
		proxy := web.Peer{URL: peer.URL}.Proxy("the peer", "", "")
		// Only a connection that was used before gets a request repeated.
		for _, method := range []string{http.MethodPost, method} {
			request := httptest.NewRequest(method, "/", nil)
			if method == http.MethodPost {
				request.Header.Set("Idempotency-Key", "1")
			}
			proxy.ServeHTTP(httptest.NewRecorder(), request)
		}
		peer.Close()
		if calls.Load() != 2 {
			t.Errorf("a %s was sent %d times", method, calls.Load()-1)
		}
	}
}

func TestAConnectionToAStrangerIsNotKept(t *testing.T) {
	callers := make(chan string, 2)
	stranger := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		callers <- r.RemoteAddr
		http.NotFound(w, r)
	}))
	defer stranger.Close()
	for range 2 {
		if err := (web.Peer{URL: stranger.URL}).Call(t.Context(), http.MethodPost, "/", nil, nil); err == nil {
			t.Error("a 404 was taken for an answer")
		}
	}
	if first := <-callers; first == <-callers {
		t.Errorf("both requests came from %s", first)
	}
}
