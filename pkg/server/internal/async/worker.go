package async

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/store"
	"fission.local/fission/pkg/server/internal/trigger"
)

// RouteHeader tells the router which route a stored call came by, so that its outcome counts for that route.
const RouteHeader = "X-Fission-Call-Route"

// worker makes one attempt at a call. It edits its own copy of the record, which counts only if nobody
// has cancelled the call meanwhile.
type worker struct {
	*runner
	call    *call
	attempt *attempt
	record  record

	policy  api.AsyncPolicy
	source  *api.MessageQueueTrigger // For a message.
	request trigger.Call
	result  *api.CallResult
}

// run leaves the call waiting if the server stops before there is an outcome.
func (w *worker) run(ctx context.Context) {
	w.findPolicy()
	deadline := w.record.Start.Add(w.policy.Age())
	patience, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(w.serving, stop)()

	var answer trigger.Answer
	var err error
	trigger.Retry(patience, func() bool {
		w.request, err = w.Calls.request(w.call.number)
		return !errors.Is(err, errUnreadable)
	})
	if err == nil {
		answer, err = w.deliver(ctx, patience, deadline)
	}
	if err != nil && patience.Err() != nil { // Our own stopping may be the cause.
		return
	}
	if w.note(answer, err, deadline); w.record.State.Finished() {
		if err := w.passOn(patience, answer); err != nil && patience.Err() != nil {
			return
		} else if err != nil {
			w.record.State = api.CallFailed
			w.record.LastError = trigger.Brief(errors.Join(err, errors.New(w.record.LastError)).Error())
		}
	}
	w.commit()
}

func (w *worker) findPolicy() {
	o := w.record.owner()
	if fn := store.Get[*api.Function](w.host.Cache, o.namespace, o.function); fn != nil {
		w.policy = fn.Spec.Async
	}
	// A message goes to the function that its trigger has now, since the fix may have been to change that.
	if w.source = store.Get[*api.MessageQueueTrigger](w.host.Cache, o.namespace, o.trigger); w.source != nil &&
		api.Validate(w.source) == nil {
		w.policy.MaxAttempts, w.record.Function = w.source.Spec.MaxRetries+1, trigger.TargetOf(w.source).String()
	}
}

var errTooOld = errors.New("the call is older than --async-max-age")

// deliver holds on to a call that does not reach the function. So while a function
// cannot start, only a few of its calls are tried, however many wait.
func (w *worker) deliver(ctx, patience context.Context, deadline time.Time) (answer trigger.Answer, err error) {
	request := w.request
	request.Header, request.Repeatable, request.AnswerBytes = request.Header.Clone(), true, w.limits.MessageBytes+1
	request.Header.Set(api.CallIDHeader, w.record.ID)
	request.Header.Set(api.CallAttemptHeader, strconv.Itoa(w.record.Attempts+1))
	if w.record.Route != "" {
		request.Header.Set(RouteHeader, w.record.Route)
	}
	trigger.Retry(patience, func() bool {
		if time.Now().After(deadline) {
			err = errTooOld
			return true
		}
		w.show(api.CallRunning)
		answer, err = w.host.Router.Attempt(ctx, w.record.Namespace, w.record.Function, request)
		if !errors.Is(err, trigger.ErrNotDelivered) {
			w.record.Attempts++
			return true
		}
		w.record.LastError = trigger.Brief(err.Error())
		w.show(api.CallWaiting)
		return false
	})
	return answer, err
}

// show changes the call in memory alone. After a restart it is waiting, as it should be.
func (w *worker) show(state api.CallState) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.call.attempt == w.attempt {
		w.change(w.call, func(r *record) { r.State, r.LastError = state, w.record.LastError })
	}
}

// note decides what follows from an attempt. The pause before the next doubles from a second up to ten minutes.
func (w *worker) note(answer trigger.Answer, err error, deadline time.Time) {
	r, now := &w.record, time.Now().UTC()
	if answer.Status != 0 {
		r.RequestID = answer.Cause.RequestID
		body := api.NewCallBody(answer.Body, w.limits.MessageBytes)
		w.result = &api.CallResult{Status: answer.Status, Header: answer.Header, CallBody: body}
	}
	next := now.Add(min(time.Second/2<<min(r.Attempts, 11), 10*time.Minute))
	r.State, r.Due, r.Finished = api.CallFailed, time.Time{}, now
	switch {
	case err == nil:
		r.State, r.LastError = api.CallSucceeded, ""
	case errors.Is(err, errTooOld) && r.LastError != "":
		r.LastError = trigger.Brief(fmt.Sprintf("%v; before that: %s", err, r.LastError))
	case errors.Is(err, errTooOld) || r.Attempts == 0 || r.Attempts >= w.policy.Attempts():
		r.LastError = trigger.Brief(err.Error())
	default: // If the age ends before the pause does, the call comes due then, to fail.
		r.State, r.LastError, r.Finished = api.CallWaiting, trigger.Brief(err.Error()), time.Time{}
		if r.Due = next; next.After(deadline) {
			r.Due = deadline.Add(time.Millisecond)
		}
	}
}

// commit does not wait for the disk: if the write is lost, the call is made again.
func (w *worker) commit() {
	var result []byte
	if w.result != nil {
		result, _ = json.Marshal(w.result)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.call.attempt != w.attempt {
		return
	}
	w.call.attempt = nil
	if w.result != nil && w.result.Header != nil { // Only a success has headers, and a body of any size.
		if len(result) > w.disk.maxValueBytes() || w.makeRoom(w.call.queue, int64(len(result)), false) != nil {
			result, _ = json.Marshal(api.CallResult{Status: w.result.Status, CallBody: api.CallBody{Truncated: true}})
		}
		w.record.ResultBytes = int64(len(result))
	}
	w.change(w.call, func(r *record) { *r = w.record })
	if result != nil {
		w.save(w.call, write{results, w.call.number, result})
	} else {
		w.save(w.call)
	}
	w.schedule(w.call)
}
