package http1

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"time"
)

// watch cancels a slow request whose caller leaves. It finds that out by reading from the connection.
// Its timer is left running between requests, since Go wakes a thread whenever one is set.
type watch struct {
	caller *caller
	cancel context.CancelFunc
	// after is how long a request runs before it is watched. It may be up to twice that.
	after time.Duration
	// early is the start of the caller's next request, if that came in place of its leaving.
	early []byte

	mu      sync.Mutex
	serving bool // A request is under way.
	// armed is set while the timer runs, and young if the request began after that was set.
	armed, young bool
	// Served is closed when a watched request has been, and watched once nothing watches it any more.
	// Both are nil for a request that is not watched.
	served, watched chan struct{}
}

func (w *watch) begin() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.serving, w.young = true, true
	if !w.armed {
		w.arm()
	}
}

func (w *watch) arm() {
	w.armed, w.young = true, false
	time.AfterFunc(w.after, w.check)
}

func (w *watch) check() {
	w.mu.Lock()
	w.armed = false
	if w.serving && w.young {
		w.arm()
	}
	if !w.serving || w.armed {
		w.mu.Unlock()
		return
	}
	served, began := make(chan struct{}), time.Now()
	w.served, w.watched = served, make(chan struct{})
	defer close(w.watched)
	_ = w.caller.SetReadDeadline(time.Time{})
	w.mu.Unlock()

	var one [1]byte
	n, err := w.caller.Read(one[:])
	w.early = one[:n]
	if err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		return
	}
	if !errors.Is(err, io.EOF) || w.caller.hasLeft(began, served) {
		w.cancel()
	}
}

// end returns once nothing reads from the connection any more.
func (w *watch) end() {
	w.mu.Lock()
	served, watched := w.served, w.watched
	w.serving, w.served, w.watched = false, nil, nil
	w.mu.Unlock()
	if served != nil {
		close(served)
		_ = w.caller.SetReadDeadline(time.Unix(1, 0))
		<-watched
	}
}

func (w *watch) take() (early []byte) {
	early, w.early = w.early, nil
	return early
}
