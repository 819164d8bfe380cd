package async

import (
	"net/http"
	"strconv"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/apiserver"
	"fission.local/fission/pkg/server/internal/web"
)

// Routes are the calls' part of the API.
func (c *Calls) Routes() apiserver.Routes {
	get := answer(func(r *http.Request) (any, error) {
		return c.getFor(apiserver.AccessOf(r.Context()), r.PathValue("id"))
	})
	return apiserver.Routes{
		"POST " + IntakePath:                web.Handler(c.serveIntake),
		"GET " + IntakePath + "{id}":        get,
		"GET " + api.CallsPath + "/{id}":    get,
		"POST " + api.CallsPath + "/import": web.Handler(c.serveImport),
		"GET " + api.CallsPath: web.Handler(func(w http.ResponseWriter, r *http.Request) error {
			limit, _ := strconv.Atoi(r.URL.Query().Get("limit"))
			return web.SendArray(w, c.listFor(apiserver.AccessOf(r.Context()), filterOf(r), limit))
		}),
		"GET " + api.CallsPath + "/export": web.Handler(c.serveExport),
		"GET " + api.CallsPath + "/counts": answer(func(r *http.Request) (any, error) {
			return c.countsFor(apiserver.AccessOf(r.Context()))
		}),
		"POST " + api.CallsPath + "/{action}": answer(func(r *http.Request) (any, error) {
			count, err := c.applyFor(apiserver.AccessOf(r.Context()), api.CallAction(r.PathValue("action")), filterOf(r))
			return api.Affected{Count: count}, err
		}),
	}
}

func (c *Calls) serveImport(w http.ResponseWriter, r *http.Request) error {
	// This is space for one call of the largest size, as base64, after an almost full batch.
	limit := 2*c.limits.CallBytes/ownerShare + 32<<20
	var calls []api.SavedCall
	if err := web.Decode(w, r, limit, &calls); err != nil {
		return err
	}
	count, err := c.importFor(apiserver.AccessOf(r.Context()), calls, r.URL.Query().Get("paused") == "true")
	if err != nil {
		return err
	}
	return web.JSON(w, http.StatusOK, api.Affected{Count: count})
}

func answer(find func(r *http.Request) (any, error)) web.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		value, err := find(r)
		if err != nil {
			return err
		}
		return web.JSON(w, http.StatusOK, value)
	}
}

func filterOf(r *http.Request) api.CallFilter {
	query := r.URL.Query()
	filter := api.CallFilter{
		ID: query.Get("id"), Namespace: apiserver.AccessOf(r.Context()).Namespace,
		Function: query.Get("function"), Trigger: query.Get("trigger"), Timer: query.Get("timer"),
	}
	for _, state := range query["state"] {
		filter.States = append(filter.States, api.CallState(state))
	}
	return filter
}
