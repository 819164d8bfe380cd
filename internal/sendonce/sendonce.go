// Package sendonce keeps http.Transport from sending a request twice.
package sendonce

import (
	"io"
	"net/http"
	"slices"
	"strings"
)

// Guard prepares an outgoing request. When a reused connection breaks, Transport sends again what looks idempotent,
// although the server may have run it. Only a body that it cannot rewind stops that.
func Guard(r *http.Request) {
	if !looksIdempotent(r) {
		return
	}
	r.GetBody = nil
	if r.Body != nil && r.Body != http.NoBody {
		return
	}
	r.Body = io.NopCloser(strings.NewReader(""))
	r.TransferEncoding = []string{"identity"} // The empty body would otherwise be sent in chunks.
	if slices.Contains([]string{http.MethodPost, http.MethodPut, http.MethodPatch}, r.Method) {
		// Servers expect a length with these. Transport no longer knows it, and drops the header in its usual spelling.
		r.Header["content-length"] = []string{"0"}
	}
}

func looksIdempotent(r *http.Request) bool {
	safe := []string{http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace}
	_, hasKey := r.Header["Idempotency-Key"]
	_, hasOlderKey := r.Header["X-Idempotency-Key"]
	return hasKey || hasOlderKey || slices.Contains(safe, r.Method)
}
