package history

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/apiserver"
	"fission.local/fission/pkg/server/internal/web"
)

// Routes are the history's part of the API.
func (l *Log) Routes() apiserver.Routes {
	return apiserver.Routes{
		"GET " + api.HistoryPath:  web.Handler(l.serveList),
		"POST " + api.HistoryPath: web.Handler(l.serveImport),
	}
}

func (l *Log) serveList(w http.ResponseWriter, r *http.Request) error {
	limit, err := strconv.Atoi(cmp.Or(r.URL.Query().Get("limit"), "0"))
	if err != nil || limit < 0 {
		return web.Errorf(http.StatusBadRequest, "limit must be a number of entries, or 0 for all")
	}
	return web.JSON(w, http.StatusOK, l.newest(limit, apiserver.AccessOf(r.Context()).Sees))
}

func (l *Log) serveImport(w http.ResponseWriter, r *http.Request) error {
	var entries []api.HistoryEntry
	if err := web.Decode(w, r, 64<<20, &entries); err != nil {
		return err
	}
	incomplete := func(entry api.HistoryEntry) bool { return entry.ID == "" || entry.User == "" || entry.Time.IsZero() }
	if len(entries) > 2*mostEntries || slices.ContainsFunc(entries, incomplete) {
		return web.Errorf(http.StatusUnprocessableEntity,
			"a history has at most %d entries, each with an id, a user and a time", 2*mostEntries)
	}
	return l.restore(entries)
}
