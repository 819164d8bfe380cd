package machine

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/workflow/document"
)

// Kind says what a Fact reports.
type Kind string

// The values of Kind.
const (
	// Started has the input as Data, and Revisions.
	Started Kind = "started"
	// Answered has the Step and Attempt of a Call, and its result as Data or its Failure.
	Answered Kind = "answered"
	// Clock ends the waits that are due, or the run.
	Clock Kind = "clock"
	// Received has an Event with its Data, and perhaps a Key.
	Received  Kind = "received"
	Cancelled Kind = "cancelled"
	// Retried has the new Revisions.
	Retried Kind = "retried"
	// Resumed follows a time in which the run could not go on, which its default timeout does not count.
	Resumed Kind = "resumed"
	// Aborted ends the run with a Failure that nothing catches.
	Aborted Kind = "aborted"
)

// Fact is something that has happened to a run, and that its workflow does not determine. Its JSON is stored.
type Fact struct {
	Kind      Kind            `json:"kind"`
	At        time.Time       `json:"at"`
	Step      string          `json:"step,omitempty"`
	Attempt   int             `json:"attempt,omitempty"`
	Function  string          `json:"function,omitempty"`
	RequestID string          `json:"requestId,omitempty"`
	Event     string          `json:"event,omitempty"`
	Key       string          `json:"key,omitempty"`
	Data      json.RawMessage `json:"data,omitempty"`
	Failure   *Failure        `json:"failure,omitempty"`
	Revisions map[string]int  `json:"revisions,omitempty"`
}

// Failure is an error as a catch passes it on.
type Failure struct {
	Type  string          `json:"errorType"`
	Cause json.RawMessage `json:"cause,omitempty"`
}

// Failuref makes a failure whose cause is text.
func Failuref(errorType, format string, args ...any) *Failure {
	return &Failure{errorType, document.Encode(fmt.Sprintf(format, args...))}
}

// Passing reports whether a failure is of a kind that is retried.
func (f *Failure) Passing() bool { return f.Type == api.ErrorFunction || f.Type == api.ErrorTimeout }

// Brief is a failure, or none, as a status shows it.
func (f *Failure) Brief() (errorType, cause string) {
	if f == nil {
		return "", ""
	}
	if json.Unmarshal(f.Cause, &cause) != nil {
		cause = string(f.Cause)
	}
	return fmt.Sprintf("%.*s", api.MaxRunCause, f.Type), fmt.Sprintf("%.*s", api.MaxRunCause, cause)
}

// Takes reports whether a fact would have an effect. Apply ignores any other.
func (r *Run) Takes(fact Fact) bool {
	switch fact.Kind {
	case Started:
		return r.Phase == ""
	case Answered:
		keptLate := r.Retriable && fact.Failure == nil
		return (r.Phase == api.RunRunning || keptLate) && r.caller(fact.Step, fact.Attempt) != nil
	case Retried:
		return r.Retriable
	case Clock:
		return r.Phase == api.RunRunning && !fact.At.Before(r.Wake())
	case Received:
		return r.Phase == api.RunRunning && !r.HasReceived(fact)
	case Cancelled, Resumed, Aborted:
		return r.Phase == api.RunRunning
	}
	return false
}

// HasReceived reports whether an event has come before with the same name and key.
func (r *Run) HasReceived(event Fact) bool { return r.Keys[event.Event+"/"+event.Key] }

// Wants reports whether a call that was to be made still is.
func (r *Run) Wants(step string, attempt int) bool {
	return r.Phase == api.RunRunning && r.caller(step, attempt) != nil
}

// caller returns the thread that waits for an attempt's answer, or nil.
func (r *Run) caller(step string, attempt int) *thread {
	t := &r.Main
	if parts := strings.Split(step, "/"); len(parts) == 3 && r.Fork != nil {
		branch, _ := strconv.Atoi(parts[1])
		if i, found := r.Fork.find(branch); found {
			t = r.Fork.Threads[i]
		}
	}
	if t.Mode != calling || r.stepOf(t) != step || r.Attempts[step] != attempt {
		return nil
	}
	return t
}

// Apply takes the run as far as it can go with one more fact.
func (r *Run) Apply(fact Fact) {
	if !r.Takes(fact) {
		return
	}
	r.now, r.Main.hops = fact.At, 0
	switch fact.Kind {
	case Started:
		r.begin(api.RunEvent{Type: api.EventRunStarted, Input: fact.Data}, fact)
		r.Main = thread{Branch: noBranch, Doc: fact.Data}
		r.move(&r.Main, r.spec.StartAt)
	case Answered:
		r.answer(fact)
	case Clock:
		r.tick()
	case Received:
		r.receive(fact)
	case Cancelled:
		r.end(api.RunCancelled, api.RunEvent{Type: api.EventRunCancelled})
	case Retried:
		r.retry(fact)
	case Resumed:
		r.extend(r.now)
		r.emit(nil, api.RunEvent{Type: api.EventRunResumed})
	case Aborted:
		r.fail(r.Main.State, fact.Failure, false)
	}
	r.settle()
}

