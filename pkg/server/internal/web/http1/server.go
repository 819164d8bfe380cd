// Package http1 serves the plainest HTTP/1.1 requests with less work than net/http's server, which starts a goroutine
// and wakes a thread for each, to see whether its caller leaves.
//
// At the first request that is not plain, a connection goes to net/http for good, with none of that request consumed.
// So this package never decides where an unusual request ends, and never refuses one.
//
// Unlike in net/http, a request's context lasts until its connection ends or goes to net/http.
package http1

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// Server has the methods of http.Server that serving and draining need.
type Server struct {
	// full takes the other connections. Its handler and its two timeouts apply here too.
	full     *http.Server
	setState func(net.Conn, http.ConnState)
	handover chan net.Conn
	closing  context.Context
	close    context.CancelFunc
	draining atomic.Bool
	// watchAfter is longer than most requests take, which then need no watching.
	watchAfter time.Duration

	mu    sync.Mutex
	conns map[*conn]struct{}
}

// New takes over a server that has not started, and has a Handler, ConnState, ReadHeaderTimeout and IdleTimeout.
func New(full *http.Server) *Server {
	s := &Server{full: full, setState: full.ConnState, handover: make(chan net.Conn), conns: map[*conn]struct{}{}}
	s.watchAfter = 100 * time.Millisecond
	s.closing, s.close = context.WithCancel(context.Background())
	full.ConnState = func(c net.Conn, state http.ConnState) {
		if state != http.StateNew { // It was new when it was accepted.
			s.setState(c.(*replayed).Conn, state)
		}
	}
	return s
}

// Serve accepts until the listener is closed. Its connections are served until Close.
func (s *Server) Serve(listener net.Listener) error {
	go func() { _ = s.full.Serve(handoverListener{s, listener.Addr()}) }()
	for {
		accepted, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return err
		} else if err != nil {
			time.Sleep(50 * time.Millisecond) // The process is out of descriptors.
			continue
		}
		c := newConn(s, accepted)
		s.setState(accepted, http.StateNew)
		s.mu.Lock()
		s.conns[c] = struct{}{}
		s.mu.Unlock()
		go s.serve(c)
	}
}

func (s *Server) serve(c *conn) {
	unusual := c.serve()
	s.mu.Lock()
	delete(s.conns, c)
	s.mu.Unlock()
	if unusual {
		_ = c.SetDeadline(time.Time{})
		select {
		case s.handover <- &replayed{c.accepted, c.received}:
			return
		case <-s.closing.Done():
		}
	}
	_ = c.Close()
	s.setState(c.accepted, http.StateClosed)
}

// SetKeepAlivesEnabled, with false, closes the idle connections, and each other after its request.
func (s *Server) SetKeepAlivesEnabled(enabled bool) {
	s.draining.Store(!enabled)
	s.full.SetKeepAlivesEnabled(enabled)
	if !enabled {
		s.closeWhere((*conn).takeIfIdle)
	}
}

// Close closes every connection.
func (s *Server) Close() error {
	s.close()
	s.closeWhere(func(*conn) bool { return true })
	return s.full.Close()
}

func (s *Server) closeWhere(chosen func(*conn) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.conns {
		if chosen(c) {
			_ = c.Close()
		}
	}
}

type handoverListener struct {
	server  *Server
	address net.Addr
}

func (l handoverListener) Addr() net.Addr { return l.address }
func (l handoverListener) Close() error   { return nil }

func (l handoverListener) Accept() (net.Conn, error) {
	select {
	case c := <-l.server.handover:
		return c, nil
	case <-l.server.closing.Done():
		return nil, net.ErrClosed
	}
}

// replayed is a connection from which some bytes have been read already.
type replayed struct {
	net.Conn
	read []byte
}

func (r *replayed) Read(data []byte) (int, error) {
	if len(r.read) == 0 {
		return r.Conn.Read(data)
	}
	n := copy(data, r.read)
	r.read = r.read[n:]
	return n, nil
}

// CloseWrite lets net/http deliver a refusal to a caller that is still sending.
func (r *replayed) CloseWrite() error {
	if half, ok := r.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return io.ErrClosedPipe
}
