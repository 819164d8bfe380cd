package web

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
)

// Direct is a transport to a handler in this process, which spares both sides the work of HTTP.
// It waits for the whole answer, and keeps only the start of its body.
type Direct struct {
	Handler   http.Handler
	BodyBytes int64
}

// RoundTrip gives the handler the request as a server would.
func (d Direct) RoundTrip(sent *http.Request) (response *http.Response, err error) {
	received := *sent
	received.RequestURI, received.RemoteAddr, received.Header = sent.URL.RequestURI(), "127.0.0.1:0", sent.Header.Clone()
	if received.URL, err = url.ParseRequestURI(received.RequestURI); err != nil {
		return nil, err
	}
	if sent.Method == http.MethodPost || sent.Method == http.MethodPut || sent.Method == http.MethodPatch {
		received.Header.Set("Content-Length", strconv.FormatInt(sent.ContentLength, 10))
	}
	answer := &directAnswer{header: http.Header{}, status: http.StatusOK, limit: d.BodyBytes}
	var body io.Reader = &answer.body
	defer func() {
		if cause := recover(); cause == http.ErrAbortHandler { //nolint:errorlint // As net/http compares it.
			body = io.MultiReader(body, brokenReader{})
		} else if cause != nil {
			panic(cause)
		}
		maps.DeleteFunc(answer.header, func(_ string, values []string) bool { return values == nil })
		response = &http.Response{
			StatusCode: answer.status, Status: strconv.Itoa(answer.status) + " " + http.StatusText(answer.status),
			Header: answer.header, Body: io.NopCloser(body),
		}
	}()
	d.Handler.ServeHTTP(answer, &received)
	return response, nil
}

type directAnswer struct {
	header http.Header
	status int
	body   bytes.Buffer
	limit  int64
}

func (a *directAnswer) Header() http.Header { return a.header }

// WriteHeader may first be called for an informational answer, so the last call counts.
func (a *directAnswer) WriteHeader(status int) { a.status = status }

func (a *directAnswer) Write(data []byte) (int, error) {
	a.body.Write(data[:min(int64(len(data)), a.limit-int64(a.body.Len()))])
	return len(data), nil
}

type brokenReader struct{}

func (brokenReader) Read([]byte) (int, error) { return 0, io.ErrUnexpectedEOF }
