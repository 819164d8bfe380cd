package http1

import (
	"context"
	"errors"
	"net"
	"os"
	"sync"
	"time"
)

// watch cancels a slow request whose caller leaves. It finds that out by reading from the connection.
// Its timer is left running between requests, since Go wakes a thread whenever one is set.
type watch struct {
	conn   net.Conn
	cancel context.CancelFunc
	// after is how long a request runs before it is watched. It may be up to twice that.
	after time.Duration
	// early is the start of the caller's next request, if that came in place of its leaving.
	early []byte

	mu      sync.Mutex
	serving bool // A request is under way.
	// armed is set while the timer runs, and young if the request began after that was set.
	armed, young bool
	// reading is closed when the read for this request has returned, and is nil if none was started.
	reading chan struct{}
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
	w.reading = make(chan struct{})
	defer close(w.reading)
	_ = w.conn.SetReadDeadline(time.Time{})
	w.mu.Unlock()

	var one [1]byte
	n, err := w.conn.Read(one[:])
	w.early = one[:n]
	if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		w.cancel()
	}
}

// end returns once nothing reads from the connection any more.
func (w *watch) end() {
	w.mu.Lock()
	reading := w.reading
	w.serving, w.reading = false, nil
	w.mu.Unlock()
	if reading != nil {
		_ = w.conn.SetReadDeadline(time.Unix(1, 0))
		<-reading
	}
}

func (w *watch) take() (early []byte) {
	early, w.early = w.early, nil
	return early
}
