package router

import (
	"errors"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"time"

	"fission.local/fission/pkg/server/internal/table"
	"fission.local/fission/pkg/server/internal/web/http1"
)

// abandoned is a call whose caller left before the answer began. The function may still be at work on it, or be
// stuck in it, so the call keeps its place in the instance until the function answers, hangs up or runs out of time.
type abandoned struct {
	grant
	conn     *connection
	deadline time.Time
}

// timesOut waits for the function to finish.
func (a *abandoned) timesOut() bool {
	defer a.conn.Close()
	if !a.entry.FinishesCalls {
		_ = a.conn.CloseWrite() // To the function, this is its caller leaving.
	}
	_ = a.conn.SetReadDeadline(a.deadline)
	_, err := a.conn.reader.Peek(1)
	return errors.Is(err, os.ErrDeadlineExceeded)
}

// detach returns a copy that may outlive the handler. It can be counted, but neither read nor answered.
func (c *call) detach() *call {
	detached := *c
	detached.writer, detached.body = nil, nil
	detached.request = &http1.Request{Method: c.request.Method, Header: slices.Clone(c.request.Header)}
	return &detached
}

// settleAbandoned frees the call's place once it has ended, and counts it.
func (rt *Router) settleAbandoned(c *call, f *function) {
	var fault table.Fault
	if c.abandoned.timesOut() {
		fault, c.status = table.TimedOut, http.StatusGatewayTimeout
		slog.Warn("a call timed out after its caller had left", "function", f.key.String(), "request", c.id)
	}
	rt.count(c, f, time.Since(c.started))
	f.release(c.abandoned.grant, fault)
}
