package async

import (
	"net/http"
	"strconv"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/web"
)

// Handler serves the calls' part of the control API, and checks no credential.
func (c *Calls) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET "+api.CallsPath, answer(func(r *http.Request) (any, error) {
		limit, _ := strconv.Atoi(r.URL.Query().Get("limit"))
		return c.List(filterOf(r), limit)
	}))
	mux.Handle("GET "+api.CallsPath+"/counts", answer(func(r *http.Request) (any, error) {
		return c.Counts(filterOf(r).Namespace)
	}))
	mux.Handle("GET "+api.CallsPath+"/{id}",
		answer(func(r *http.Request) (any, error) { return c.Get(r.PathValue("id")) }))
	mux.Handle("POST "+api.CallsPath+"/{action}", answer(func(r *http.Request) (any, error) {
		count, err := c.Apply(api.CallAction(r.PathValue("action")), filterOf(r))
		return api.Affected{Count: count}, err
	}))
	return mux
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
		ID: query.Get("id"), Namespace: query.Get("namespace"),
		Function: query.Get("function"), Trigger: query.Get("trigger"),
	}
	for _, state := range query["state"] {
		filter.States = append(filter.States, api.CallState(state))
	}
	return filter
}
