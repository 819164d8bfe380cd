package async

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"strconv"
	"time"

	"fission.local/fission/internal/retry"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/durable"
	"fission.local/fission/pkg/server/internal/background/trigger"
	"fission.local/fission/pkg/server/internal/controller/revision"
	"fission.local/fission/pkg/server/internal/storage/store"
)

// RouteHeader tells the router which route a stored call came by, so that its outcome counts for that route.
const RouteHeader = "X-Fission-Call-Route"

// worker makes one attempt at a call. It edits its own copy of the record, which counts only if nobody
// has cancelled the call meanwhile.
type worker struct {
	*runner
	job    *durable.Job[record]
	record record

	policy       api.AsyncPolicy
	source       *api.MessageQueueTrigger // For a message.
	timer        *api.TimeTrigger         // For a tick.
	triedVersion string
	request      trigger.Call
	result       *api.CallResult
}

// run leaves the call waiting if the server stops before there is an outcome.
func (w *worker) run(ctx context.Context) {
	retrying, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(w.serving, stop)()

	var answer trigger.Answer
	var err error
	if w.request, err = decode(w.job.Payload); err == nil {
		answer, err = w.deliver(ctx, retrying)
	}
	answeredTick := w.record.Timer != "" && answer.Status != 0 && !errors.Is(err, trigger.ErrInterrupted)
	if err != nil && retrying.Err() != nil && !answeredTick { // Our own stopping may be the cause.
		return
	}
	if called := w.host.Router.Called; called != nil && w.record.Timer != "" {
		called(api.KindTimeTrigger, err)
	}
	w.recordAttempt(answer, err)
	if w.record.State == api.CallSucceeded || w.record.State == api.CallFailed {
		if err := w.passOn(retrying, answer); err != nil && retrying.Err() != nil {
			return
		} else if err != nil {
			w.record.State = api.CallFailed
			w.record.LastError = trigger.Brief(errors.Join(err, errors.New(w.record.LastError)).Error())
		}
	}
	w.finish()
	w.reportTick()
}

// findSettings sends a message or a tick to the function that its trigger
// has now, since the fix may have been to change that.
func (w *worker) findSettings() {
	r, cache := &w.record, w.host.Cache
	switch {
	case r.Trigger != "":
		w.source = store.Get[*api.MessageQueueTrigger](cache, r.Namespace, r.Trigger)
		if w.source != nil && api.Validate(w.source) == nil {
			r.Function = trigger.TargetOf(w.source).String()
		}
	case r.Timer != "":
		w.timer = store.Get[*api.TimeTrigger](cache, r.Namespace, r.Timer)
		if w.timer != nil && api.Validate(w.timer) == nil {
			r.Function = trigger.TargetOf(w.timer).String()
		}
	}
	if fn := w.function(); fn != nil {
		w.triedVersion = fn.Status.Rollout.ServingVersion
		if fn.Spec.KeepsData() { // Only the revision that serves may hold the data.
			r.Function = fn.Name
		}
		if r.Trigger == "" { // A message has its trigger's attempts and topics.
			w.policy = fn.Spec.Async
		}
	}
}

func (w *worker) function() *api.Function {
	return store.Get[*api.Function](w.host.Cache, w.record.Namespace, api.FunctionOf(w.record.Function))
}

func (w *worker) servingVersion() string {
	if fn := w.function(); fn != nil {
		return fn.Status.Rollout.ServingVersion
	}
	return ""
}

// deliver holds on to a call that does not reach the function. So while a function
// cannot start, only a few of its calls are tried, however many wait.
func (w *worker) deliver(ctx, retrying context.Context) (answer trigger.Answer, err error) {
	request := w.request
	request.Header, request.Repeatable, request.AnswerBytes = request.Header.Clone(), true, w.limits.MessageBytes+1
	request.Header.Set(api.CallIDHeader, w.record.ID)
	request.Header.Set(api.CallAttemptHeader, strconv.Itoa(w.record.Attempts+1))
	if w.record.Route != "" {
		request.Header.Set(RouteHeader, w.record.Route)
	}
	retry.Until(retrying, retry.Patient, func() bool {
		w.findSettings()
		switch {
		case time.Now().After(w.deadline()):
			err = errTooOld
			return true
		case err != nil && w.record.Timer != "" && w.timer == nil:
			err = errTimerGone
			return true
		}
		w.show(api.CallRunning)
		answer, err = w.attempt(ctx, request)
		if !errors.Is(err, trigger.ErrNotDelivered) {
			w.record.Attempts++
			return true
		}
		if retrying.Err() == nil {
			w.record.LastError = trigger.Brief(err.Error())
			w.show(api.CallWaiting)
			w.reportTick()
			w.exposeRevision(retrying)
		}
		return false
	})
	return answer, err
}

// exposeRevision has the call's revision served, if the trigger that pinned it has moved on.
func (w *worker) exposeRevision(ctx context.Context) {
	target, _ := api.ParseTarget(w.record.Function)
	if target.Revision == 0 || w.host.Router.Expose == nil {
		return
	}
	found := store.Get[*api.FunctionRevision](w.host.Cache, w.record.Namespace, target.RevisionName())
	if found == nil || revision.Pinned(w.host.Cache, found) {
		return
	}
	err := w.host.Router.Expose(ctx, api.Reference{Namespace: w.record.Namespace, Name: w.record.Function})
	if err != nil && ctx.Err() == nil {
		slog.Warn("cannot have a revision served for its calls", "revision", w.record.Function, "error", err)
	}
}

// show changes the call in memory alone. After a restart it is waiting, as it should be.
func (w *worker) show(state api.CallState) {
	w.record.State = state
	w.job.Show(w.record)
}

// finish keeps only the status of a result for which there is no space.
func (w *worker) finish() {
	var result []byte
	if w.result != nil {
		result, _ = json.Marshal(w.result)
		w.record.ResultBytes = countedBytes(w.result, result)
	}
	if w.job.Finish(w.record, result) == nil {
		return
	}
	result, _ = json.Marshal(api.CallResult{Status: w.result.Status, CallBody: api.CallBody{Truncated: true}})
	w.record.ResultBytes = 0
	_ = w.job.Finish(w.record, result) // It cannot fail, as the call has not grown.
}

// countedBytes is 0 for a failure, which has no headers and whose short body is part of the overhead.
func countedBytes(result *api.CallResult, encoded []byte) int64 {
	if result.Header == nil {
		return 0
	}
	return int64(len(encoded))
}
