package http1

import (
	"net/http"
	"time"
)

const (
	// lingerPause and lingerLimit bound the wait for each piece of an unwanted body, and for all of it.
	lingerPause = 2 * time.Second
	lingerLimit = 30 * time.Second
)

// linger discards what the caller still sends after its last answer. Closing would reply to that with a reset, and a
// caller that reads only once it has sent its whole body would never see the answer.
func (c *conn) linger() {
	if c.CloseWrite() != nil {
		return
	}
	// Like any idle connection, it gives way to a drain and to new callers.
	c.idleFrom.Store(1)
	c.server.setState(c.accepted, http.StateIdle)
	discarded := make([]byte, 32<<10)
	for began := time.Now(); time.Since(began) < lingerLimit; {
		_ = c.SetReadDeadline(time.Now().Add(lingerPause))
		if _, err := c.Read(discarded); err != nil {
			return
		}
	}
}
