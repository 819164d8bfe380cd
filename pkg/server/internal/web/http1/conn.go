package http1

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"runtime/debug"
	"sync/atomic"
	"time"

	"fission.local/fission/pkg/server/internal/web/socket"
)

// firstRequestGrace is how long a server that drains waits for a new connection to begin its request.
const firstRequestGrace = 5 * time.Second

type conn struct {
	*socket.Conn
	accepted net.Conn
	server   *Server
	// ctx is that of all the connection's requests. It ends with the connection, or when its caller leaves.
	ctx    context.Context
	remote string
	// idleFrom is when it may be closed for a drain, in Unix nanoseconds. It is zero during a request.
	idleFrom atomic.Int64

	// received is what has been read and not yet served. It is the start of buffer.
	received, buffer []byte
	head             bytes.Reader
	parser           *bufio.Reader
	writer           *bufio.Writer
	out              joiner // Beneath the writer.

	response response
	watch    watch
}

func newConn(s *Server, accepted net.Conn) *conn {
	c := &conn{server: s, remote: accepted.RemoteAddr().String(), buffer: make([]byte, maxRequestBytes)}
	c.Conn, c.accepted, c.watch.conn, c.watch.after = socket.New(accepted), accepted, c, s.watchAfter
	c.ctx, c.watch.cancel = context.WithCancel(context.WithValue(context.WithValue(context.Background(),
		http.ServerContextKey, s.full), http.LocalAddrContextKey, accepted.LocalAddr()))
	c.response.header = http.Header{}
	c.out.to = c.Conn
	c.received, c.parser, c.writer = c.buffer[:0], bufio.NewReaderSize(&c.head, 512), bufio.NewWriter(&c.out)
	c.idleFrom.Store(time.Now().Add(firstRequestGrace).UnixNano())
	return c
}

// takeIfIdle reports whether the connection is idle, and if so keeps a request from beginning on it.
func (c *conn) takeIfIdle() bool {
	from := c.idleFrom.Load()
	return from > 0 && from <= time.Now().UnixNano() && c.idleFrom.CompareAndSwap(from, -1)
}

// serve returns when the connection should be closed, or at a request that is not plain.
func (c *conn) serve() (unusual bool) {
	defer c.watch.cancel()
	if !c.await(1, c.server.full.ReadHeaderTimeout) {
		return false
	}
	for {
		request, size, err := c.readRequest()
		if request == nil {
			return !errors.Is(err, os.ErrDeadlineExceeded) && !errors.Is(err, net.ErrClosed)
		}
		c.server.setState(c.accepted, http.StateActive)
		if !c.answer(request) {
			return false
		}
		c.consume(size)
		c.received = append(c.received, c.watch.take()...)
		c.server.setState(c.accepted, http.StateIdle)

		// As in net/http, a later request begins with its fourth byte, and old clients may add line ends to a POST.
		const lead = 4
		if len(c.received) < lead {
			c.idleFrom.Store(1)
		}
		if !c.await(lead, c.server.full.IdleTimeout) {
			return false
		}
		if request.Method == http.MethodPost {
			c.consume(lead - len(bytes.TrimLeft(c.received[:lead], "\r\n")))
		}
	}
}

// await reports whether so many bytes of a request have come, in time and before a drain has taken the connection.
func (c *conn) await(count int, timeout time.Duration) bool {
	_ = c.SetReadDeadline(time.Now().Add(timeout))
	for len(c.received) < count {
		if c.fill() != nil {
			return false
		}
	}
	return c.idleFrom.Swap(0) >= 0
}

func (c *conn) fill() error {
	n, err := c.Read(c.buffer[len(c.received):])
	c.received = c.buffer[:len(c.received)+n]
	return err
}

func (c *conn) consume(size int) { c.received = c.buffer[:copy(c.buffer, c.received[size:])] }

// answer reports whether the connection can take another request.
func (c *conn) answer(request *http.Request) (reusable bool) {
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
	*w = response{conn: c, header: w.header, length: -1}
	*request = *request.WithContext(c.ctx) // The copy stays on the stack.
	request.RemoteAddr = c.remote
	c.server.full.Handler.ServeHTTP(w, request)
	return w.finish()
}
