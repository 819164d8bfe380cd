package controller

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/apiserver"
	"fission.local/fission/pkg/server/internal/web"
)

// narrowed passes on the executor's answer to a request, which is one JSON value or a stream of them. For a user
// who asks about all namespaces and has only some, narrow edits each value, and says whether any of it is left.
func narrowed[T any](executor web.Peer, narrow func(apiserver.Access, *T) bool) http.Handler {
	whole := executor.Proxy("the executor", "/v2", "/v1")
	return web.Handler(func(w http.ResponseWriter, r *http.Request) error {
		access := apiserver.AccessOf(r.Context())
		if !access.Limited() || access.Namespace != "" {
			whole.ServeHTTP(w, r)
			return nil
		}
		path := "/v1" + strings.TrimPrefix(r.URL.Path, "/v2") + "?" + r.URL.Query().Encode()
		body, err := executor.Open(r.Context(), http.MethodGet, path, nil)
		if err != nil {
			return web.Errorf(http.StatusBadGateway, "cannot reach the executor: %v", err)
		}
		defer body.Close()
		for stream, decoder := web.NewStream(w), json.NewDecoder(body); stream.Flush(); {
			var value T
			if decoder.Decode(&value) != nil {
				break
			}
			if narrow(access, &value) {
				stream.Send(value)
			}
		}
		return nil
	})
}

func narrowLive(access apiserver.Access, live *api.Live) bool {
	live.Pods = slices.DeleteFunc(live.Pods, func(pod api.Pod) bool {
		return pod.Role != api.RoleControl && !access.Sees(pod.Namespace)
	})
	live.Calls = slices.DeleteFunc(live.Calls, func(calls api.Calls) bool { return !access.Sees(calls.Namespace) })
	live.Events = slices.DeleteFunc(live.Events, func(event api.Event) bool { return !access.Sees(event.Namespace) })
	return true
}

func narrowRequest(access apiserver.Access, request *api.Request) bool {
	return access.Sees(request.Namespace)
}
