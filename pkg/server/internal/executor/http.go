package executor

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"reflect"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/table"
	"fission.local/fission/pkg/server/internal/web"
)

const (
	proposalsPath = "/v1/proposals/"
	holdsPath     = "/v1/holds/"
	releasePath   = "/v1/release"
	awaitPath     = "/v1/rollouts"
	maxRequest    = 64 << 20
)

// Handler is the executor's API, for callers with the token. The controller passes
// /v2/live, /v2/requests, /v2/pods and each function's run on to it.
func (e *Executor) Handler(token string) http.Handler {
	s, mux := server{e}, http.NewServeMux()
	mux.Handle("GET "+table.Path, web.Handler(s.table))
	mux.Handle("PUT "+proposalsPath+"{id}", web.Handler(s.propose))
	mux.Handle("PUT "+holdsPath+"{id}", decoding(func(r *http.Request, hold holdRequest) (any, error) {
		return nil, e.Hold(r.PathValue("id"), hold.Keys, hold.Lease)
	}))
	mux.Handle("POST "+releasePath, decoding(func(r *http.Request, change changeRequest) (any, error) {
		return e.Release(r.Context(), change.Hold, change.Writes, change.Rollout)
	}))
	mux.Handle("POST "+awaitPath, web.Handler(s.await))
	mux.HandleFunc("GET /v1/functions/{name}/run", s.run)
	mux.Handle("POST "+exposePath, decoding(func(r *http.Request, revision api.Reference) (any, error) {
		return nil, e.Expose(r.Context(), revision)
	}))
	mux.Handle("GET /v1/live", web.Handler(s.live))
	mux.Handle("GET /v1/traffic", web.Handler(func(w http.ResponseWriter, r *http.Request) error {
		traffic, err := e.Traffic(r.URL.Query().Get("namespace"))
		if err != nil {
			return err
		}
		return web.JSON(w, http.StatusOK, traffic)
	}))
	mux.Handle("GET /v1/requests", web.Handler(s.requests))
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

func (s server) propose(w http.ResponseWriter, r *http.Request) error {
	var change api.ChangeSet
	if err := web.Decode(w, r, maxRequest, &change); err != nil {
		return err
	}
	return ServeFailures(w, r, func(follow func(api.BuildProgress)) ([]api.RolloutFailure, error) {
		change.Follow = follow
		return s.Propose(r.Context(), r.PathValue("id"), change)
	})
}

func (s server) await(w http.ResponseWriter, r *http.Request) error {
	var change changeRequest
	if err := web.Decode(w, r, maxRequest, &change); err != nil {
		return err
	}
	return ServeFailures(w, r, func(follow func(api.BuildProgress)) ([]api.RolloutFailure, error) {
		failures, err := s.Await(r.Context(), change.Rollout.Functions, follow)
		return failures, asTimeout(err)
	})
}

// ServeFailures answers with the outcome of a wait, as api.ReadFailures reads it. The wait gets nil unless the
// request asks to follow it.
func ServeFailures(
	w http.ResponseWriter, r *http.Request, wait func(follow func(api.BuildProgress)) ([]api.RolloutFailure, error),
) error {
	var stream *web.Stream
	var follow func(api.BuildProgress)
	if r.URL.Query().Get("follow") == "true" {
		follow = func(progress api.BuildProgress) {
			if stream == nil {
				stream = new(web.NewStream(w))
			}
			stream.Send(map[string]any{"build": progress})
			stream.Flush()
		}
	}
	switch failures, err := wait(follow); {
	case stream == nil && err != nil:
		return err
	case stream == nil:
		return web.JSON(w, http.StatusOK, append([]api.RolloutFailure{}, failures...))
	case err != nil:
		stream.Send(web.StatusOf(err))
	default:
		stream.Send(api.Result{Failures: failures})
	}
	return nil
}

func (s server) run(w http.ResponseWriter, r *http.Request) {
	if caller, err := api.AcceptTask(w, r); err == nil {
		namespace := cmp.Or(r.URL.Query().Get("namespace"), metav1.NamespaceDefault)
		s.ServeTask(r.Context(), api.Reference{Namespace: namespace, Name: r.PathValue("name")}, caller)
	}
}

func asTimeout(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return web.Errorf(http.StatusGatewayTimeout, "%v", err)
	}
	return err
}

// decoding makes a handler of a function that takes the request's body.
func decoding[T any](handle func(r *http.Request, body T) (any, error)) http.Handler {
	return web.Handler(func(w http.ResponseWriter, r *http.Request) error {
		var body T
		if err := web.Decode(w, r, maxRequest, &body); err != nil {
			return err
		}
		answer, err := handle(r, body)
		if err != nil {
			return asTimeout(err)
		}
		return web.JSON(w, http.StatusOK, answer)
	})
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
