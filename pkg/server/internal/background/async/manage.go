package async

import (
	"cmp"
	"encoding/json"
	"iter"
	"maps"
	"net/http"
	"slices"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/durable"
	"fission.local/fission/pkg/server/internal/web"
)

func notFound(id string) error {
	return web.Errorf(http.StatusNotFound,
		"call %q not found; one that succeeded or was cancelled is kept for a day at most", id)
}

// Get returns a call with its request and its result.
func (c *Calls) Get(id string) (api.AsyncCall, error) {
	if id == "" {
		return api.AsyncCall{}, notFound(id)
	}
	for item, err := range c.queue.Read(durable.Filter{ID: id}) {
		if err != nil {
			return api.AsyncCall{}, err
		}
		call := shown(item)
		if request, err := decode(item.Payload); err == nil {
			call.Request = shownRequest(request)
		}
		call.Result, err = resultOf(item)
		return call, err
	}
	return api.AsyncCall{}, notFound(id)
}

// resultOf is nil for a call that was retried by hand and has made no attempt since.
func resultOf(item durable.Item[record]) (result *api.CallResult, err error) {
	if item.Result != nil && (item.Record.Attempts > 0 || item.Record.State.Finished()) {
		err = json.Unmarshal(item.Result, &result)
	}
	return result, err
}

func queueFilter(filter api.CallFilter) durable.Filter {
	is := func(want, value string) bool { return want == "" || want == value }
	owns := func(g durable.Group, kind, name string) bool { return name == "" || g.Kind == kind && g.Name == name }
	return durable.Filter{ID: filter.ID, Match: func(g durable.Group, state durable.State) bool {
		if state == durable.Retrying {
			state = durable.Waiting
		}
		isState := func(want api.CallState) bool {
			wanted, known := queueStates[want]
			return known && wanted == state
		}
		return is(filter.Namespace, g.Namespace) && owns(g, ofTrigger, filter.Trigger) && owns(g, ofTimer, filter.Timer) &&
			(is(filter.Function, api.FunctionOf(g.Target)) || filter.Function == g.Target) &&
			(len(filter.States) == 0 || slices.ContainsFunc(filter.States, isState))
	}}
}

func (c *Calls) matching(filter api.CallFilter, limit int) iter.Seq2[api.AsyncCall, error] {
	selection := queueFilter(filter)
	selection.Newest = limit
	return func(yield func(api.AsyncCall, error) bool) {
		for item, err := range c.queue.List(selection) {
			if !yield(shown(item), err) {
				return
			}
		}
	}
}

// List is api.Client's ListCalls.
func (c *Calls) List(filter api.CallFilter, limit int) (calls []api.AsyncCall, _ error) {
	for call, err := range c.matching(filter, limit) {
		if err != nil {
			return nil, err
		}
		calls = append(calls, call)
	}
	return calls, nil
}

// Counts is api.Client's CountCalls.
func (c *Calls) Counts(namespace string) ([]api.CallCounts, error) {
	groups, err := c.queue.Counts(func(g durable.Group) bool { return namespace == "" || namespace == g.Namespace })
	owners := map[durable.Owner]api.CallCounts{}
	for g, counts := range groups {
		if counts.Unfinished()+counts[durable.Failed] == 0 {
			continue
		}
		sum := owners[g.Owner]
		sum.Namespace = g.Namespace
		switch g.Kind {
		case ofTrigger:
			sum.Trigger = g.Name
		case ofTimer:
			sum.Timer = g.Name
		default:
			sum.Function = g.Name
		}
		sum.Unfinished += counts.Unfinished()
		sum.Paused += counts[durable.Paused]
		sum.Failed += counts[durable.Failed]
		owners[g.Owner] = sum
	}
	all := slices.AppendSeq([]api.CallCounts{}, maps.Values(owners))
	slices.SortFunc(all, func(a, b api.CallCounts) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Function, b.Function),
			cmp.Compare(a.Trigger, b.Trigger), cmp.Compare(a.Timer, b.Timer))
	})
	return all, err
}

// NeedsRevision reports whether a call that may yet run is for a revision. If it cannot tell, it says yes.
func (c *Calls) NeedsRevision(revision *api.FunctionRevision) bool {
	target := revision.Target().String()
	groups, err := c.queue.Counts(func(g durable.Group) bool {
		return g.Namespace == revision.Namespace && g.Target == target
	})
	for _, counts := range groups {
		if counts.Unfinished()+counts[durable.Failed] > 0 {
			return true
		}
	}
	return err != nil
}

// Apply is api.Client's ChangeCalls. It returns once the changes are on disk.
func (c *Calls) Apply(action api.CallAction, filter api.CallFilter) (count int, err error) {
	act := map[api.CallAction]func(*record) bool{
		api.RetryCalls: requeue, api.CancelCalls: cancel, api.ResumeCalls: resume,
		api.PurgeCalls: func(r *record) bool { return r.State.Finished() },
	}[action]
	if act == nil {
		return 0, web.Errorf(http.StatusNotFound,
			"calls can be retried, cancelled, resumed and purged, and %q is none of these", action)
	}
	if action == api.ResumeCalls && filter.States == nil { // This spares reading all the others.
		filter.States = []api.CallState{api.CallPaused}
	}
	var state api.CallState
	edit := func(r *record) bool {
		state = r.State
		return act(r)
	}
	if action == api.PurgeCalls {
		count, err = c.queue.Delete(queueFilter(filter), func(r record) bool { return edit(&r) })
	} else {
		count, err = c.queue.Update(queueFilter(filter), edit)
	}
	switch {
	case err != nil || filter.ID == "" || count > 0:
		return count, explain(err, durable.Owner{})
	case state == "":
		return 0, notFound(filter.ID)
	}
	return 0, web.Errorf(http.StatusConflict, "cannot %s call %s, whose state is %s", action, filter.ID, state)
}

// Each action reports whether the call's state allows it.

func requeue(r *record) bool {
	if r.State == api.CallSucceeded || r.State == api.CallRunning {
		return false
	}
	r.Due = time.Now().UTC()
	if r.State != api.CallWaiting {
		r.State, r.Attempts, r.Start, r.Finished = api.CallWaiting, 0, r.Due, time.Time{}
	}
	return true
}

func cancel(r *record) bool {
	if r.State.Finished() {
		return false
	}
	r.State, r.Due, r.Finished = api.CallCancelled, time.Time{}, time.Now().UTC()
	return true
}

// resume gives a new age, as the pause may have lasted longer than a call may.
func resume(r *record) bool {
	if r.State != api.CallPaused {
		return false
	}
	r.State, r.Start = api.CallWaiting, later(r.Due, time.Now().UTC())
	return true
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
