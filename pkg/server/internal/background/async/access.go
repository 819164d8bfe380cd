package async

import (
	"fmt"
	"iter"
	"net/http"
	"slices"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/apiserver"
	"fission.local/fission/pkg/server/internal/background/durable"
	"fission.local/fission/pkg/server/internal/web"
)

// getFor is Get for a user, to whom the calls of other namespaces do not exist.
func (c *Calls) getFor(access apiserver.Access, id string) (api.AsyncCall, error) {
	call, err := c.Get(id)
	if err == nil && !access.User.Allows(call.Namespace) {
		return api.AsyncCall{}, notFound(id)
	}
	return call, err
}

func (c *Calls) listFor(access apiserver.Access, filter api.CallFilter, limit int) iter.Seq2[api.AsyncCall, error] {
	selection := queueFilter(filter)
	matches := selection.Match
	selection.Match = func(g durable.Group, state durable.State) bool {
		return access.User.Allows(g.Namespace) && matches(g, state)
	}
	selection.Newest = limit
	return func(yield func(api.AsyncCall, error) bool) {
		for item, err := range c.queue.List(selection) {
			// An id selects its call without asking Match.
			if call := shown(item); (err != nil || access.User.Allows(call.Namespace)) && !yield(call, err) {
				return
			}
		}
	}
}

func (c *Calls) countsFor(access apiserver.Access) ([]api.CallCounts, error) {
	counts, err := c.Counts(access.Namespace)
	return slices.DeleteFunc(counts, func(count api.CallCounts) bool { return !access.Sees(count.Namespace) }), err
}

// namespacesOf lists the namespaces of a request that have calls.
func (c *Calls) namespacesOf(access apiserver.Access) (namespaces []string, _ error) {
	groups, err := c.queue.Counts(func(g durable.Group) bool { return access.Sees(g.Namespace) })
	for g := range groups {
		namespaces = append(namespaces, g.Namespace)
	}
	slices.Sort(namespaces)
	return slices.Compact(namespaces), err
}

// applyFor acts in one namespace at a time, so that each has its own entry in the history.
func (c *Calls) applyFor(access apiserver.Access, action api.CallAction, filter api.CallFilter) (total int, _ error) {
	namespaces, err := c.namespacesOf(access)
	if filter.ID != "" {
		var call api.AsyncCall
		call, err = c.getFor(access, filter.ID)
		namespaces = []string{call.Namespace}
	}
	if err != nil {
		return 0, err
	}
	if len(namespaces) == 0 {
		namespaces = []string{"-"} // It matches nothing, and an unknown action is still refused.
	}
	changes := map[string][]string{}
	defer access.Record(changes)
	for _, filter.Namespace = range namespaces {
		count, err := c.Apply(action, filter)
		if count > 0 {
			changes[filter.Namespace] = []string{fmt.Sprintf("calls: %s %d", action, count)}
		}
		total += count
		if err != nil {
			return total, err
		}
	}
	return total, nil
}

func (c *Calls) serveExport(w http.ResponseWriter, r *http.Request) (err error) {
	access, query := apiserver.AccessOf(r.Context()), r.URL.Query()
	namespaces, credentials := query["namespace"], query.Get("credentials") == "true"
	if err := access.Require(apiserver.ReadSecrets); credentials && err != nil {
		return err
	}
	for _, namespace := range namespaces {
		if err := access.Check(namespace); err != nil {
			return err
		}
	}
	if len(namespaces) == 0 && access.Limited() {
		if namespaces, err = c.namespacesOf(access); err != nil || len(namespaces) == 0 {
			return err
		}
	}
	return web.SendLines(w, c.Export(namespaces, credentials))
}

// importFor stores none of the calls unless all are in the user's namespaces.
func (c *Calls) importFor(access apiserver.Access, calls []api.SavedCall, paused bool) (int, error) {
	changes := map[string][]string{}
	for i := range calls {
		if err := access.Check(calls[i].Namespace); err != nil {
			return 0, err
		}
		if access.Limited() {
			calls[i].Key = "" // It could be that of a call still to come in another namespace, which would then be dropped.
		}
		changes[calls[i].Namespace] = []string{"restored calls"}
	}
	count, err := c.Import(calls, paused)
	if count > 0 {
		access.Record(changes)
	}
	return count, err
}
