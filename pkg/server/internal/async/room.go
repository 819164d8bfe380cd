package async

import (
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/web"
)

// ErrFull marks a refusal for lack of room. Nothing was stored, and the error names the limit.
var ErrFull = errors.New("there is no room")

const (
	// overhead is what a call counts for besides its request and a successful result. It
	// covers the record, the last cause and the start of a failed answer, and so bounds memory too.
	overhead = 2 << 10
	// ownerShare is the part of all the room that one function or trigger may take: a quarter.
	ownerShare = 4
	keepFailed = 14 * 24 * time.Hour
	keepOthers = 24 * time.Hour
)

func (r *record) size() int64 { return overhead + r.RequestBytes + r.ResultBytes }

// disposable reports whether a call may be deleted to make room. One that has been accepted and has failed may not.
// A trigger's failed messages give way to newer ones, or they would stop the trigger.
func (c *call) disposable() bool {
	return c.queue != nil && c.State.Finished() && (c.State != api.CallFailed || c.Trigger != "")
}

// makeRoom deletes the oldest disposable calls until a queue can grow by a size. It needs c.mu.
func (c *Calls) makeRoom(q *queue, size int64, dropFailed bool) error {
	share := c.limits.CallBytes / ownerShare
	if size > share {
		return web.Errorf(http.StatusRequestEntityTooLarge,
			"the call is larger than the %d bytes that one function's calls may take (a quarter of --max-calls-size)", share)
	}
	for q.bytes+size > share {
		if !c.dispose(q, dropFailed) {
			return web.Errorf(http.StatusTooManyRequests, "the function's unfinished and failed calls have reached "+
				"their limit of %d bytes (a quarter of --max-calls-size); see: fission call list", share)
		}
	}
	if c.bytes+size > c.limits.CallBytes {
		for _, other := range c.queues {
			for c.bytes+size > c.limits.CallBytes {
				if !c.dispose(other, dropFailed && other == q) {
					break
				}
			}
		}
	}
	if c.bytes+size > c.limits.CallBytes {
		return web.Errorf(http.StatusTooManyRequests, "the unfinished and failed calls have reached "+
			"their limit of %d bytes (--max-calls-size); see: fission call list -A", c.limits.CallBytes)
	}
	return nil
}

// dispose deletes one call, and reports whether there was one.
func (c *Calls) dispose(q *queue, dropFailed bool) bool {
	for len(q.disposable) > 0 && !q.disposable[0].disposable() {
		q.disposable = q.disposable[1:]
	}
	at := slices.IndexFunc(q.disposable, func(c *call) bool {
		return c.disposable() && (dropFailed || c.State != api.CallFailed)
	})
	if at < 0 {
		return false
	}
	oldest := q.disposable[at]
	if oldest.State == api.CallFailed {
		slog.Warn("dropped the oldest failed message, as a trigger's are at their limit; give it an error topic",
			"namespace", oldest.Namespace, "trigger", oldest.Trigger)
	}
	c.remove(oldest)
	return true
}

// expire deletes the finished calls that have been kept for long enough.
func (c *Calls) expire() {
	if err := c.lock(); err != nil {
		slog.Error("asynchronous calls cannot run", "error", err)
		return
	}
	defer c.mu.Unlock()
	for _, old := range c.byID {
		age := time.Since(old.Finished)
		if old.State.Finished() && (age > keepFailed || age > keepOthers && old.State != api.CallFailed) {
			c.remove(old)
		}
	}
	for o, q := range c.queues {
		q.disposable = slices.DeleteFunc(q.disposable, func(c *call) bool { return !c.disposable() })
		q.due = slices.DeleteFunc(q.due, func(c *call) bool { return c.State.Finished() })
		if q.bytes == 0 && q.workers == 0 {
			delete(c.queues, o)
		}
	}
}
