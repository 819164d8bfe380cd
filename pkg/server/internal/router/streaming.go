package router

import (
	"fmt"
	"io"
	"net"
	"time"

	"fission.local/fission/pkg/server/internal/table"
)

// pace is the limits on an answer that has begun.
type pace struct {
	// pause bounds the wait for the function to send a piece, and for the caller to take one.
	pause time.Duration
	// end is when the answer must be over, or zero.
	end time.Time
}

func paceOf(entry *table.Function, now time.Time) pace {
	switch limits := entry.Streaming; {
	case limits == nil:
		return pace{pause: entry.Timeout}
	case limits.MaxDuration() == 0:
		return pace{pause: limits.IdleTimeout()}
	default:
		return pace{limits.IdleTimeout(), now.Add(limits.MaxDuration())}
	}
}

// next is when the function must have sent its next piece.
func (p pace) next(now time.Time) time.Time {
	if next := now.Add(p.pause); p.end.IsZero() || next.Before(p.end) {
		return next
	}
	return p.end
}

// streamEnded names the streaming limit that has ended an answer. That is how such an answer is meant
// to end, so it keeps its status, and does not count as a failed call.
func (x *exchange) streamEnded(p pace) outcome {
	limits := x.entry.Streaming
	if !p.end.IsZero() && !time.Now().Before(p.end) {
		return failed(x.status,
			fmt.Sprintf("the answer was ended at its limit of %s (--streamingmaxduration)", limits.MaxDuration()), "")
	}
	return failed(x.status,
		fmt.Sprintf("the answer was ended after a pause of %s (--streamingidletimeout)", limits.IdleTimeout()), "")
}

// pacedSocket is the caller's side of a WebSocket with streaming limits. Data in
// either direction puts off the deadlines of both connections.
type pacedSocket struct {
	net.Conn
	received io.Reader // What the caller sends, including that which net/http has buffered.
	function net.Conn
	pace     pace
}

func (s pacedSocket) extend() {
	next := s.pace.next(time.Now())
	_, _ = s.SetDeadline(next), s.function.SetDeadline(next)
}

func (s pacedSocket) Read(data []byte) (int, error) {
	n, err := s.received.Read(data)
	if n > 0 {
		s.extend()
	}
	return n, err
}

func (s pacedSocket) Write(data []byte) (int, error) {
	s.extend()
	return s.Conn.Write(data)
}
