package controller

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/apiserver"
	"fission.local/fission/pkg/server/internal/storage/store"
	"fission.local/fission/pkg/server/internal/web"
)

// traffic adds the backlogs, which the controller knows, to the calls, which the executor does.
func (c *Controller) traffic(w http.ResponseWriter, r *http.Request) error {
	access := apiserver.AccessOf(r.Context())
	namespace := access.Namespace
	var called []*api.Traffic
	err := c.Executor.Call(r.Context(), http.MethodGet, "/v1/traffic?namespace="+url.QueryEscape(namespace), nil, &called)
	if err != nil {
		return web.Errorf(http.StatusBadGateway, "cannot reach the executor: %v", err)
	}
	counts, err := c.CountCalls(namespace)
	if err != nil {
		return err
	}
	all := map[api.Reference]*api.Traffic{}
	for _, traffic := range called {
		all[api.Reference{Namespace: traffic.Namespace, Name: traffic.Function}] = traffic
	}
	add := func(function api.Reference, backlog, failed int64) {
		if function.Name == "" || backlog+failed == 0 {
			return
		}
		none := make([]int64, api.TrafficSeconds)
		all[function] = cmp.Or(all[function],
			&api.Traffic{Namespace: function.Namespace, Function: function.Name, RequestHistory: none, ErrorHistory: none})
		all[function].Backlog += backlog
		all[function].FailedCalls += failed
	}
	for _, count := range counts {
		if obj := store.Get[*api.MessageQueueTrigger](c.Cache, count.Namespace, count.Trigger); obj != nil {
			count.Function = obj.Spec.FunctionReference.Name
		}
		if obj := store.Get[*api.TimeTrigger](c.Cache, count.Namespace, count.Timer); obj != nil {
			count.Function = obj.Spec.FunctionReference.Name
		}
		add(api.Reference{Namespace: count.Namespace, Name: count.Function}, int64(count.Unfinished), int64(count.Failed))
	}
	for _, obj := range store.All[*api.MessageQueueTrigger](c.Cache) {
		add(api.Reference{Namespace: obj.Namespace, Name: obj.Spec.FunctionReference.Name}, obj.Status.Backlog, 0)
	}
	maps.DeleteFunc(all, func(function api.Reference, _ *api.Traffic) bool { return !access.Sees(function.Namespace) })
	return web.JSON(w, http.StatusOK,
		append([]*api.Traffic{}, slices.SortedFunc(maps.Values(all), func(a, b *api.Traffic) int {
			return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Function, b.Function))
		})...))
}
