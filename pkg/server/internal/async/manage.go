package async

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/web"
)

func notFound(id string) error {
	return web.Errorf(http.StatusNotFound,
		"call %q not found; a finished call is kept for a day, or two weeks if it failed", id)
}

// Get returns a call with its request and its result.
func (c *Calls) Get(id string) (shown api.AsyncCall, _ error) {
	if err := c.lock(); err != nil {
		return shown, err
	}
	found := c.byID[id]
	if found == nil {
		c.mu.Unlock()
		return shown, notFound(id)
	}
	shown, written := found.AsyncCall, found.written
	c.mu.Unlock()
	_ = written.wait() // The state in memory is true even if the disk is full.
	if request, err := c.request(found.number); err == nil {
		shown.Request = shownRequest(request)
	}
	result, err := c.disk.get(results, found.number)
	if result != nil && (shown.Attempts > 0 || shown.State.Finished()) {
		err = json.Unmarshal(result, &shown.Result)
	}
	return shown, err
}

// matching returns calls oldest first. It needs c.mu.
func (c *Calls) matching(filter api.CallFilter) (found []*call) {
	if filter.ID != "" && c.byID[filter.ID] != nil {
		return []*call{c.byID[filter.ID]}
	}
	is := func(want, value string) bool { return want == "" || want == value }
	for _, next := range c.byID {
		name, _, _ := strings.Cut(next.Function, "@")
		if filter.ID == "" && is(filter.Namespace, next.Namespace) && is(filter.Trigger, next.Trigger) &&
			(is(filter.Function, name) || filter.Function == next.Function) &&
			(len(filter.States) == 0 || slices.Contains(filter.States, next.State)) {
			found = append(found, next)
		}
	}
	slices.SortFunc(found, func(a, b *call) int { return cmp.Compare(a.number, b.number) })
	return found
}

// List is api.Client's ListCalls.
func (c *Calls) List(filter api.CallFilter, limit int) ([]api.AsyncCall, error) {
	if err := c.lock(); err != nil {
		return nil, err
	}
	defer c.mu.Unlock()
	found := c.matching(filter)
	if limit > 0 {
		found = found[max(len(found)-limit, 0):]
	}
	calls := make([]api.AsyncCall, len(found))
	for i, next := range found {
		calls[i] = next.AsyncCall
	}
	return calls, nil
}

// Counts is api.Client's CountCalls.
func (c *Calls) Counts(namespace string) ([]api.CallCounts, error) {
	if err := c.lock(); err != nil {
		return nil, err
	}
	defer c.mu.Unlock()
	all := []api.CallCounts{}
	for o, q := range c.queues {
		counts := api.CallCounts{
			Namespace: o.namespace, Function: o.function, Trigger: o.trigger,
			Unfinished: q.states[api.CallWaiting] + q.states[api.CallRunning], Failed: q.states[api.CallFailed],
		}
		if counts.Unfinished+counts.Failed > 0 && (namespace == "" || namespace == o.namespace) {
			all = append(all, counts)
		}
	}
	slices.SortFunc(all, func(a, b api.CallCounts) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Function+" "+a.Trigger, b.Function+" "+b.Trigger))
	})
	return all, nil
}

// Apply is api.Client's ChangeCalls. It returns once the changes are on disk.
func (c *Calls) Apply(action api.CallAction, filter api.CallFilter) (count int, _ error) {
	act := map[api.CallAction]func(*call) *batch{
		api.RetryCalls: c.retry, api.CancelCalls: c.cancel, api.PurgeCalls: c.purge,
	}[action]
	if act == nil {
		return 0, web.Errorf(http.StatusNotFound, "calls can be retried, cancelled and purged, and %q is none of these",
			action)
	}
	if err := c.lock(); err != nil {
		return 0, err
	}
	var err error
	if filter.ID != "" {
		err = notFound(filter.ID)
	}
	batches := map[*batch]bool{}
	for _, next := range c.matching(filter) {
		if written := act(next); written != nil {
			batches[written], count, err = true, count+1, nil
		} else if filter.ID != "" {
			err = web.Errorf(http.StatusConflict, "cannot %s call %s, whose state is %s", action, next.ID, next.State)
		}
	}
	c.mu.Unlock()
	for written := range batches {
		err = cmp.Or(err, diskError(written.wait()))
	}
	return count, err
}

// Each action returns nil if the call's state does not allow it.

func (c *Calls) retry(retried *call) *batch {
	if retried.State == api.CallSucceeded || retried.State == api.CallRunning {
		return nil
	}
	retried.interrupt()
	c.change(retried, func(r *record) {
		if r.Due = time.Now().UTC(); r.State.Finished() {
			r.State, r.Attempts, r.Start, r.Finished = api.CallWaiting, 0, r.Due, time.Time{}
		}
	})
	defer c.schedule(retried)
	return c.save(retried)
}

func (c *Calls) cancel(cancelled *call) *batch {
	if cancelled.State.Finished() {
		return nil
	}
	cancelled.interrupt()
	c.change(cancelled, func(r *record) { r.State, r.Due, r.Finished = api.CallCancelled, time.Time{}, time.Now().UTC() })
	c.schedule(cancelled)
	return c.save(cancelled)
}

func (c *Calls) purge(purged *call) *batch {
	if !purged.State.Finished() {
		return nil
	}
	return c.remove(purged)
}
