package executor

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"fission.local/fission/internal/notify"
	"fission.local/fission/pkg/server/api"
)

const (
	// keptEvents bounds the recent events of all functions together.
	keptEvents = 500
	// maxEventMessage leaves a whole stack trace to the function's condition and its log.
	maxEventMessage = 1000
)

// events is what has recently happened to the functions.
type events struct {
	recent  []api.Event
	changed notify.Signal // What Live returns may have changed. Any goroutine may use it.
}

func (es *events) add(f *function, warning bool, reason, message string) {
	message = message[:min(len(message), maxEventMessage)]
	if warning {
		slog.Warn(reason, "function", f.key.String(), "detail", message)
	}
	es.recent = append(es.recent[max(len(es.recent)+1-keptEvents, 0):], api.Event{
		Time: time.Now(), Namespace: f.key.Namespace, Function: f.key.Name,
		Warning: warning, Reason: reason, Message: message,
	})
	es.changed.Raise()
}

func (es *events) addAbout(i *instance, warning bool, reason, message string) {
	if !i.orphaned {
		es.add(i.function, warning, reason, message)
	}
}

func (es *events) forget(f *function) {
	es.recent = slices.DeleteFunc(es.recent, func(event api.Event) bool {
		return event.Namespace == f.key.Namespace && event.Function == f.key.Name
	})
	es.changed.Raise()
}

// Live describes what is running in a namespace, or in all if it is "".
func (e *Executor) Live(namespace string) (api.Live, error) {
	live := api.Live{Pods: []api.Pod{}, Calls: []api.Calls{}, Events: []api.Event{}}
	wanted := func(other string) bool { return namespace == "" || namespace == other }
	pods := e.config.Driver.Pods()
	err := e.loop.do(func() {
		live.Kept = e.keeping.summary
		for _, pod := range pods {
			if pod.Role == api.RoleControl || wanted(pod.Namespace) {
				pod = withUse(pod, e.functions.instances[pod.Instance], &e.routers)
				live.Pods = append(live.Pods, withTask(pod, e.functions.tasks[pod.Instance]))
			}
		}
		for _, f := range e.functions.byKey {
			e.routes.forgetDeleted(f)
			if wanted(f.key.Namespace) {
				live.Pods = append(live.Pods, f.failingWorkers()...)
			}
			for _, calls := range f.calls {
				if wanted(calls.Namespace) {
					live.Calls = append(live.Calls, calls)
				}
			}
		}
		for _, event := range e.events.recent {
			if wanted(event.Namespace) {
				live.Events = append(live.Events, event)
			}
		}
	})
	if err != nil {
		return api.Live{}, err
	}
	slices.SortFunc(live.Pods, func(a, b api.Pod) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name),
			cmp.Compare(a.Instance, b.Instance))
	})
	slices.SortFunc(live.Calls, func(a, b api.Calls) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Function, b.Function),
			cmp.Compare(a.Route, b.Route))
	})
	return live, nil
}

func withUse(pod api.Pod, i *instance, routers *routers) api.Pod {
	if i == nil {
		return pod
	}
	for _, r := range routers.byName {
		pod.InFlight += r.uses[i.Function].InFlight[i.ID]
	}
	if i.withdrawn() {
		pod.State, pod.Message = api.PodDraining, i.why
	} else if i.function.kept == i {
		pod.Message = fmt.Sprintf("it is idle, and kept as it took %s to start", i.Startup.Round(10*time.Millisecond))
	}
	return pod
}
