package router

import (
	"context"
	"net/http"
	"strings"
	"time"

	"fission.local/fission/pkg/server/internal/table"
)

// While the only instance of a Single function drains, all its other requests wait. So what would never end by itself
// is ended: at once where clients connect again by themselves, and otherwise after a grace.
const (
	// goodbyeGrace is for a WebSocket's client to answer the close frame.
	goodbyeGrace = 250 * time.Millisecond
	streamGrace  = 10 * time.Second
)

// hurry is for an instance that has left its function's entry with requests in flight.
func (i *instance) hurry(entry *table.Function) {
	if entry.Single {
		i.leave()
	}
}

// afterLeaving calls end a while after the instance has begun to leave, unless stop is called first.
func (x *exchange) afterLeaving(grace time.Duration, end func()) (stop func()) {
	open, cancel := context.WithCancel(context.Background())
	stopWaiting := context.AfterFunc(x.instance.leaving, func() {
		select {
		case <-time.After(grace):
			end()
		case <-open.Done():
		}
	})
	return func() {
		stopWaiting()
		cancel()
	}
}

// isEventSource recognises the request of a browser's EventSource, and of the libraries that act like one.
func (x *exchange) isEventSource() bool {
	return x.request.Method == http.MethodGet && strings.HasPrefix(x.request.Header.Get("Accept"), "text/event-stream")
}

// limitStream is for an answer of unknown length.
func (x *exchange) limitStream() (stop func()) {
	grace := streamGrace
	if x.isEventSource() {
		grace = 0
	}
	conn := x.conn
	return x.afterLeaving(grace, func() {
		conn.cut.Store(true)
		_ = conn.Conn.Close()
	})
}

// streamCut breaks off an answer, so that its caller does not take the part for the whole. An EventSource drops an
// unfinished event, and connects again.
func (x *exchange) streamCut() outcome {
	if x.isEventSource() {
		return outcome{}
	}
	return failed(x.status, "the answer was ended after "+streamGrace.String()+
		", as the function's other requests were waiting for its instance to stop", "")
}
