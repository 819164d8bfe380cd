package router

import (
	"bufio"
	"io"
	"maps"
	"net/http/httputil"
	"sync"
	"time"
)

// upload streams a large body to the instance while the answer is read, since a
// function may answer before it has all of it, or echo it as it comes.
type upload struct {
	call    *call
	conn    *connection
	timeout time.Duration
	done    chan struct{}
	sent    bool // Whether all of it went. Read it after done.

	mu       sync.Mutex
	stopped  bool
	received bool // The caller has sent all of it.
	readErr  error
}

func (x *exchange) startUpload() *upload {
	u := &upload{call: x.call, conn: x.conn, timeout: x.entry.Timeout, done: make(chan struct{})}
	_ = x.control.EnableFullDuplex()
	go func() {
		defer close(u.done)
		u.sent = u.send() == nil
		if u.callerFault() != nil {
			_ = u.conn.Close() // The function must not mistake a partial body for a complete one.
		}
	}()
	return u
}

func (u *upload) send() error {
	scratch := buffers.Get().(*buffer)
	defer buffers.Put(scratch)
	if u.call.request.ContentLength >= 0 {
		_, err := io.CopyBuffer(u.conn, u, scratch[:])
		return err
	}
	out := bufio.NewWriter(u.conn)
	chunks := httputil.NewChunkedWriter(out)
	if _, err := io.CopyBuffer(flushing{chunks, out}, u, scratch[:]); err != nil {
		return err
	}
	_ = chunks.Close() // A bufio.Writer keeps its first error for Flush.
	trailer := u.call.request.Trailer().Clone()
	maps.DeleteFunc(trailer, func(name string, _ []string) bool { return !u.call.passesAsTrailer(name) })
	_ = trailer.Write(out)
	_, _ = out.WriteString("\r\n")
	return out.Flush()
}

type flushing struct {
	chunks io.Writer
	out    *bufio.Writer
}

func (f flushing) Write(piece []byte) (int, error) {
	if _, err := f.chunks.Write(piece); err != nil {
		return 0, err
	}
	return len(piece), f.out.Flush()
}

// Read takes the next piece from the caller. Time spent waiting for it is not the function's.
func (u *upload) Read(piece []byte) (int, error) {
	u.mu.Lock()
	if u.stopped {
		u.mu.Unlock()
		return 0, io.ErrClosedPipe
	}
	_ = u.call.control.SetReadDeadline(time.Now().Add(stallTimeout))
	_ = u.conn.SetDeadline(time.Now().Add(stallTimeout + u.timeout))
	u.mu.Unlock()

	n, err := u.call.request.Body.Read(piece)

	u.mu.Lock()
	defer u.mu.Unlock()
	_ = u.conn.SetDeadline(time.Now().Add(u.timeout))
	if u.received = err == io.EOF; u.received {
		_ = u.call.control.SetReadDeadline(time.Time{})
	} else if !u.stopped {
		u.readErr = err
	}
	return n, err
}

// setTimeout replaces the function's timeout, once its answer has begun.
func (u *upload) setTimeout(timeout time.Duration) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.timeout = timeout
}

// closeIfEarly is called before an answer begins. If the body is still coming, the rest of it may never be read, so the
// caller must not send another request behind it.
func (u *upload) closeIfEarly() {
	u.mu.Lock()
	defer u.mu.Unlock()
	if !u.received && u.call.request.ProtoMajor == 1 {
		u.call.writer.Header().Set("Connection", "close")
	}
}

// callerFault is why the caller's body broke off, if it did.
func (u *upload) callerFault() error {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.readErr
}

// finish ends the upload once the exchange is over, and reports whether the connection
// to the instance can still be used again.
func (u *upload) finish(reusable bool) bool {
	if u.call.status == 0 {
		u.closeIfEarly()
	}
	u.mu.Lock()
	u.stopped = true
	received := u.received
	u.mu.Unlock()
	if !reusable || !received {
		_ = u.conn.Close()
	}
	// A function that has answered may never read the last piece.
	_ = u.conn.SetWriteDeadline(time.Now().Add(100 * time.Millisecond))
	if !received && u.call.status != 0 {
		// The answer should not wait for a caller that is slow with the rest of its body.
		_ = u.call.control.Flush()
	}
	if !received {
		// Callers such as curl send no more after an error status, and wait for the answer to end.
		_ = u.call.control.SetReadDeadline(time.Now().Add(500 * time.Millisecond))
	}
	<-u.done
	return reusable && received && u.sent
}
