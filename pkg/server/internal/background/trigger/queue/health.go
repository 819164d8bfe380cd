package queue

import (
	"errors"
	"strings"
	"sync"

	"fission.local/fission/internal/brokers/broker"
	"fission.local/fission/pkg/server/internal/background/async"
	"fission.local/fission/pkg/server/internal/background/trigger"
)

// health makes one Ready condition of all that can hold up a run.
type health struct {
	run     *trigger.Run
	reading string

	mu         sync.Mutex
	subscribed bool
	slowed     bool
	loss       string
	// stuck counts the messages that wait until they, or their answers, can be stored.
	stuck    int
	whyStuck error
	noSpace  bool
}

func (h *health) connected()            { h.change(func() { h.subscribed = true }) }
func (h *health) setSlowed(slowed bool) { h.change(func() { h.slowed = slowed }) }
func (h *health) setLoss(loss string)   { h.change(func() { h.loss = loss }) }

func (h *health) disconnected(cause error) {
	h.change(func() {
		h.subscribed = false
		h.run.Down("BrokerUnavailable", cause)
	})
}

// hold reports a message as stuck until release is called.
func (h *health) hold(cause error) (release func()) {
	h.change(func() {
		h.stuck++
		h.whyStuck = errors.New(trigger.Brief(cause.Error()))
		h.noSpace = errors.Is(cause, broker.ErrFull) || errors.Is(cause, async.ErrFull)
	})
	return func() { h.change(func() { h.stuck-- }) }
}

func (h *health) change(apply func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	apply()
	switch {
	case !h.subscribed:
	case h.stuck > 0 && h.noSpace:
		h.run.Down("NoRoom", h.whyStuck)
	case h.stuck > 0:
		h.run.Down("CannotStore", h.whyStuck)
	case h.slowed:
		h.run.Down("FunctionFailing",
			errors.New("the function fails every message, so the trigger takes new ones slowly until one succeeds"))
	default:
		h.run.Up(strings.TrimSuffix(h.reading+"; "+h.loss, "; "))
	}
}
