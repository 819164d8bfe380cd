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
type watch struct {
	timer   *time.Timer
	conn    net.Conn
	cancel  context.CancelFunc
	reading sync.WaitGroup
	// early is the start of the caller's next request, if that came in place of its leaving.
	early []byte

	mu    sync.Mutex
	ended bool
}

func (w *watch) begin(conn net.Conn, cancel context.CancelFunc) {
	w.conn, w.cancel, w.ended = conn, cancel, false
	w.reading.Add(1)
	if w.timer == nil {
		w.timer = time.AfterFunc(watchAfter, w.read)
	} else {
		w.timer.Reset(watchAfter)
	}
}

func (w *watch) read() {
	defer w.reading.Done()
	w.mu.Lock()
	if !w.ended {
		_ = w.conn.SetReadDeadline(time.Time{})
	}
	w.mu.Unlock()
	var one [1]byte
	n, err := w.conn.Read(one[:])
	if w.early = one[:n]; err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		w.cancel()
	}
}

// end returns once nothing reads from the connection any more.
func (w *watch) end() {
	if w.timer.Stop() {
		w.reading.Done()
		return
	}
	w.mu.Lock()
	w.ended = true
	_ = w.conn.SetReadDeadline(time.Unix(1, 0))
	w.mu.Unlock()
	w.reading.Wait()
}

func (w *watch) take() (early []byte) {
	early, w.early = w.early, nil
	return early
}
