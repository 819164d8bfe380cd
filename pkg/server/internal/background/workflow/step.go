package workflow

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/trigger"
	"fission.local/fission/pkg/server/internal/background/workflow/document"
	"fission.local/fission/pkg/server/internal/background/workflow/machine"
	"fission.local/fission/pkg/server/internal/storage/store"
	"fission.local/fission/pkg/server/internal/web"
)

// AnswerBytes is as much of an answer as a step reads.
const AnswerBytes = machine.MaxDocument + 1

// startPatience is how long a function may be unable to start before the attempt fails. It outlasts a passing fault.
const startPatience = 10 * time.Second

// step is one attempt at a task.
type step struct {
	*worker
	machine.Call
	revision int
	cause    trigger.Cause
	// moved is set once a router has said that the function's name leads to another revision.
	moved bool
}

// undelivered is a call that the function did not get, or whose answer the router could not pass on.
type undelivered struct {
	status int
	cause  string
}

// make returns a fact with no Kind if there is no outcome. Once the call is not wanted, it is not sent any more.
func (s *step) make(ctx, wanted context.Context) machine.Fact {
	none := machine.Fact{Step: s.Step, Attempt: s.Attempt}
	if s.slots.Acquire(wanted, 1) != nil {
		return none
	}
	defer s.slots.Release(1)
	limited, cancel := context.WithTimeout(ctx, s.Task.AttemptTimeout())
	defer cancel()
	fact := none
	fact.Kind = machine.Answered
	var last undelivered
	patience := min(startPatience, s.Task.AttemptTimeout()/2)
	for began, pause := time.Now(), time.Duration(0); ; pause = min(2*pause+5*time.Millisecond, 2*time.Second) {
		if wanted.Err() != nil {
			return none
		}
		missed := s.send(limited, &fact)
		switch {
		case limited.Err() != nil && fact.Data == nil:
			fact.Failure = machine.Failuref(api.ErrorTimeout, "%s", strings.TrimSuffix(fmt.Sprintf(
				"function %s did not answer within %s: %s", fact.Function, s.Task.AttemptTimeout(), last.cause), ": "))
		case missed == nil:
		case missed.status == http.StatusInternalServerError && time.Since(began) > patience:
			fact.Failure = machine.Failuref(api.ErrorFunction, "function %s cannot start: %s", fact.Function, missed.cause)
		default:
			last = *missed
			if time.Since(began) > time.Second {
				s.report(fmt.Sprintf("state %s cannot reach function %s: %s", s.State, fact.Function, last.cause))
			}
			select {
			case <-time.After(pause):
			case <-wanted.Done():
			case <-limited.Done():
			}
			continue
		}
		if fact.Failure != nil && s.serving.Err() != nil && fact.Failure.Passing() { // Our stopping may be the cause.
			return none
		}
		s.steps.WithLabelValues(strconv.FormatBool(fact.Failure != nil)).Inc()
		return fact
	}
}

// send makes one request, and fills in the fact unless the function was not reached.
func (s *step) send(ctx context.Context, fact *machine.Fact) *undelivered {
	target, serving := s.target()
	fact.Function, fact.RequestID = target.String(), ""
	if serving < 0 {
		fact.Failure = machine.Failuref(api.ErrorPermanent, "function %q does not exist in namespace %q",
			target.Function, s.Namespace)
		return nil
	}
	// A revision that serves is called by the function's name, and so shares the instances that are warm.
	name, byName := fact.Function, target.Revision == 0 || target.Revision == serving && !s.moved
	if byName {
		name = target.Function
	}
	request, err := s.request(ctx, name)
	if err != nil {
		return &undelivered{cause: err.Error()}
	}
	if byName && target.Revision != 0 {
		request.Header.Set(trigger.RevisionHeader, strconv.Itoa(target.Revision))
	}
	response, err := cmp.Or[http.RoundTripper](s.host.Router.Transport, web.Transport).RoundTrip(request)
	if err != nil {
		return &undelivered{cause: err.Error()}
	}
	defer response.Body.Close()
	fact.RequestID = response.Header.Get(api.RequestIDHeader)
	if response.Header.Get(api.UnsentHeader) != "" {
		s.moved = s.moved || response.StatusCode == http.StatusPreconditionFailed
		if !byName && response.StatusCode == http.StatusNotFound {
			err = s.host.Router.Expose(ctx, api.Reference{Namespace: s.Namespace, Name: name})
		}
		cause := errors.Join(errors.New(api.FailureCause(response)), err)
		return &undelivered{response.StatusCode, trigger.Brief(cause.Error())}
	}
	if ctx.Err() != nil { // A router in the same process answers even a caller that has left.
		return &undelivered{}
	}
	fact.Data, fact.Failure = outcomeOf(response)
	return nil
}

// target also returns the revision that serves, or -1 if there is no such function.
func (s *step) target() (_ api.Target, serving int) {
	target := api.Target{Function: s.Task.Function.Name, Revision: s.revision}
	fn := store.Get[*api.Function](s.cache, s.Namespace, target.Function)
	if fn == nil {
		return target, -1
	}
	// A revision is gone only if its function was deleted, and the one that now has its name takes its place.
	if fn.Spec.KeepsData() || store.Get[*api.FunctionRevision](s.cache, s.Namespace, target.RevisionName()) == nil {
		target.Revision = 0
	}
	return target, fn.Status.Rollout.ServingRevision
}

func (s *step) request(ctx context.Context, function string) (*http.Request, error) {
	input, _ := document.Read(s.Doc, s.Task.InputPath)
	path := "/fission-function/" + s.Namespace + "/" + function
	request, err := s.host.Router.NewRequest(ctx, http.MethodPost, path, bytes.NewReader(input))
	if err != nil {
		return nil, err
	}
	header := s.cause.AddTo(request.Header, api.RequestIDHeader)
	header.Set("Content-Type", "application/json")
	header.Set(trigger.BackgroundHeader, "true")
	header.Set(api.WorkflowRunHeader, s.UID)
	header.Set(api.WorkflowRunNameHeader, s.Name)
	header.Set(api.WorkflowStateHeader, s.State)
	header.Set(api.WorkflowAttemptHeader, strconv.Itoa(s.Attempt))
	header.Set(api.WorkflowKeyHeader, s.Key)
	if s.Branch != "" {
		header.Set(api.WorkflowBranchHeader, s.Branch)
	}
	return request, nil
}

func outcomeOf(response *http.Response) (json.RawMessage, *machine.Failure) {
	body, err := io.ReadAll(io.LimitReader(response.Body, AnswerBytes))
	var typed machine.Failure
	switch class := response.StatusCode / 100; {
	case err != nil:
		return nil, machine.Failuref(api.ErrorFunction, "the function's answer broke off: %v", err)
	case len(body) > machine.MaxDocument:
		return nil, machine.Failuref(api.ErrorFunction, "the function's answer is larger than the limit of %d bytes (4 MiB)",
			machine.MaxDocument)
	case class == 2:
		return document.Of(body), nil
	case json.Unmarshal(document.Of(body), &typed) == nil && typed.Type != "":
		return nil, &typed
	case class == 4:
		return nil, &machine.Failure{Type: api.ErrorPermanent, Cause: document.Of(body)}
	}
	cause := trigger.Brief(cmp.Or(api.FailureCause(response), string(body)))
	return nil, machine.Failuref(api.ErrorFunction, "%s", strings.TrimSuffix(response.Status+": "+cause, ": "))
}
