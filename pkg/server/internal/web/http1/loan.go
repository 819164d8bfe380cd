package http1

import (
	"context"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

// forGood is the size of a loan for a request whose end only net/http can find.
const forGood = math.MaxInt64

// loan is a connection while net/http serves it. net/http is given the bytes of one request and no more, so it holds
// nothing of the next when the connection comes back.
type loan struct {
	*caller
	lender *conn
	size   int64
	read   int64
	// heard is when the caller last sent something, and hungUp is set once it has closed its half.
	heard  atomic.Pointer[time.Time]
	hungUp atomic.Bool

	answered atomic.Bool // net/http waits for another request.
	hasBody  atomic.Bool // The request that is being served has one, which may still be coming.
	outcome  atomic.Int32
	ended    chan http.ConnState
}

// The outcomes of a loan.
const (
	lent = iota
	returned
	closed
	ending // net/http has closed it, but the lender has yet to.
)

type loanKey struct{}

// lend has net/http serve the next so many bytes. It returns StateIdle if the connection has come back.
func (c *conn) lend(size int64) http.ConnState {
	l := &loan{caller: &c.caller, lender: c, size: size, ended: make(chan http.ConnState, 1)}
	l.heard.Store(new(time.Now()))
	_ = c.SetDeadline(time.Time{})
	select {
	case c.server.loans <- l:
	case <-c.server.closing.Done():
		return http.StateClosed
	}
	state := <-l.ended
	switch l.outcome.Load() {
	case returned:
		return http.StateIdle
	case ending:
		c.linger()
	}
	return state
}

func (l *loan) setState(state http.ConnState) {
	l.hasBody.Store(false)
	switch state {
	case http.StateNew: // It was new when it was accepted.
	case http.StateClosed, http.StateHijacked:
		l.ended <- state
	default:
		l.answered.Store(state == http.StateIdle && l.size != forGood)
		l.lender.server.setState(l.lender.accepted, state)
	}
}

func (l *loan) Read(data []byte) (n int, err error) {
	c := l.lender
	data = data[:min(int64(len(data)), l.size-l.read)]
	switch {
	case l.answered.Load():
		if l.read == l.size {
			l.outcome.CompareAndSwap(lent, returned)
		}
		return 0, io.EOF
	case l.read == l.size: // net/http reads on to see whether the caller leaves.
		err = c.fill()
	case len(c.received) > 0:
		n = copy(data, c.received)
		c.consume(n)
	default:
		n, err = l.caller.Read(data)
	}
	if l.read += int64(n); n > 0 {
		l.heard.Store(new(time.Now()))
	}
	l.hungUp.Store(errors.Is(err, io.EOF))
	return n, err
}

func (l *loan) Close() error {
	if l.hasBody.Load() {
		l.outcome.CompareAndSwap(lent, ending)
	}
	if l.outcome.CompareAndSwap(lent, closed) {
		return l.caller.Close()
	}
	return nil
}

// serveLent gives a request a context that outlasts its caller's half-closing, at which net/http ends its own.
func (s *Server) serveLent(w http.ResponseWriter, r *http.Request) {
	l := r.Context().Value(loanKey{}).(*loan)
	l.expectAnswer()
	l.hasBody.Store(r.ContentLength != 0)
	ctx, cancel := context.WithCancel(context.WithoutCancel(r.Context()))
	judged := make(chan struct{})
	stop := context.AfterFunc(r.Context(), func() {
		defer close(judged)
		if !l.hungUp.Load() || l.hasLeft(*l.heard.Load(), ctx.Done()) {
			cancel()
		}
	})
	defer func() {
		cancel()
		if !stop() {
			<-judged
		}
	}()
	request := FromStandard(r)
	request.ctx = ctx
	s.handler(w, request)
}

// loanListener gives net/http the connections that are lent to it.
type loanListener struct {
	server  *Server
	address net.Addr
}

func (l loanListener) Addr() net.Addr { return l.address }
func (l loanListener) Close() error   { return nil }

func (l loanListener) Accept() (net.Conn, error) {
	select {
	case c := <-l.server.loans:
		return c, nil
	case <-l.server.closing.Done():
		return nil, net.ErrClosed
	}
}