func (r *Run) begin(event api.RunEvent, fact Fact) {
	r.Phase, r.Finished, r.Failure, r.Retriable = api.RunRunning, time.Time{}, nil, false
	r.Revisions, r.Deadline = fact.Revisions, r.now.Add(r.spec.Timeout.Or(DefaultTimeout))
	r.emit(nil, event)
}

// extend lets the default timeout count from a time.
func (r *Run) extend(from time.Time) {
	if deadline := from.Add(DefaultTimeout); r.spec.Timeout.Or(0) == 0 && deadline.After(r.Deadline) {
		r.Deadline = deadline
	}
}

func (r *Run) answer(fact Fact) {
	if r.Phase.Finished() {
		r.Late = append(r.Late, fact)
		return
	}
	t := r.caller(fact.Step, fact.Attempt)
	event := api.RunEvent{
		Type: api.EventStepSucceeded, Attempt: fact.Attempt, Function: fact.Function, RequestID: fact.RequestID,
	}
	if fact.Failure == nil {
		r.complete(t, event, fact.Data)
		return
	}
	task := r.stateOf(t)
	policy, made := r.spec.RetryOf(&task), fact.Attempt-r.Forgiven[fact.Step]
	if !fact.Failure.Passing() || made >= policy.Attempts() {
		r.failStep(t, event, fact.Failure)
		return
	}
	wait := policy.Backoff(made)
	if policy.Jitters() {
		wait = time.Duration(float64(wait) * jitter(r.uid, fact.Step, fact.Attempt))
	}
	t.wait(backingOff, r.now.Add(wait))
	event.Due = t.Due
	r.emit(t, withFailure(event, api.EventStepFailed, fact.Failure))
}

func (r *Run) tick() {
	if !r.now.Before(r.Deadline) {
		r.Failure = Failuref(api.ErrorTimeout, "the run took longer than its timeout of %s",
			r.spec.Timeout.Or(DefaultTimeout))
		r.end(api.RunTimedOut, withFailure(api.RunEvent{State: r.Main.State}, api.EventRunTimedOut, r.Failure))
		r.Retriable = true
		return
	}
	r.eachThread(func(t *thread) {
		if t.Due.IsZero() || t.Due.After(r.now) {
			return
		}
		switch state := r.stateOf(t); t.Mode {
		case backingOff:
			r.emit(t, api.RunEvent{Type: api.EventTimerFired, Attempt: r.Attempts[r.stepOf(t)]})
			r.call(t)
		case sleeping:
			r.emit(t, api.RunEvent{Type: api.EventTimerFired})
			r.leave(t)
		default:
			r.failStep(t, api.RunEvent{Note: state.Event},
				Failuref(api.ErrorTimeout, "the event %q did not come within %s", state.Event, state.Duration))
		}
	})
}

// eachThread settles after each, and stops once the rest have been left behind.
func (r *Run) eachThread(act func(t *thread)) {
	began := r.Fork
	for _, t := range slices.Clone(r.threads()) {
		if r.Phase.Finished() || r.Fork != began {
			return
		}
		act(t)
		r.settle()
	}
}

// receive gives an event to the first branch that waits for it, or keeps it.
func (r *Run) receive(fact Fact) {
	if fact.Key != "" {
		r.Keys[fact.Event+"/"+fact.Key] = true
	}
	r.emit(nil, api.RunEvent{Type: api.EventReceived, Note: fact.Event, Input: fact.Data})
	r.Inbox = append(r.Inbox, Fact{Event: fact.Event, Data: fact.Data})
	for _, t := range r.threads() {
		if t.Mode == listening && r.consume(t) {
			return
		}
	}
}

func (r *Run) consume(t *thread) bool {
	name := r.stateOf(t).Event
	i := slices.IndexFunc(r.Inbox, func(kept Fact) bool { return kept.Event == name })
	if i < 0 {
		return false
	}
	data := r.Inbox[i].Data
	r.Inbox = slices.Delete(r.Inbox, i, i+1)
	r.complete(t, api.RunEvent{Type: api.EventConsumed, Note: name}, data)
	return true
}

// retry gives the step that failed new attempts. Other branches go on from where they were.
func (r *Run) retry(fact Fact) {
	r.begin(api.RunEvent{Type: api.EventRunRetried}, fact)
	if r.Fork != nil {
		r.Main.wait(joining, time.Time{})
	}
	r.eachThread(func(t *thread) {
		switch {
		case t.Mode != failed:
			r.extend(t.Due)
		case r.stateOf(t).Type == api.StateTask:
			r.Forgiven[r.stepOf(t)] = r.Attempts[r.stepOf(t)]
			r.call(t)
		default:
			r.move(t, t.State)
		}
	})
	late := r.Late
	r.Late = nil
	for _, result := range late {
		result.At = r.now
		r.Apply(result)
	}
}
