package server

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"fission.local/fission/pkg/server/internal/router"
	"fission.local/fission/pkg/server/internal/web/http1"
)

// ErrReplaced, as the cause with which an EmbeddedServer's context ends, says that another server will take over its
// Listener. Clients then lose no request: their new connections wait in that listener for the next server.
var ErrReplaced = errors.New("another server takes over")

const (
	// leastGrace is how long requests in flight get to finish, however short their functions' timeouts are.
	leastGrace = 20 * time.Second
	// reconnectTime is how long a server that is replaced keeps idle connections open. A client that uses one meanwhile
	// is told to connect anew, whereas a request that is sent just as its connection closes is lost.
	reconnectTime = time.Second
)

// drain decides how long an embedded server that stops waits for its callers.
type drain struct {
	router *router.Router
	hurry  <-chan struct{}

	replaced atomic.Bool
	// These count the public requests in flight that came before replaced was set, and after.
	earlier, later atomic.Int64
}

// keepWaiting gives requests their function's timeout. Only a stream can outlast that.
func (d *drain) keepWaiting(waited time.Duration) bool {
	select {
	case <-d.hurry:
		return false
	default:
		return waited < leastGrace || waited < d.router.LongestTimeout()+time.Second
	}
}

// keepWaitingForPublic does not wait for the streams that have already had their time in prepareHandover.
func (d *drain) keepWaitingForPublic(waited time.Duration) bool {
	onlyOldStreams := d.replaced.Load() && d.earlier.Load() > 0 && d.later.Load() == 0 && waited > reconnectTime
	return !onlyOldStreams && d.keepWaiting(waited)
}

// count leaves out WebSockets, which nothing waits for.
func (d *drain) count(next http1.Handler) http1.Handler {
	return func(w http.ResponseWriter, r *http1.Request) {
		inFlight := &d.earlier
		if d.replaced.Load() {
			inFlight = &d.later
			w.Header().Set("Connection", "close")
		}
		if !r.Header.Has("Upgrade") {
			inFlight.Add(1)
			defer inFlight.Add(-1)
		}
		next(w, r)
	}
}

// prepareHandover lets the slow requests finish while new ones are still served. The next server can only start once
// this one has ended, so every request would otherwise wait for them.
func (d *drain) prepareHandover() {
	d.replaced.Store(true)
	for began := time.Now(); d.earlier.Load() > 0 && d.keepWaiting(time.Since(began)); {
		time.Sleep(20 * time.Millisecond)
	}
	select {
	case <-d.hurry:
	case <-time.After(reconnectTime):
	}
}

// stopInOrder runs stages side by side. When ctx ends or one fails, the first is told to
// stop, and each other once the one before it has.
func stopInOrder(ctx context.Context, stages ...func(context.Context) error) error {
	group, turn := errgroup.WithContext(ctx)
	for _, stage := range stages {
		own := turn
		next, done := context.WithCancel(context.WithoutCancel(ctx))
		group.Go(func() error {
			defer context.AfterFunc(own, done)
			return stage(own)
		})
		turn = next
	}
	return group.Wait()
}
