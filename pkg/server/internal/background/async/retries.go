package async

import (
	"errors"
	"fmt"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/trigger"
)

const (
	// outage is how long a call goes on being tried by default, even if releases have used up its attempts sooner.
	outage = 30 * time.Minute
	// tickAttempts bounds the runs of a tick whose instance goes away each time, as the job itself may be the cause.
	tickAttempts = 3
)

var (
	errTooOld    = errors.New("the call is older than --async-max-age")
	errTimerGone = errors.New("its timer was deleted before it reached the function")
)

// deadline is the end of the call's age. Unless the user has stated one, the age begins again when the server
// starts, so that a night for which it was down fails no call.
func (w *worker) deadline() time.Time {
	if w.policy.MaxAge == "" {
		return later(w.record.Start, w.began).Add(w.policy.Age())
	}
	return w.record.Start.Add(w.policy.Age())
}

// mayRetry reports whether a failed attempt is followed by another.
func (w *worker) mayRetry(answer trigger.Answer, err error) bool {
	r := &w.record
	switch {
	case errors.Is(err, errTooOld), errors.Is(err, errMalformed):
		return false
	case r.Timer != "":
		return errors.Is(err, trigger.ErrInterrupted) && r.Attempts < tickAttempts
	case w.source != nil:
		return r.Attempts < w.source.Spec.Attempts() && (answer.Retryable() || w.source.Spec.RetryFor == "")
	}
	return answer.Retryable() &&
		(r.Attempts < w.policy.Attempts() || w.policy.MaxAttempts == 0 && time.Since(r.Start) < outage)
}

// wait is the time until the next attempt.
func (w *worker) wait() time.Duration {
	switch {
	case w.servingVersion() != w.triedVersion:
		return afterRelease
	case w.policy.MaxAttempts != 0 && w.source == nil: // Waits of up to ten minutes let a stated number last for hours.
		return min(time.Second/2<<min(w.record.Attempts, 11), 10*time.Minute)
	}
	return trigger.Backoff(w.record.Attempts)
}

// recordAttempt decides what follows from an attempt.
func (w *worker) recordAttempt(answer trigger.Answer, err error) {
	r, now := &w.record, time.Now().UTC()
	if answer.Status != 0 {
		r.RequestID = answer.Cause.RequestID
		body := api.NewCallBody(answer.Body, w.limits.MessageBytes)
		w.result = &api.CallResult{Status: answer.Status, Header: answer.Header, CallBody: body}
	}
	r.State, r.Due, r.Finished = api.CallFailed, time.Time{}, now
	switch {
	case err == nil:
		r.State, r.LastError = api.CallSucceeded, ""
	case errors.Is(err, errTimerGone):
		r.State, r.LastError = api.CallCancelled, err.Error()
	case errors.Is(err, errTooOld) && r.LastError != "":
		r.LastError = trigger.Brief(fmt.Sprintf("%v; before that: %s", err, r.LastError))
	case !w.mayRetry(answer, err):
		r.LastError = trigger.Brief(err.Error())
	default:
		r.State, r.LastError, r.Finished = api.CallWaiting, trigger.Brief(err.Error()), time.Time{}
		r.Due = now.Add(w.wait())
		if deadline := w.deadline(); r.Due.After(deadline) { // The call comes due when its age ends, to fail.
			r.Due = deadline.Add(time.Millisecond).UTC()
		}
	}
}
