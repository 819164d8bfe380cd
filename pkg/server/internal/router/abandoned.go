package router

import (
	"errors"
	"log/slog"
	"net/http"
	"os"
	"time"

	"fission.local/fission/pkg/server/internal/table"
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

// settleAbandoned frees the call's place once it has ended, and counts it. It takes a copy, as it outlives the handler.
func (rt *Router) settleAbandoned(c call, f *function) {
	var fault table.Fault
	if c.abandoned.timesOut() {
		fault, c.status = table.TimedOut, http.StatusGatewayTimeout
		slog.Warn("a call timed out after its caller had left", "function", f.key.String(), "request", c.id)
	}
	rt.count(&c, f, time.Since(c.started))
	f.release(c.abandoned.grant, fault)
}
