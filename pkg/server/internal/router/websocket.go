package router

import (
	"bufio"
	"context"
	"encoding/binary"
	"io"
	"net"
	"sync"
	"time"
)

// goingAway is a close frame with the status 1001, on which clients connect again.
const goingAway = "\x88\x02\x03\xe9"

// closeTimeout is how long a router that stops waits for its WebSockets to close.
const closeTimeout = 3 * time.Second

// webSockets are those that are open. net/http's shutdown knows nothing of them.
type webSockets struct {
	// closing ends when they should close.
	closing context.Context
	close   context.CancelFunc
	// open is held for reading by each.
	open sync.RWMutex
}

func newWebSockets() *webSockets {
	w := &webSockets{}
	w.closing, w.close = context.WithCancel(context.Background())
	return w
}

// CloseWebSockets tells the clients of all WebSockets that the router is going away, and gives them a moment to answer.
func (rt *Router) CloseWebSockets() {
	rt.webSockets.close()
	closed := make(chan struct{})
	go func() {
		rt.webSockets.open.Lock()
		defer rt.webSockets.open.Unlock()
		close(closed)
	}()
	select {
	case <-closed:
	case <-time.After(closeTimeout):
	}
}

// relay copies a function's frames to its caller until either connection ends. It follows their lengths,
// since a close frame may only go between two of them. The caller's own close frame then reaches the function.
// The caller is also told to connect again once leaving ends.
func (w *webSockets) relay(leaving context.Context, caller net.Conn, function *bufio.Reader, scratch []byte) {
	if w.open.TryRLock() {
		defer w.open.RUnlock()
	}
	var betweenFrames sync.Mutex
	var to io.Writer = caller
	sayGoodbye := func() {
		betweenFrames.Lock()
		defer betweenFrames.Unlock()
		_, _ = io.WriteString(to, goingAway)
		to = io.Discard
	}
	defer context.AfterFunc(w.closing, sayGoodbye)()
	defer context.AfterFunc(leaving, sayGoodbye)()
	for err := error(nil); err == nil; {
		var size int64
		if size, err = frameSize(function); err == nil {
			betweenFrames.Lock()
			// The wrapper hides ReadFrom, with which each frame would get a buffer of its own.
			_, err = io.CopyBuffer(struct{ io.Writer }{to}, io.LimitReader(function, size), scratch)
			betweenFrames.Unlock()
		}
	}
}

// frameSize waits for the next frame, and returns its length with its header. It consumes nothing.
func frameSize(from *bufio.Reader) (int64, error) {
	header, err := from.Peek(2)
	if err != nil {
		return 0, err
	}
	const masked, in2Bytes, in8Bytes = 0x80, 126, 127
	length, mask, extra := uint64(header[1]&^masked), int(header[1]&masked)/masked*4, 0
	switch length {
	case in2Bytes:
		extra = 2
	case in8Bytes:
		extra = 8
	}
	if header, err = from.Peek(2 + extra); err != nil {
		return 0, err
	}
	if extra > 0 {
		var digits [8]byte
		copy(digits[8-extra:], header[2:])
		length = min(binary.BigEndian.Uint64(digits[:]), 1<<62)
	}
	return int64(2+extra+mask) + int64(length), nil
}
