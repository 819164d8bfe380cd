package web

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// Limit bounds the connections of some TCP listeners together. At the limit, a
// new connection replaces one that has no request under way, so that clients
// which only hold connections open cannot keep others out. With none such, it gets a 503.
type Limit struct {
	limit int

	mu   sync.Mutex
	open map[*limitedConn]struct{}
	// refused holds the latest connections that got the 503, so that only so many stay open. Oldest is a place in it.
	refused [128]net.Conn
	oldest  int
}

// refusalLinger is how long a refused client may go on sending.
const refusalLinger = 2 * time.Second

// NewLimit allows so many connections.
func NewLimit(limit int) *Limit { return &Limit{limit: limit, open: map[*limitedConn]struct{}{}} }

// Apply returns the listener to give to Serve.
func (l *Limit) Apply(listener net.Listener) net.Listener { return &limitedListener{listener, l} }

type limitedListener struct {
	net.Listener
	*Limit
}

type limitedConn struct {
	*net.TCPConn
	listener  *limitedListener
	idleSince atomic.Int64 // Zero during a request.
}

func (l *limitedListener) Accept() (net.Conn, error) {
	for {
		accepted, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		conn := &limitedConn{TCPConn: accepted.(*net.TCPConn), listener: l}
		if l.admit(conn) {
			return conn, nil
		}
		l.refuse(conn.TCPConn)
	}
}

// refuse reads what the client sends before it closes. Unread data would cause a reset, which can destroy the answer.
func (l *Limit) refuse(conn *net.TCPConn) {
	l.mu.Lock()
	oldest := l.refused[l.oldest]
	l.refused[l.oldest] = conn
	l.oldest = (l.oldest + 1) % len(l.refused)
	l.mu.Unlock()
	if oldest != nil {
		_ = oldest.Close()
	}
	go func() {
		defer conn.Close()
		// Some clients drop an answer that comes before they have begun their request.
		_ = conn.SetReadDeadline(time.Now().Add(refusalLinger / 20))
		_, _ = conn.Read(make([]byte, 1))
		_ = conn.SetDeadline(time.Now().Add(refusalLinger))
		message := fmt.Sprintf("%d clients are connected, which is the limit (--max-connections)\n", l.limit)
		_, _ = fmt.Fprintf(conn, "HTTP/1.1 503 Service Unavailable\r\nRetry-After: 1\r\nConnection: close\r\n"+
			"Content-Length: %d\r\n\r\n%s", len(message), message)
		_ = conn.CloseWrite()
		_, _ = io.Copy(io.Discard, conn)
	}()
}

func (l *Limit) admit(conn *limitedConn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.open) >= l.limit {
		idlest := l.idlest()
		if idlest == nil {
			return false
		}
		delete(l.open, idlest)
		_ = idlest.TCPConn.Close()
	}
	l.open[conn] = struct{}{}
	return true
}

// idlest looks at a sample, which a map's random order makes a fair one.
func (l *Limit) idlest() (idlest *limitedConn) {
	sample, earliest := 256, time.Now().UnixNano()
	for conn := range l.open {
		if since := conn.idleSince.Load(); since != 0 && since < earliest {
			idlest, earliest = conn, since
		}
		sample--
		if sample == 0 {
			break
		}
	}
	return idlest
}

func (c *limitedConn) Close() error {
	c.listener.mu.Lock()
	delete(c.listener.open, c)
	c.listener.mu.Unlock()
	return c.TCPConn.Close()
}

// trackState relies on a connection becoming active only once a request's headers are whole.
func trackState(conn net.Conn, state http.ConnState) {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	limited, ok := conn.(*limitedConn)
	switch {
	case !ok:
	case state == http.StateNew || state == http.StateIdle:
		limited.idleSince.Store(time.Now().UnixNano())
	default:
		limited.idleSince.Store(0)
	}
}
