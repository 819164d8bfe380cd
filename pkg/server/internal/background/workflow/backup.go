package workflow

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/http"

	"golang.org/x/net/http/httpguts"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/durable"
	"fission.local/fission/pkg/server/internal/background/workflow/document"
	"fission.local/fission/pkg/server/internal/background/workflow/machine"
	"fission.local/fission/pkg/server/internal/web"
)

// saved is the Journal of an api.SavedRun.
type saved struct {
	Version int `json:"version"`
	identity
	origin
}

const savedVersion = 1

// export yields runs, oldest first.
func (e *Engine) export(which selection) iter.Seq2[api.SavedRun, error] {
	return func(yield func(api.SavedRun, error) bool) {
		for item, err := range e.queue.List(which.filter()) {
			r, from := item.Record, origin{}
			if err == nil {
				r, from, err = e.whole(r.Namespace, r.Name)
			}
			if apierrors.IsNotFound(err) {
				continue
			}
			run := api.SavedRun{
				Namespace: r.Namespace, Name: r.Name, Workflow: r.Workflow, Phase: r.Phase,
				Journal: string(document.Encode(saved{savedVersion, r.identity, from})),
			}
			if !yield(run, err) || err != nil {
				return
			}
		}
	}
}

// restore stores runs that were exported, paused, and counts those that were new.
// It stores none of a batch that has a malformed one.
func (e *Engine) restore(runs []api.SavedRun) (added int, err error) {
	all := make([]saved, len(runs))
	for i, run := range runs {
		if all[i], err = decodeSaved(run); err != nil {
			return 0, web.Errorf(http.StatusBadRequest, "run %q cannot be imported: %v", run.Name, err)
		}
	}
	var receipts []durable.Receipt[record]
	for _, run := range all {
		var receipt durable.Receipt[record]
		_, receipt, err = e.insert(record{identity: run.identity, Paused: true}, &run.origin)
		if err == nil && receipt.Record.UID != run.UID {
			err = conflict("run %q cannot be restored, since another run in namespace %q has its id; first remove that "+
				"with: fission workflow runs delete %[1]s -n %[2]s", run.Name, run.Namespace)
		}
		if err = explain(err, run.identity); err != nil {
			break
		}
		receipts = append(receipts, receipt)
	}
	for _, receipt := range receipts {
		if failure := receipt.Wait(); failure != nil {
			err = cmp.Or(err, explain(failure, receipt.Record.identity))
		} else if !receipt.Repeat {
			added++
		}
	}
	return added, err
}

func decodeSaved(run api.SavedRun) (s saved, _ error) {
	if err := json.Unmarshal([]byte(run.Journal), &s); err != nil {
		return s, err
	}
	s.Namespace, s.Name, s.Workflow = run.Namespace, run.Name, run.Workflow
	workflow := &api.Workflow{Spec: s.Spec}
	workflow.Namespace, workflow.Name = s.Namespace, s.Workflow
	switch {
	case s.Version != savedVersion:
		return s, fmt.Errorf("its journal has version %d, and this release reads %d", s.Version, savedVersion)
	case s.Name == "" || s.UID == "" || !httpguts.ValidHeaderFieldValue(s.UID+s.Cause.RequestID+s.Cause.Traceparent):
		return s, errors.New("its name, uid or cause is missing or malformed")
	case len(s.Facts) == 0 || s.Facts[0].Kind != machine.Started:
		return s, errors.New("its journal does not begin with its start")
	}
	for i, fact := range s.Facts {
		if !wellFormed(fact) {
			return s, fmt.Errorf("fact %d of its journal is malformed", i+1)
		}
	}
	return s, errors.Join(api.CheckRunID(s.Name), api.Validate(workflow))
}

func wellFormed(fact machine.Fact) bool {
	isDocument := func(text []byte) bool {
		compact, _ := document.Compact(text)
		return len(text) > 0 && bytes.Equal(compact, text)
	}
	if fact.Failure != nil {
		causeFits := fact.Failure.Cause == nil || isDocument(fact.Failure.Cause)
		return causeFits && (fact.Kind == machine.Answered || fact.Kind == machine.Aborted)
	}
	switch fact.Kind {
	case machine.Started, machine.Answered, machine.Received:
		return isDocument(fact.Data)
	case machine.Clock, machine.Cancelled, machine.Retried, machine.Resumed:
		return true
	}
	return false
}
