package sendonce

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
)

// arrivals sends a request on a reused connection, which the server then drops. It describes each time that it came.
func arrivals(t *testing.T, method, header, body string, prepare func(*http.Request)) (seen []string) {
	arrived := make(chan string, 10)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/drop" {
			content, _ := io.ReadAll(r.Body)
			arrived <- fmt.Sprint(r.Method, r.Header, r.TransferEncoding, string(content))
			panic(http.ErrAbortHandler)
		}
	}))
	defer server.Close()
	first, err := server.Client().Get(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	first.Body.Close()
	request, err := http.NewRequestWithContext(t.Context(), method, server.URL+"/drop", strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set(header, "1")
	prepare(request)
	if response, err := server.Client().Do(request); err == nil {
		response.Body.Close()
		t.Fatal("the dropped request was answered")
	}
	for len(arrived) > 0 {
		seen = append(seen, <-arrived)
	}
	return seen
}

func TestAGuardedRequestArrivesOnceAndUnaltered(t *testing.T) {
	repeated := 0
	for _, method := range strings.Fields("GET HEAD OPTIONS TRACE POST PUT PATCH DELETE PURGE") {
		for _, header := range []string{"Other", "Idempotency-Key", "X-Idempotency-Key"} {
			for _, body := range []string{"", "text"} {
				plain := arrivals(t, method, header, body, func(*http.Request) {})
				repeated += len(plain) - 1
				if got := arrivals(t, method, header, body, Guard); !slices.Equal(got, plain[:1]) {
					t.Errorf("got %q, want %q", got, plain[:1])
				}
			}
		}
	}
	if repeated == 0 {
		t.Error("no request was repeated without the guard, so this test shows nothing")
	}
}
