// Package async runs the calls that are stored: asynchronous ones, timers' ticks, and the messages on which a queue
// trigger has failed. Package durable keeps them, and this one makes the requests and decides what follows from each.
package async

import (
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"fission.local/fission/internal/brokers/nats"
	"fission.local/fission/internal/limits"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/durable"
	"fission.local/fission/pkg/server/internal/web"
)

const (
	// StreamName names the calls' place in NATS.
	StreamName = "calls"
	// ownerShare is the part of all the space that one function, queue trigger or timer may take: a quarter.
	ownerShare = 4
	// maxWorkers is the most calls of one function that are with the router at once.
	maxWorkers = 64
)

// Calls holds the stored calls of an installation.
type Calls struct {
	queue  *durable.Queue[record]
	limits limits.Limits
	ticked atomic.Pointer[func(api.AsyncCall)]
}

// New keeps the calls in a file. They run while Run does.
func New(path string, bounds limits.Limits) *Calls {
	return newCalls(durable.File(path), bounds.WithDefaults())
}

// NewInCluster is New for calls that outlast this machine. Only one process at a time may use them.
func NewInCluster(cluster nats.Cluster, bounds limits.Limits) *Calls {
	bounds = bounds.WithDefaults()
	return newCalls(durable.Stream(cluster, StreamName, bounds.CallBytes), bounds)
}

func newCalls(place durable.Place, bounds limits.Limits) *Calls {
	config := durable.Config{
		Bytes: bounds.CallBytes, OwnerBytes: bounds.CallBytes / ownerShare, Keep: 24 * time.Hour, Workers: workersOf,
	}
	return &Calls{queue: durable.New[record](place, config), limits: bounds}
}

// workersOf keeps a timer's ticks from overlapping even when many are replayed.
func workersOf(group durable.Group) int {
	if group.Kind == ofTimer {
		return 1
	}
	return maxWorkers
}

// Close is for when Run has returned, and nothing accepts calls any more.
func (c *Calls) Close() {
	_ = c.queue.Close() // Whoever needed a write to be on disk has been told its outcome.
}

// ErrFull marks a refusal for lack of space. Nothing was stored, and the error names the limit.
var ErrFull = errors.New("there is no room")

// refusal is ErrFull, with a status for the caller.
type refusal struct{ error }

func (r refusal) Unwrap() []error { return []error{r.error, ErrFull} }

// explain words an error of the queue for users.
func explain(err error, owner durable.Owner) error {
	full, isFull := errors.AsType[*durable.FullError](err)
	switch {
	case errors.Is(err, durable.ErrNotStored):
		return web.Errorf(http.StatusServiceUnavailable, "the calls cannot be written: %v", err)
	case !isFull:
		return err
	case full.TooLarge:
		return refusal{web.Errorf(http.StatusRequestEntityTooLarge,
			"the call is larger than the %d bytes that one %s's calls may take (a quarter of --max-calls-size)",
			full.Limit, owner.Kind)}
	}
	whose, flag, list := "the "+owner.Kind+"'s", "a quarter of --max-calls-size", "fission call list"
	if full.Shared {
		whose, flag, list = "the", "--max-calls-size", list+" -A"
	}
	return refusal{web.Errorf(http.StatusTooManyRequests, "%s unfinished and failed calls have reached their limit of "+
		"%d bytes (%s); retry or purge those that failed, which this shows: %s", whose, full.Limit, flag, list)}
}
