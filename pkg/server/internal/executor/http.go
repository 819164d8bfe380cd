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
	syncPath  = "/v1/sync"
	holdsPath = "/v1/holds/"
	// syncTimeout leaves the routers time to acknowledge after the longest handover.
	syncTimeout = maxHandover + 15*time.Second
	maxRequest  = 64 << 20
)

// Handler is the executor's API, for callers with the token. The controller passes
// /v2/live, /v2/requests, /v2/pods and /v2/trials on to it.
func (e *Executor) Handler(token string) http.Handler {
	s, mux := server{e}, http.NewServeMux()
	mux.Handle("GET "+table.Path, web.Handler(s.table))
	mux.Handle("POST "+syncPath, decoding(func(r *http.Request, write store.Write) error {
		return s.release(r, []store.Write{write})
	}))
	mux.Handle("PUT "+holdsPath+"{id}", decoding(func(r *http.Request, hold holdRequest) error {
		return e.Hold(r.PathValue("id"), hold.Keys, hold.Lease)
	}))
	mux.Handle("POST "+holdsPath+"{id}/release", decoding(s.release))
	mux.Handle("GET /v1/live", web.Handler(s.live))
	mux.Handle("GET /v1/requests", web.Handler(s.requests))
	mux.Handle("POST /v1/trials", decoding(s.trial))
	mux.Handle("DELETE /v1/pods/{name}", web.Handler(func(_ http.ResponseWriter, r *http.Request) error {
		return e.config.Driver.DeletePod(r.Context(), r.URL.Query().Get("namespace"), r.PathValue("name"))
	}))
	return web.Require(token, mux)
}

// server answers the executor's API.
type server struct{ *Executor }

func (s server) table(w http.ResponseWriter, r *http.Request) error {
	name, stream, err := table.Accept(w, r)
	if err == nil {
		s.ServeRouter(context.WithoutCancel(r.Context()), name, stream)
	}
	return err
}

// decoding makes a handler of a function that takes the request's body.
func decoding[T any](handle func(r *http.Request, body T) error) http.Handler {
	return web.Handler(func(w http.ResponseWriter, r *http.Request) error {
		var body T
		if err := web.Decode(w, r, maxRequest, &body); err != nil {
			return err
		}
		return handle(r, body)
	})
}

func (s server) release(r *http.Request, writes []store.Write) error {
	ctx, cancel := context.WithTimeout(r.Context(), syncTimeout)
	defer cancel()
	err := s.Release(ctx, r.PathValue("id"), writes)
	if err != nil && ctx.Err() != nil {
		return web.Errorf(http.StatusGatewayTimeout, "%v", err)
	}
	return err
}

func (s server) trial(r *http.Request, trial api.Trial) error {
	if trial.Function == nil || trial.Code.Empty() {
		return web.Errorf(http.StatusBadRequest, "a trial needs a function and its code")
	}
	api.Default(trial.Function)
	if err := s.Try(r.Context(), trial); err != nil {
		return web.Errorf(http.StatusUnprocessableEntity, "%v", err)
	}
	return nil
}

func (s server) live(w http.ResponseWriter, r *http.Request) error {
	namespace := r.URL.Query().Get("namespace")
	if r.URL.Query().Get("watch") != "true" {
		live, err := s.Live(namespace)
		if err != nil {
			return err
		}
		return web.JSON(w, http.StatusOK, live)
	}
	// Changes are gathered for a moment, and memory use is looked at now and then.
	const gather, refresh = 50 * time.Millisecond, 3 * time.Second
	var sent api.Live
	for stream := web.NewStream(w); ; time.Sleep(gather) {
		changed := s.events.changed.Next()
		live, err := s.Live(namespace)
		if err != nil || !reflect.DeepEqual(live, sent) && (!stream.Send(live) || !stream.Flush()) {
			return nil
		}
		sent = live
		select {
		case <-changed:
		case <-time.After(refresh):
		case <-s.loop.stopped:
		case <-r.Context().Done():
			return nil
		}
	}
}

func (s server) requests(w http.ResponseWriter, r *http.Request) error {
	requests := make(chan api.Request, 1000)
	_ = s.loop.do(func() { s.routers.listeners[requests], s.routers.announce = struct{}{}, true })
	defer s.loop.post(func() { delete(s.routers.listeners, requests) })
	namespace := r.URL.Query().Get("namespace")
	for stream := web.NewStream(w); ; {
		select {
		case request := <-requests:
			if (namespace == "" || namespace == request.Namespace) && (!stream.Send(request) || !stream.Flush()) {
				return nil
			}
		case <-s.loop.stopped:
			return nil
		case <-r.Context().Done():
			return nil
		}
	}
}
