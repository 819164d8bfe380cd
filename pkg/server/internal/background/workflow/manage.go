package workflow

import (
	"context"
	"iter"
	"net/http"
	"slices"
	"strings"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/durable"
	"fission.local/fission/pkg/server/internal/background/workflow/machine"
	"fission.local/fission/pkg/server/internal/web"
)

const (
	// maxInbox bounds the events that a run keeps until it waits for them.
	maxInbox    = 1000
	maxEventKey = 512
)

// Get returns a run with its input and output.
func (e *Engine) Get(namespace, name string) (*api.WorkflowRun, error) {
	return e.change(namespace, name, func(*session) error { return nil })
}

// change returns a run as act has left it.
func (e *Engine) change(namespace, name string, act func(s *session) error) (run *api.WorkflowRun, err error) {
	err = e.with(namespace, name, func(s *session) error {
		if err := act(s); err != nil {
			return err
		}
		run = s.shown()
		return nil
	})
	return run, err
}

// Await returns a run once it has finished, or as it is when ctx ends.
func (e *Engine) Await(ctx context.Context, namespace, name string) (run *api.WorkflowRun, err error) {
	s, done := e.open(namespace, name)
	defer done()
	for {
		changed := s.changed.Next()
		err = s.locked(func(s *session) error {
			if s.run.Phase.Finished() || ctx.Err() != nil {
				run = s.shown()
			}
			return nil
		})
		if run != nil || err != nil {
			return run, err
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// History yields a run's events so far.
func (e *Engine) History(namespace, name string, payloads bool) iter.Seq2[api.RunEvent, error] {
	return func(yield func(api.RunEvent, error) bool) {
		id, from, err := e.whole(namespace, name)
		if err != nil {
			yield(api.RunEvent{}, err)
			return
		}
		run, wanted := machine.New(&from.Spec, id.UID), true
		run.Observe = func(event api.RunEvent) {
			if !payloads {
				event.Input, event.Output = nil, nil
			}
			wanted = wanted && yield(event, nil)
		}
		for i := 0; i < len(from.Facts) && wanted; i++ {
			run.Apply(from.Facts[i])
		}
	}
}

// whole returns a run's origin with all its facts so far.
func (e *Engine) whole(namespace, name string) (r record, from origin, err error) {
	err = e.with(namespace, name, func(s *session) (err error) {
		r, from = s.item.Record, *s.origin
		from.Facts, _, err = s.facts(0)
		return err
	})
	return r, from, err
}

// Send returns once an event is on disk. One whose name and key have come before is dropped, unless the key is "".
func (e *Engine) Send(namespace, name, event, key string, data []byte) error {
	doc, err := accept(data, "null", "an event's data")
	if err != nil {
		return err
	} else if len(key) > maxEventKey {
		return web.Errorf(http.StatusBadRequest, "an event's key may have %d bytes at most", maxEventKey)
	}
	fact := machine.Fact{Kind: machine.Received, Event: event, Key: strings.ToValidUTF8(key, "?"), Data: doc}
	return e.with(namespace, name, func(s *session) error {
		switch awaited := eventsOf(&s.origin.Spec); {
		case s.run.HasReceived(fact):
			return nil
		case !slices.Contains(awaited, event):
			return web.Errorf(http.StatusBadRequest, "no state of run %q waits for the event %q; its events are %q",
				name, event, awaited)
		case s.run.Phase.Finished():
			return conflict("run %q is %s, and takes no more events", name, s.run.Phase)
		case len(s.run.Inbox) >= maxInbox:
			return web.Errorf(http.StatusTooManyRequests,
				"run %q has %d events that it has not waited for yet, which is the limit", name, maxInbox)
		case s.item.Record.HistoryBytes+int64(len(doc))+4*maxEventKey > e.historyLimit:
			return web.Errorf(http.StatusRequestEntityTooLarge, "the history of run %q is at its limit of %d bytes",
				name, e.historyLimit)
		}
		return s.commit(fact)
	})
}

func eventsOf(spec *api.WorkflowSpec) (names []string) {
	for _, state := range spec.AllStates() {
		if state.Event != "" && !slices.Contains(names, state.Event) {
			names = append(names, state.Event)
		}
	}
	return names
}

// Cancel ends a run, unless it has finished. Calls that are under way finish, and are ignored.
func (e *Engine) Cancel(namespace, name string) (*api.WorkflowRun, error) {
	return e.change(namespace, name, func(s *session) error { return s.commit(machine.Fact{Kind: machine.Cancelled}) })
}

// Retry continues a run from the step at which it failed or timed out, on the revisions that serve now.
func (e *Engine) Retry(namespace, name string) (*api.WorkflowRun, error) {
	return e.change(namespace, name, func(s *session) error {
		switch errorType, _ := s.run.Failure.Brief(); {
		case s.run.Failure == nil:
			return conflict("run %q is %s, and only one that has failed or timed out can be retried", name, s.run.Phase)
		case !s.run.Retriable:
			return conflict("run %q did not stop at a step that failed: its workflow ended it with %s, "+
				"and would do so again; start a new run", name, errorType)
		case s.item.Record.HistoryBytes > e.historyLimit-e.historyLimit/16:
			return conflict("the history of run %q is at its limit of %d bytes; start a new run", name, e.historyLimit)
		}
		e.pinning.RLock()
		defer e.pinning.RUnlock()
		return s.commit(machine.Fact{Kind: machine.Retried, Revisions: e.pin(namespace, &s.origin.Spec)})
	})
}

// Delete removes a run that has finished, with its history.
func (e *Engine) Delete(namespace, name string) error {
	return e.with(namespace, name, func(s *session) error {
		if !s.run.Phase.Finished() {
			return conflict("run %q has not finished; first cancel it with: fission workflow runs cancel %[1]s -n %s",
				name, namespace)
		}
		return s.delete()
	})
}

// delete leaves a run that is no longer in one of some phases, if any are given. It needs s.mu.
func (s *session) delete(phases ...api.RunPhase) error {
	id := identity{Namespace: s.namespace, Name: s.name}
	_, err := s.engine.queue.Delete(durable.Filter{ID: id.id()}, func(r record) bool {
		return len(phases) == 0 || slices.Contains(phases, r.Phase)
	})
	s.run = nil
	s.changed.Raise()
	return explain(err, id)
}

// selection says which runs an operation is for.
type selection struct {
	sees     func(namespace string) bool
	workflow string
	phases   []api.RunPhase
}

func (s selection) has(g durable.Group) bool {
	return s.sees(g.Namespace) && (s.workflow == "" || s.workflow == g.Name)
}

func (s selection) filter() durable.Filter {
	return durable.Filter{Match: func(g durable.Group, state durable.State) bool {
		return s.has(g) && (len(s.phases) == 0 || slices.Contains(s.phases, phaseOf(g, state)))
	}}
}

func (e *Engine) list(which selection, newest int) iter.Seq2[*api.WorkflowRun, error] {
	filter := which.filter()
	filter.Newest = newest
	return func(yield func(*api.WorkflowRun, error) bool) {
		for item, err := range e.queue.List(filter) {
			if !yield(item.Record.listed(), err) {
				return
			}
		}
	}
}
