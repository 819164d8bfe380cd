package http1

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"runtime/debug"
	"sync/atomic"
	"time"
)

const (
	// firstRequestGrace is how long a server that drains waits for a new connection to begin its request.
	firstRequestGrace = 5 * time.Second
	// bufferBytes bounds a plain request with its body, unless the head alone is larger.
	bufferBytes = 8 << 10
	// bodyWait is how long a plain request's body may follow its head.
	bodyWait = time.Second
)

type conn struct {
	caller
	accepted net.Conn
	server   *Server
	// idleFrom is when it may be closed for a drain, in Unix nanoseconds. It is zero during a request.
	idleFrom atomic.Int64

	// received is what has been read and not yet served. It is the start of buffer.
	received, buffer []byte
	writer           *bufio.Writer
	out              joiner // Beneath the writer.

	// These serve for one request after another. The request's context ends with the connection.
	request  Request
	url      url.URL
	body     body
	response response
	watch    watch
}

type body struct{ bytes.Reader }

func (*body) Close() error { return nil }

func newConn(s *Server, accepted net.Conn) *conn {
	c := &conn{server: s, accepted: accepted, buffer: make([]byte, bufferBytes)}
	c.Conn.Conn, c.out.to = accepted, &c.caller
	c.received, c.writer = c.buffer[:0], bufio.NewWriter(&c.out)
	c.request = Request{
		RemoteAddr: accepted.RemoteAddr().String(), ProtoMajor: 1, ProtoMinor: 1, URL: &c.url,
		text: &text{}, alarm: &alarm{},
	}
	c.watch.caller, c.watch.after = &c.caller, s.watchAfter
	c.request.ctx, c.watch.cancel = context.WithCancel(context.WithValue(context.WithValue(context.Background(),
		http.ServerContextKey, s.full), http.LocalAddrContextKey, accepted.LocalAddr()))
	c.response.header = http.Header{}
	c.idleFrom.Store(time.Now().Add(firstRequestGrace).UnixNano())
	return c
}

// takeIfIdle reports whether the connection is idle, and if so keeps a request from beginning on it.
func (c *conn) takeIfIdle() bool {
	from := c.idleFrom.Load()
	return from > 0 && from <= time.Now().UnixNano() && c.idleFrom.CompareAndSwap(from, -1)
}

// serve returns StateClosed when the connection should be closed, or StateHijacked.
func (c *conn) serve() http.ConnState {
	defer c.watch.cancel()
	if !c.await(1, c.server.full.ReadHeaderTimeout) {
		return http.StateClosed
	}
	for {
		if state := c.serveRequest(); state != http.StateIdle {
			return state
		}
		c.server.setState(c.accepted, http.StateIdle)
		if len(c.buffer) > bufferBytes && len(c.received) == 0 {
			c.resize(bufferBytes)
			c.request.Header = nil
		}
		// As in net/http, a later request begins with its fourth byte, and old clients may add line ends to a POST.
		const lead = 4
		if len(c.received) < lead {
			c.idleFrom.Store(1)
		}
		if !c.await(lead, c.server.full.IdleTimeout) {
			return http.StateClosed
		}
		if c.request.Method == http.MethodPost {
			c.consume(lead - len(bytes.TrimLeft(c.received[:lead], "\r\n")))
		}
	}
}

// serveRequest returns the connection's state after the request that received begins with.
func (c *conn) serveRequest() http.ConnState {
	r := &c.request
	head, err := c.readHead()
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded), errors.Is(err, net.ErrClosed):
		return http.StateClosed
	case head == 0 || !r.parse(c.received[:head], &c.url) || r.ContentLength >= forGood-maxHeadBytes:
		return c.lend(forGood)
	}
	size := int64(head) + r.ContentLength
	if !isPlain(r) || !c.readBody(size) {
		return c.lend(size)
	}
	r.Body = http.NoBody
	if r.ContentLength > 0 {
		c.body.Reset(c.received[head:size])
		r.Body = &c.body
	}
	c.server.setState(c.accepted, http.StateActive)
	if !c.answer() {
		return http.StateClosed
	}
	c.consume(int(size))
	c.received = append(c.received, c.watch.take()...)
	return http.StateIdle
}

func isPlain(r *Request) bool {
	switch r.Method {
	case http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions:
		return !r.Header.Has("Expect")
	}
	return false
}

// readHead returns the size of the head that received begins with. That is zero if it is not plain, or broke off.
func (c *conn) readHead() (int, error) {
	checked := 0 // Whole lines, which a head that trickles in must not have checked again and again.
	for waited := false; ; waited = true {
		if size, plain := headSize(c.received[checked:]); size > 0 {
			return checked + size, nil
		} else if !plain || len(c.received) == maxHeadBytes {
			return 0, nil
		}
		checked += bytes.LastIndexByte(c.received[checked:], '\n') + 1
		if len(c.received) == len(c.buffer) {
			c.resize(2 * len(c.buffer))
		}
		if !waited {
			_ = c.SetReadDeadline(time.Now().Add(c.server.full.ReadHeaderTimeout))
		}
		if err := c.fill(); err != nil {
			return 0, err
		}
	}
}

// readBody reports whether a request of that size fits in the buffer, and has come in time.
func (c *conn) readBody(size int64) bool {
	if size > int64(len(c.buffer)) {
		return false
	}
	if len(c.received) < int(size) {
		_ = c.SetReadDeadline(time.Now().Add(bodyWait))
	}
	return c.fillTo(int(size))
}

// await reports whether so many bytes of a request have come, in time and before a drain has taken the connection.
func (c *conn) await(count int, timeout time.Duration) bool {
	_ = c.SetReadDeadline(time.Now().Add(timeout))
	return c.fillTo(count) && c.idleFrom.Swap(0) >= 0
}

func (c *conn) fillTo(count int) bool {
	for len(c.received) < count {
		if c.fill() != nil {
			return false
		}
	}
	return true
}

func (c *conn) fill() error {
	n, err := c.Read(c.buffer[len(c.received):])
	c.received = c.buffer[:len(c.received)+n]
	return err
}

func (c *conn) consume(size int) { c.received = c.buffer[:copy(c.buffer, c.received[size:])] }

func (c *conn) resize(size int) {
	c.buffer = make([]byte, size)
	c.consume(0)
}

// answer reports whether the connection can take another request.
func (c *conn) answer() (reusable bool) {
	c.expectAnswer()
	c.watch.begin()
	defer c.watch.end()
	defer func() {
		if cause := recover(); cause != nil {
			_ = c.writer.Flush()
			if cause != http.ErrAbortHandler { //nolint:errorlint // As net/http compares it.
				slog.Error("a request's handler panicked", "cause", cause, "stack", string(debug.Stack()))
			}
		}
	}()
	w := &c.response
	clear(w.header)
	*w = response{conn: c, header: w.header, fields: w.fields[:0], length: -1}
	c.server.handler(w, &c.request)
	return w.finish()
}
