package executor

import (
	"context"
	"net/http"
	"reflect"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/store"
	"fission.local/fission/pkg/server/internal/table"
	"fission.local/fission/pkg/server/internal/web"
)

const (
	syncPath = "/v1/sync"
	// syncTimeout leaves the routers time to acknowledge after the longest handover.
	syncTimeout = maxHandover + 15*time.Second
	maxRequest  = 4 << 20
)

// Handler is the executor's API, for callers with the token. The controller passes
// /v2/live, /v2/requests, /v2/pods and /v2/trials on to it.
func (e *Executor) Handler(token string) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET "+table.Path, web.Handler(e.serveTable))
	mux.Handle("POST "+syncPath, web.Handler(e.serveSync))
	mux.Handle("GET /v1/live", web.Handler(e.serveLive))
	mux.Handle("GET /v1/requests", web.Handler(e.serveRequests))
	mux.Handle("POST /v1/trials", web.Handler(e.serveTrial))
	mux.Handle("DELETE /v1/pods/{name}", web.Handler(func(_ http.ResponseWriter, r *http.Request) error {
		return e.config.Driver.DeletePod(r.Context(), r.URL.Query().Get("namespace"), r.PathValue("name"))
	}))
	return web.Require(token, mux)
}

func (e *Executor) serveSync(w http.ResponseWriter, r *http.Request) error {
	var write store.Write
	if err := web.Decode(w, r, maxRequest, &write); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(r.Context(), syncTimeout)
	defer cancel()
	err := e.Sync(ctx, write)
	if err != nil && ctx.Err() != nil {
		return web.Errorf(http.StatusGatewayTimeout, "%v", err)
	}
	return err
}

func (e *Executor) serveTrial(w http.ResponseWriter, r *http.Request) error {
	var trial api.Trial
	if err := web.Decode(w, r, maxRequest, &trial); err != nil {
		return err
	}
	if trial.Function == nil || trial.Code.Empty() {
		return web.Errorf(http.StatusBadRequest, "a trial needs a function and its code")
	}
	api.Default(trial.Function)
	if err := e.Try(r.Context(), trial); err != nil {
		return web.Errorf(http.StatusUnprocessableEntity, "%v", err)
	}
	return nil
}

func (e *Executor) serveLive(w http.ResponseWriter, r *http.Request) error {
	namespace := r.URL.Query().Get("namespace")
	if r.URL.Query().Get("watch") != "true" {
		live, err := e.Live(namespace)
		if err != nil {
			return err
		}
		return web.JSON(w, http.StatusOK, live)
	}
	// Changes are gathered for a moment, and memory use is looked at now and then.
	const gather, refresh = 50 * time.Millisecond, 3 * time.Second
	var sent api.Live
	for stream := web.NewStream(w); ; time.Sleep(gather) {
		changed := e.changed.Next()
		live, err := e.Live(namespace)
		if err != nil || !reflect.DeepEqual(live, sent) && (!stream.Send(live) || !stream.Flush()) {
			return nil
		}
		sent = live
		select {
		case <-changed:
		case <-time.After(refresh):
		case <-e.stopped:
		case <-r.Context().Done():
			return nil
		}
	}
}

func (e *Executor) serveRequests(w http.ResponseWriter, r *http.Request) error {
	requests, stop := e.listen()
	defer stop()
	namespace := r.URL.Query().Get("namespace")
	for stream := web.NewStream(w); ; {
		select {
		case request := <-requests:
			if (namespace == "" || namespace == request.Namespace) && (!stream.Send(request) || !stream.Flush()) {
				return nil
			}
		case <-e.stopped:
			return nil
		case <-r.Context().Done():
			return nil
		}
	}
}
