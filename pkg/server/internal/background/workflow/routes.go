package workflow

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/apiserver"
	"fission.local/fission/pkg/server/internal/background/trigger"
	"fission.local/fission/pkg/server/internal/web"
)

// maxRequest leaves room for the spaces and escapes of an input, which its own limit does not count.
const maxRequest = 8 * api.MaxRunInput

// Routes are the runs' part of the API. Nobody waits for a run once serving has ended.
func (e *Engine) Routes(serving context.Context) apiserver.Routes {
	const all, one = api.RunsPath, api.RunsPath + "/{name}"
	return apiserver.Routes{
		"POST " + all: web.Handler(e.serveStart),
		"GET " + all: web.Handler(func(w http.ResponseWriter, r *http.Request) error {
			limit, _ := strconv.Atoi(r.URL.Query().Get("limit"))
			return web.SendArray(w, e.list(selectionOf(r), limit))
		}),
		"GET " + one: web.Handler(func(w http.ResponseWriter, r *http.Request) error {
			wait, _ := time.ParseDuration(r.URL.Query().Get("wait"))
			ctx, cancel := context.WithTimeout(r.Context(), min(wait, time.Minute))
			defer cancel()
			defer context.AfterFunc(serving, cancel)()
			return answer(w)(e.Await(ctx, namespaceOf(r), r.PathValue("name")))
		}),
		"GET " + one + "/history": web.Handler(func(w http.ResponseWriter, r *http.Request) error {
			return web.SendLines(w, e.History(namespaceOf(r), r.PathValue("name"), r.URL.Query().Get("io") == "true"))
		}),
		"POST " + one + "/cancel": web.Handler(func(w http.ResponseWriter, r *http.Request) error {
			return answer(w)(e.Cancel(namespaceOf(r), r.PathValue("name")))
		}),
		"POST " + one + "/retry": web.Handler(func(w http.ResponseWriter, r *http.Request) error {
			return answer(w)(e.Retry(namespaceOf(r), r.PathValue("name")))
		}),
		"POST " + one + "/events/{event}": web.Handler(e.serveEvent),
		"DELETE " + one: web.Handler(func(w http.ResponseWriter, r *http.Request) error {
			return answer(w)(api.Affected{Count: 1}, e.Delete(namespaceOf(r), r.PathValue("name")))
		}),
		"GET " + all + "/-/counts": web.Handler(func(w http.ResponseWriter, r *http.Request) error {
			return answer(w)(e.counts(selectionOf(r)))
		}),
		"POST " + all + "/-/resume":  inBulk("resumed", e.resume),
		"POST " + all + "/-/discard": inBulk("deleted", e.discard),
		"GET " + all + "/-/records": web.Handler(func(w http.ResponseWriter, r *http.Request) error {
			return web.SendLines(w, e.export(selectionOf(r)))
		}),
		"POST " + all + "/-/records": web.Handler(e.serveImport),
	}
}

func namespaceOf(r *http.Request) string { return apiserver.AccessOf(r.Context()).Namespace }

func selectionOf(r *http.Request) selection {
	which := selection{sees: apiserver.AccessOf(r.Context()).Sees, workflow: r.URL.Query().Get("workflow")}
	for _, phase := range r.URL.Query()["phase"] {
		which.phases = append(which.phases, api.RunPhase(phase))
	}
	return which
}

// answer sends a value as JSON, unless there is an error.
func answer(w http.ResponseWriter) func(value any, err error) error {
	return func(value any, err error) error {
		if err != nil {
			return err
		}
		return web.JSON(w, http.StatusOK, value)
	}
}

func (e *Engine) serveStart(w http.ResponseWriter, r *http.Request) error {
	var run api.WorkflowRun
	if r.ContentLength > maxRequest {
		return web.Errorf(http.StatusRequestEntityTooLarge, "a run's input is over the limit of %d bytes (256 KiB)",
			api.MaxRunInput)
	} else if err := web.Decode(w, r, maxRequest, &run); err != nil {
		return err
	}
	if !slices.Contains([]string{"", namespaceOf(r)}, run.Namespace) {
		return web.Errorf(http.StatusBadRequest, "the run's namespace is %q, and the request's is %q",
			run.Namespace, namespaceOf(r))
	}
	run.Namespace, run.Spec.StartedBy, run.Spec.Caller = namespaceOf(r), "", ""
	if user := apiserver.AccessOf(r.Context()).User.Name; user != "" {
		run.Spec.StartedBy = "user " + user
	}
	stored, repeat, err := e.Start(&run, trigger.CauseOf(r.Header))
	if err != nil || repeat {
		return answer(w)(stored, err)
	}
	return web.JSON(w, http.StatusCreated, stored)
}

func (e *Engine) serveEvent(w http.ResponseWriter, r *http.Request) error {
	data, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequest))
	if errors.As(err, new(*http.MaxBytesError)) {
		return web.Errorf(http.StatusRequestEntityTooLarge, "an event's data is over the limit of %d bytes (256 KiB)",
			api.MaxRunInput)
	} else if err != nil {
		return err
	}
	err = e.Send(namespaceOf(r), r.PathValue("name"), r.PathValue("event"), r.URL.Query().Get("key"), data)
	return answer(w)(api.Affected{Count: 1}, err)
}

// inBulk serves an action on the runs of one namespace.
func inBulk(deed string, act func(selection) (int, error)) web.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		count, err := act(selectionOf(r))
		if count > 0 {
			changes := map[string][]string{namespaceOf(r): {fmt.Sprintf("runs: %s %d", deed, count)}}
			apiserver.AccessOf(r.Context()).Record(changes)
		}
		return answer(w)(api.Affected{Count: count}, err)
	}
}

// serveImport stores none of the runs unless all are in the user's namespaces.
func (e *Engine) serveImport(w http.ResponseWriter, r *http.Request) error {
	var runs []api.SavedRun
	// This is space for one run of the largest size, escaped, after an almost full batch.
	if err := web.Decode(w, r, 2*maxHistory+32<<20, &runs); err != nil {
		return err
	}
	access, changes := apiserver.AccessOf(r.Context()), map[string][]string{}
	for _, run := range runs {
		if err := access.Check(run.Namespace); err != nil {
			return err
		}
		changes[run.Namespace] = []string{"restored runs"}
	}
	count, err := e.restore(runs)
	if count > 0 {
		access.Record(changes)
	}
	return answer(w)(api.Affected{Count: count}, err)
}
