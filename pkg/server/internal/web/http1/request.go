package http1

import (
	"bytes"
	"io"
	"net/http"
	"time"

	"golang.org/x/net/http/httpguts"
)

const (
	// maxRequestBytes bounds a plain request, with its body.
	maxRequestBytes = 8 << 10
	// bodyWait is how long a plain request's body may follow its head.
	bodyWait = time.Second
)

// readRequest returns the plain request that received begins with, and its size there. It consumes nothing.
// With no request, the error says why the head did not arrive whole, if that is the reason.
func (c *conn) readRequest() (_ *http.Request, size int, _ error) {
	for waited := false; ; waited = true {
		var plain bool
		if size, plain = headSize(c.received); !plain || size == 0 && len(c.received) == len(c.buffer) {
			return nil, 0, nil
		} else if size > 0 {
			break
		}
		if !waited {
			_ = c.SetReadDeadline(time.Now().Add(c.server.full.ReadHeaderTimeout))
		}
		if err := c.fill(); err != nil {
			return nil, 0, err
		}
	}
	c.head.Reset(c.received[:size])
	c.parser.Reset(&c.head)
	request, err := http.ReadRequest(c.parser)
	if err != nil || !isPlain(request) || request.ContentLength > int64(len(c.buffer)-size) {
		return nil, 0, nil
	}
	end := size + int(request.ContentLength)
	if len(c.received) < end {
		_ = c.SetReadDeadline(time.Now().Add(bodyWait))
	}
	for len(c.received) < end {
		if c.fill() != nil {
			return nil, 0, nil
		}
	}
	if end > size {
		request.Body = io.NopCloser(bytes.NewReader(c.received[size:end]))
	}
	return request, end, nil
}

// headSize is zero until the empty line has come. In a plain head all lines end in CRLF, and none is folded.
func headSize(received []byte) (size int, plain bool) {
	for line := range bytes.Lines(received) {
		size += len(line)
		switch {
		case line[0] == ' ' || line[0] == '\t':
			return 0, false
		case line[len(line)-1] != '\n':
			return 0, true
		case !bytes.HasSuffix(line, []byte("\r\n")):
			return 0, false
		case len(line) == len("\r\n"):
			return size, true
		}
	}
	return 0, true
}

// isPlain also makes the checks that net/http's server adds to its parser's.
func isPlain(r *http.Request) bool {
	switch r.Method {
	case http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions:
	default:
		return false
	}
	if r.Proto != "HTTP/1.1" || r.RequestURI[0] != '/' || r.Close || r.TransferEncoding != nil ||
		r.Host == "" || !httpguts.ValidHostHeader(r.Host) {
		return false
	}
	for name := range r.Header { // The parser has checked the values, but lets a name have spaces.
		if name == "Expect" || name == "Upgrade" || !httpguts.ValidHeaderFieldName(name) {
			return false
		}
	}
	return true
}
