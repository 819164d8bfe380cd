package router

import (
	"net/http"

	"golang.org/x/net/http/httpguts"
)

// appendTrailerHeaders announces the trailers of a request, without which many servers drop them, and
// passes on that its caller accepts trailers. Both headers concern one connection only.
func appendTrailerHeaders(h []byte, r *http.Request, forged func(name string) bool) []byte {
	for name := range r.Trailer {
		if r.ContentLength < 0 && httpguts.ValidHeaderFieldName(name) && !forged(name) {
			h = append(append(append(h, "Trailer: "...), name...), "\r\n"...)
		}
	}
	if httpguts.HeaderValuesContainsToken(r.Header["Te"], "trailers") {
		h = append(h, "TE: trailers\r\n"...)
	}
	return h
}
