package queue

import (
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/trigger"
)

// portable copies the headers that may pass between a message and a function. It leaves out
// those that describe one connection, those that only we may set, and those that HTTP cannot carry.
func portable(header http.Header) http.Header {
	kept := http.Header{}
	for name, values := range header {
		switch name = http.CanonicalHeaderKey(name); name {
		case "Connection", "Content-Length", "Date", "Expect", "Host", "Keep-Alive",
			"Proxy-Connection", "Te", "Trailer", "Transfer-Encoding", "Upgrade":
			continue
		}
		invalid := func(value string) bool { return !httpguts.ValidHeaderFieldValue(value) }
		ours := strings.HasPrefix(name, "X-Fission-")
		if !ours && httpguts.ValidHeaderFieldName(name) && !slices.ContainsFunc(values, invalid) {
			kept[name] = append(kept[name], values...)
		}
	}
	return kept
}

// messageHeader picks what is meant for the message from the headers of a request to publish.
func messageHeader(request http.Header) http.Header {
	header := trigger.CauseOf(request).AddTo(http.Header{}, api.MessageRequestHeader)
	if contentType := request.Get("Content-Type"); contentType != "" {
		header.Set("Content-Type", contentType)
	}
	for name, values := range request {
		if name, marked := strings.CutPrefix(name, api.MessageHeaderPrefix); marked && name != "" {
			header[name] = values
		}
	}
	return header
}
