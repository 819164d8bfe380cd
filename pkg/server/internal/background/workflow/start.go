package workflow

import (
	"bytes"
	"encoding/json"
	"net/http"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/uuid"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/durable"
	"fission.local/fission/pkg/server/internal/background/trigger"
	"fission.local/fission/pkg/server/internal/background/workflow/document"
	"fission.local/fission/pkg/server/internal/background/workflow/machine"
	"fission.local/fission/pkg/server/internal/storage/store"
	"fission.local/fission/pkg/server/internal/web"
)

// Start returns once a run is on disk. If it has no name, it is given one. If one of its name is there, that one is
// returned as a repeat, unless it has another workflow, input or caller. Its steps are traced back to cause.
func (e *Engine) Start(run *api.WorkflowRun, cause trigger.Cause) (stored *api.WorkflowRun, repeat bool, _ error) {
	input, err := accept(run.Spec.Input, "{}", "a run's input")
	if err != nil {
		return nil, false, err
	}
	if run.Name != "" {
		if err := api.CheckRunID(run.Name); err != nil {
			return nil, false, web.Errorf(http.StatusBadRequest, "%v", err)
		}
	}
	for {
		if run.Name != "" { // This comes first, as a repeat is harmless even once the workflow has been deleted.
			if first, err := e.repeated(run, input); !apierrors.IsNotFound(err) {
				return first, err == nil, err
			}
		}
		if stored, err = e.add(run, input, cause); stored != nil || err != nil {
			return stored, false, err
		}
	}
}

// accept makes a document of JSON from outside.
func accept(text []byte, fallback, what string) (json.RawMessage, error) {
	if len(bytes.TrimSpace(text)) == 0 {
		text = []byte(fallback)
	}
	doc, err := document.Compact(text)
	switch {
	case err != nil:
		return nil, web.Errorf(http.StatusBadRequest, "%s must be JSON: %v", what, err)
	case len(doc) > api.MaxRunInput:
		return nil, web.Errorf(http.StatusRequestEntityTooLarge, "%s has %d bytes, and the limit is %d (256 KiB)",
			what, len(doc), api.MaxRunInput)
	}
	return doc, nil
}

func (e *Engine) repeated(run *api.WorkflowRun, input json.RawMessage) (*api.WorkflowRun, error) {
	first, err := e.Get(run.Namespace, run.Name)
	if err != nil {
		return nil, err
	}
	if first.Spec.WorkflowRef != run.Spec.WorkflowRef || first.Spec.Caller != run.Spec.Caller ||
		!sameJSON(first.Spec.Input, input) {
		return nil, conflict("the id %q is that of a run with another workflow, input or caller; "+
			"give each run an id of its own", run.Name)
	}
	first.Status.Repeated = true
	return first, nil
}

// sameJSON ignores the order of members, and how strings are escaped.
func sameJSON(a, b json.RawMessage) bool {
	decode := func(text json.RawMessage) (value any) {
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		_ = decoder.Decode(&value) // It is valid.
		return value
	}
	return bytes.Equal(a, b) || reflect.DeepEqual(decode(a), decode(b))
}

// add returns no run and no error if the name has been taken.
func (e *Engine) add(run *api.WorkflowRun, input json.RawMessage, cause trigger.Cause) (*api.WorkflowRun, error) {
	workflow := store.Get[*api.Workflow](e.cache, run.Namespace, run.Spec.WorkflowRef)
	if workflow == nil {
		missing := web.Errorf(http.StatusNotFound, "workflow %q not found in namespace %q",
			run.Spec.WorkflowRef, run.Namespace)
		missing.ErrStatus.Reason = "NotFound"
		return nil, missing
	}
	if err := api.Validate(workflow); err != nil {
		return nil, err
	}
	id := identity{
		Namespace: run.Namespace, Name: run.Name, UID: string(uuid.NewUUID()), Workflow: workflow.Name,
		Generation: workflow.Generation, StartedBy: run.Spec.StartedBy, Caller: run.Spec.Caller, Created: now(),
	}
	if id.Name == "" {
		id.Name = workflow.Name + "-" + rand.String(5)
	}
	e.pinning.RLock()
	started := machine.Fact{
		Kind: machine.Started, At: id.Created, Data: input, Revisions: e.pin(run.Namespace, &workflow.Spec),
	}
	s, receipt, err := e.insert(record{identity: id}, &origin{
		Spec: workflow.Spec, Labels: run.Labels, Annotations: run.Annotations, Cause: cause, Facts: []machine.Fact{started},
	})
	e.pinning.RUnlock()
	if err == nil {
		err = receipt.Wait()
	}
	if err != nil || receipt.Repeat {
		return nil, explain(err, id)
	}
	return s.shown(), nil
}

// insert begins to store a run. The session that it returns is only for showing that.
func (e *Engine) insert(r record, from *origin) (*session, durable.Receipt[record], error) {
	run, payload := machine.New(&from.Spec, r.UID), document.Encode(from)
	for _, fact := range from.Facts {
		run.Apply(fact)
	}
	r.HistoryBytes = int64(len(payload))
	r.follow(run, now())
	receipt, err := e.queue.Add(r, payload, nil)
	return &session{item: durable.Item[record]{Record: r}, origin: from, run: run}, receipt, err
}
