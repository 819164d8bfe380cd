package async

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"fission.local/fission/internal/brokers/broker"
	"fission.local/fission/internal/retry"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/trigger"
)

// maxDepth ends a loop of destinations: a call with that many ancestors calls no further function.
const maxDepth = 8

// passOn hands a finished call to its destinations. It comes before the call is stored as finished, so that a
// crash repeats the call and loses no result. It waits a minute for a destination that is full.
func (w *worker) passOn(ctx context.Context, answer trigger.Answer) error {
	succeeded, to := w.record.State == api.CallSucceeded, w.policy.OnFailure
	if succeeded {
		to = w.policy.OnSuccess
	}
	var steps []func() error
	if succeeded && w.source != nil {
		steps = append(steps, func() error { return w.topics.Respond(ctx, w.source, w.request, answer) })
	}
	if to.Topic != "" {
		steps = append(steps, func() error {
			header := answer.Cause.AddTo(jsonHeader(), api.MessageRequestHeader)
			return w.topics.Publish(ctx, w.record.Namespace, to.Topic, api.Message{Header: header, Data: w.report()})
		})
	}
	if to.Function != "" && w.record.Depth >= maxDepth {
		w.record.LastError = trigger.Brief(fmt.Sprintf("not passed to %q, as %d calls in a row have led to this one. %s",
			to.Function, maxDepth, w.record.LastError))
	} else if to.Function != "" {
		steps = append(steps, func() error { return w.callNext(to.Function, answer.Cause) })
	}
	for _, step := range steps {
		var err error
		began := time.Now()
		retry.Until(ctx, retry.Patient, func() bool {
			err = step()
			return err == nil || errors.Is(err, broker.ErrTooLarge) || time.Since(began) > time.Minute
		})
		if err != nil {
			return fmt.Errorf("the result could not be passed on: %w", err)
		}
	}
	return nil
}

func jsonHeader() http.Header { return http.Header{"Content-Type": {"application/json"}} }

func (w *worker) callNext(function string, cause trigger.Cause) error {
	s := Submission{
		ID: NewID(), Namespace: w.record.Namespace, Function: function,
		// If a crash repeats this call, the next is still made once. A retry by hand has a new start.
		IdempotencyKey: fmt.Sprint(w.record.ID, w.record.Start.UnixNano(), w.record.State),
	}
	next := s.record()
	next.Parent, next.Depth = w.record.ID, w.record.Depth+1
	_, _, err := w.add(next, encodePost(cause.AddTo(jsonHeader(), api.RequestIDHeader), w.report()))
	return err
}

// report is the call as JSON. To fit into a message it loses its request's body first, and then its result's.
func (w *worker) report() []byte {
	call := w.record.AsyncCall
	call.Request = shownRequest(w.request)
	if w.result != nil {
		call.Result = new(*w.result)
	}
	text, _ := json.Marshal(call)
	if int64(len(text)) > w.limits.MessageBytes {
		call.Request.CallBody = api.CallBody{Truncated: true}
		text, _ = json.Marshal(call)
	}
	if int64(len(text)) > w.limits.MessageBytes && call.Result != nil {
		call.Result.CallBody = api.CallBody{Truncated: true}
		text, _ = json.Marshal(call)
	}
	return text
}
