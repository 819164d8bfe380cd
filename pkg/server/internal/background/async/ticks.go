package async

import (
	"cmp"
	"context"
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
	if obj.Spec.Command != "" {
		call.Method = commandMethod
	}
	_, _, err := c.add(tick, encode(call.Method, cmp.Or(call.Path, "/"), call.Header, obj.Body(at)))
	return err
}

// commandMethod stands for the method in the stored request of a tick that runs a command. The command is the one that
// its timer has when it runs, so only who may write a timer chooses it.
const commandMethod = "RUN"

// attempt calls the function, or runs the command of a tick.
func (w *worker) attempt(ctx context.Context, request trigger.Call) (trigger.Answer, error) {
	r := &w.record
	switch {
	case w.timer != nil && w.timer.Spec.Command != "":
		task := api.Task{Command: w.timer.Spec.Command, Timer: r.Timer}
		return w.host.Router.RunCommand(ctx, api.Reference{Namespace: r.Namespace, Name: r.Function}, task)
	case r.Timer != "" && request.Method == commandMethod:
		return trigger.Answer{}, errTimerGone
	}
	return w.host.Router.Attempt(ctx, r.Namespace, r.Function, request)
}

// OnTick has report told of each attempt at a tick, whether or not it has reached the function.
func (c *Calls) OnTick(report func(tick api.AsyncCall)) { c.ticked.Store(&report) }

func (w *worker) reportTick() {
	if report := w.ticked.Load(); report != nil && w.record.Timer != "" {
		(*report)(w.record.AsyncCall)
	}
}
