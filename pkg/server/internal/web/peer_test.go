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
