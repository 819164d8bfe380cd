package executor

import (
	"cmp"
	"log/slog"
	"slices"
	"time"

	"fission.local/fission/pkg/server/api"
)

const (
	// keptEvents bounds the recent events of all functions together.
	keptEvents = 500
	// maxEventMessage leaves a whole stack trace to the function's condition and its log.
	maxEventMessage = 1000
)

func (e *Executor) event(f *function, warning bool, reason, message string) {
	message = message[:min(len(message), maxEventMessage)]
	if warning {
		slog.Warn(reason, "function", f.key.String(), "detail", message)
	}
	e.events = append(e.events[max(len(e.events)+1-keptEvents, 0):], api.Event{
		Time: time.Now(), Namespace: f.key.Namespace, Function: f.key.Name, Warning: warning, Reason: reason, Message: message,
	})
	e.changed.Raise()
}

// Live describes what is running in a namespace, or in all if it is "".
func (e *Executor) Live(namespace string) (api.Live, error) {
	live := api.Live{Pods: []api.Pod{}, Calls: []api.Calls{}, Events: []api.Event{}}
	wanted := func(other string) bool { return namespace == "" || namespace == other }
	pods := e.config.Driver.Pods()
	running := e.do(func() {
		for _, pod := range pods {
			if pod.Role == api.RoleControl || wanted(pod.Namespace) {
				live.Pods = append(live.Pods, e.withUse(pod))
			}
		}
		for _, f := range e.functions {
			for _, calls := range f.calls {
				if wanted(calls.Namespace) {
					live.Calls = append(live.Calls, *calls)
				}
			}
		}
		for _, event := range e.events {
			if wanted(event.Namespace) {
				live.Events = append(live.Events, event)
			}
		}
	})
	if !running {
		return api.Live{}, errStopped
	}
	slices.SortFunc(live.Pods, func(a, b api.Pod) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Instance, b.Instance))
	})
	slices.SortFunc(live.Calls, func(a, b api.Calls) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Function, b.Function), cmp.Compare(a.Route, b.Route))
	})
	return live, nil
}

func (e *Executor) withUse(pod api.Pod) api.Pod {
	i := e.instances[pod.Instance]
	if i == nil {
		return pod
	}
	for _, r := range e.routers.byName {
		pod.InFlight += r.uses[i.Function].InFlight[i.ID]
	}
	if i.withdrawn() {
		pod.State, pod.Message = api.PodDraining, i.why
	}
	return pod
}

// listen has the routers list every request until stop is called.
func (e *Executor) listen() (requests <-chan api.Request, stop func()) {
	listener := make(chan api.Request, 1000)
	e.do(func() { e.listeners[listener], e.routers.announce = struct{}{}, true })
	return listener, func() { e.post(func() { delete(e.listeners, listener) }) }
}

func (e *Executor) tellListeners(requests []api.Request) {
	for listener := range e.listeners {
		for _, request := range requests {
			select {
			case listener <- request:
			default:
			}
		}
	}
}
