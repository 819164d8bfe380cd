package async

import (
	"cmp"
	"fmt"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/durable"
	"fission.local/fission/pkg/server/internal/background/trigger"
)

// Ticking reports whether a tick of a timer waits or runs.
func (c *Calls) Ticking(obj *api.TimeTrigger) (bool, error) {
	counts, err := c.queue.CountsOf(durable.Owner{Namespace: obj.Namespace, Kind: ofTimer, Name: obj.Name})
	return counts.Unfinished() > counts[durable.Paused], err
}

// Tick stores the call for a timer's tick, and returns once it is on disk. It does not store one twice.
func (c *Calls) Tick(obj *api.TimeTrigger, at time.Time) error {
	s := Submission{
		ID: NewID(), Namespace: obj.Namespace, Function: trigger.TargetOf(obj).String(),
		IdempotencyKey: fmt.Sprint("tick ", obj.UID, " ", obj.Name, " ", at.Unix()),
	}
	tick := s.record()
	tick.Timer = obj.Name
	call := obj.Call()
	_, _, err := c.add(tick, encode(call.Method, cmp.Or(call.Path, "/"), call.Header, nil))
	return err
}

// OnTick has report told of each attempt at a tick, whether or not it has reached the function.
func (c *Calls) OnTick(report func(tick api.AsyncCall)) { c.ticked.Store(&report) }

func (w *worker) reportTick() {
	if report := w.ticked.Load(); report != nil && w.record.Timer != "" {
		(*report)(w.record.AsyncCall)
	}
}
