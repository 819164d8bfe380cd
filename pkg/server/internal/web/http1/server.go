// Package http1 reads and writes the plainest HTTP/1.1 messages with less work than net/http, which builds a dozen
// objects for each, and starts a goroutine for each request to see whether its caller leaves. A handler gets the
// same Request whichever of the two has read it.
//
// A request that is not plain goes to net/http with none of it consumed, so this package never refuses one. If its
// head says beyond doubt where it ends, the connection then comes back. Otherwise it stays with net/http.
package http1

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// Server has the methods of http.Server that serving and draining need.
type Server struct {
	handler Handler
	// full takes the other requests. Its two timeouts apply here too.
	full     *http.Server
	setState func(net.Conn, http.ConnState)
	loans    chan *loan
	closing  context.Context
	close    context.CancelFunc
	draining atomic.Bool
	// watchAfter is longer than most requests take, which then need no watching.
	watchAfter time.Duration

	mu    sync.Mutex
	conns map[*conn]struct{}
}

// New takes over a server that has not started, and has a ConnState, ReadHeaderTimeout and IdleTimeout.
func New(full *http.Server, handler Handler) *Server {
	s := &Server{
		handler: handler, full: full, setState: full.ConnState, loans: make(chan *loan), conns: map[*conn]struct{}{},
	}
	s.watchAfter = 100 * time.Millisecond
	s.closing, s.close = context.WithCancel(context.Background())
	full.Handler = http.HandlerFunc(s.serveLent)
	full.ConnState = func(c net.Conn, state http.ConnState) { c.(*loan).setState(state) }
	full.ConnContext = func(ctx context.Context, c net.Conn) context.Context {
		return context.WithValue(ctx, loanKey{}, c)
	}
	return s
}

// Serve accepts until the listener is closed. Its connections are served until Close.
func (s *Server) Serve(listener net.Listener) error {
	go func() { _ = s.full.Serve(loanListener{s, listener.Addr()}) }()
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
	state := c.serve()
	s.mu.Lock()
	delete(s.conns, c)
	s.mu.Unlock()
	if state == http.StateClosed {
		_ = c.Close()
	}
	s.setState(c.accepted, state)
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
