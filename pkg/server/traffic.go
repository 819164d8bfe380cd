package server

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/async"
	"fission.local/fission/pkg/server/internal/store"
	"fission.local/fission/pkg/server/internal/web"
)

// trafficHandler adds the backlogs, which the controller knows, to the calls, which the executor does.
func (in installation) trafficHandler(cache *store.Cache, calls *async.Calls) web.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		namespace := r.URL.Query().Get("namespace")
		var called []*api.Traffic
		err := in.executor.Call(r.Context(), http.MethodGet, "/v1/traffic?namespace="+url.QueryEscape(namespace), nil,
			&called)
		if err != nil {
			return web.Errorf(http.StatusBadGateway, "cannot reach the executor: %v", err)
		}
		counts, err := calls.Counts(namespace)
		if err != nil {
			return err
		}
		all := map[api.Reference]*api.Traffic{}
		for _, traffic := range called {
			all[api.Reference{Namespace: traffic.Namespace, Name: traffic.Function}] = traffic
		}
		add := func(function api.Reference, backlog, failed int64) {
			if function.Name == "" || backlog+failed == 0 || namespace != "" && namespace != function.Namespace {
				return
			}
			none := make([]int64, api.TrafficSeconds)
			all[function] = cmp.Or(all[function],
				&api.Traffic{Namespace: function.Namespace, Function: function.Name, RequestHistory: none, ErrorHistory: none})
			all[function].Backlog += backlog
			all[function].FailedCalls += failed
		}
		for _, count := range counts {
			if obj := store.Get[*api.MessageQueueTrigger](cache, count.Namespace, count.Trigger); obj != nil {
				count.Function = obj.Spec.FunctionReference.Name
			}
			if obj := store.Get[*api.TimeTrigger](cache, count.Namespace, count.Timer); obj != nil {
				count.Function = obj.Spec.FunctionReference.Name
			}
			add(api.Reference{Namespace: count.Namespace, Name: count.Function}, int64(count.Unfinished), int64(count.Failed))
		}
		for _, obj := range store.All[*api.MessageQueueTrigger](cache) {
			add(api.Reference{Namespace: obj.Namespace, Name: obj.Spec.FunctionReference.Name}, obj.Status.Backlog, 0)
		}
		return web.JSON(w, http.StatusOK,
			append([]*api.Traffic{}, slices.SortedFunc(maps.Values(all), func(a, b *api.Traffic) int {
				return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Function, b.Function))
			})...))
	}
}
