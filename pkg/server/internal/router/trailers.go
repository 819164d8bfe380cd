package router

import (
	"net/http"

	"golang.org/x/net/http/httpguts"

	"fission.local/fission/pkg/server/internal/router/access"
)

// passesAsTrailer is stricter than for a header, since some servers add a request's trailers to its headers.
func (c *call) passesAsTrailer(name string) bool {
	return httpguts.ValidHeaderFieldName(name) && !c.forged(name) && !access.IsForwarding(name) && name != "Host" &&
		name != "Content-Length" && !hopByHop(name, nil)
}

// announceTrailers names those of the request, without which many servers drop them, and passes on that its caller
// accepts trailers. Both headers concern one connection only.
func (c *call) announceTrailers(h head) head {
	for name := range c.request.Trailer() {
		if c.request.ContentLength < 0 && c.passesAsTrailer(name) {
			h = h.line("Trailer: ", name)
		}
	}
	if c.request.Header.HasToken("Te", "trailers") {
		h = h.line("TE: trailers")
	}
	return h
}

// copyTrailer gives the caller the trailers of the function's answer, announced or not.
func (c *call) copyTrailer(trailer http.Header) {
	if len(trailer) == 0 {
		return
	}
	_ = c.control.Flush() // Or a short answer would be given a length, which leaves no room for them.
	header := c.writer.Header()
	for name, values := range trailer {
		delete(header, name) // A header of that name has been sent, and would be sent again.
		if !c.withheld(name) {
			header[http.TrailerPrefix+name] = values
		}
	}
}
