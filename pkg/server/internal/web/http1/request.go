package http1

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"sync"
)

// Handler serves a request, whichever server has read it. It may keep the request's strings after it has returned,
// but nothing else of its arguments.
type Handler func(http.ResponseWriter, *Request)

// ServeHTTP serves a request that net/http has read.
func (h Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) { h(w, FromStandard(r)) }

// Request is the part of http.Request that a proxy needs, with the same meanings.
type Request struct {
	Method, RequestURI, Host, RemoteAddr string
	ProtoMajor, ProtoMinor               int
	URL                                  *url.URL
	Header                               Header
	// ContentLength is -1 if the length is not known.
	ContentLength int64
	Body          io.ReadCloser
	Chunked, TLS  bool

	ctx      context.Context
	standard *http.Request // Nil for a plain request.
	text     *text         // Nil for any other.
	alarm    *alarm
}

// FromStandard converts a request that net/http has read.
func FromStandard(r *http.Request) *Request {
	return &Request{
		Method: r.Method, RequestURI: r.RequestURI, Host: r.Host, RemoteAddr: r.RemoteAddr,
		ProtoMajor: r.ProtoMajor, ProtoMinor: r.ProtoMinor, URL: r.URL,
		Header: make(Header, 0, len(r.Header)).appendMap(r.Header), ContentLength: r.ContentLength, Body: r.Body,
		Chunked: r.TransferEncoding != nil, TLS: r.TLS != nil, ctx: r.Context(), standard: r, alarm: &alarm{},
	}
}

// Standard is the request as it is now, for a handler that needs net/http's type.
func (r *Request) Standard() *http.Request {
	from := r.standard
	if from == nil {
		address := *r.URL
		from = &http.Request{
			Method: r.Method, RequestURI: r.RequestURI, Host: r.Host, RemoteAddr: r.RemoteAddr, URL: &address,
			Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, ContentLength: r.ContentLength, Body: r.Body,
		}
	}
	standard := from.WithContext(r.ctx)
	standard.Header = r.Header.addTo(http.Header{})
	return standard
}

// Context ends when the caller leaves. Unlike in net/http, it may outlast the request.
func (r *Request) Context() context.Context { return r.ctx }

// Trailer has the names that the request announces, and once its body has been read, their values.
func (r *Request) Trailer() http.Header {
	if r.standard == nil {
		return nil
	}
	return r.standard.Trailer
}

// Keep is string(data), mostly without an allocation.
func (r *Request) Keep(data []byte) string {
	if r.text == nil {
		return string(data)
	}
	return r.text.keep(data)
}

// alarm is context.AfterFunc, registered once for all the requests of a connection.
type alarm struct {
	mu         sync.Mutex
	ring       func()
	unregister func() bool
}

// OnLeaving has a function called if the request's context ends before Stayed is called. It may be called twice.
func (r *Request) OnLeaving(ring func()) {
	a := r.alarm
	a.mu.Lock()
	defer a.mu.Unlock()
	a.ring = ring
	if r.ctx.Err() != nil {
		ring()
	} else if a.unregister == nil {
		a.unregister = context.AfterFunc(r.ctx, a.fire)
	}
}

func (a *alarm) fire() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.ring != nil {
		a.ring()
	}
}

// Stayed ends OnLeaving, whose function does not run after that. It reports whether the caller is still there.
func (r *Request) Stayed() bool {
	a := r.alarm
	a.mu.Lock()
	defer a.mu.Unlock()
	a.ring = nil
	if r.standard != nil && a.unregister != nil { // Its context may be one that lasts, such as a trigger's.
		a.unregister()
		a.unregister = nil
	}
	return r.ctx.Err() == nil
}
