package ui

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/duration"

	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

// clusterState is all that is known of the cluster.
type clusterState struct {
	now     time.Time
	live    api.Live
	objects map[api.Kind][]api.Object
	traffic map[types.NamespacedName]api.Traffic
	history []api.HistoryEntry
	runs    []*api.WorkflowRun
}

func (w *clusterState) age(since time.Time) string {
	return duration.ShortHumanDuration(max(w.now.Sub(since), 0))
}

// row is one line of a view, and what the keys can do with it.
type row struct {
	// id stays the same while the row moves, and order is what it moves by.
	id, order string
	namespace string // Empty for a row that every namespace shows.
	cells     []string
	tone      tone
	// note is shown under the table while the row is selected.
	note  string
	value any

	function, pod string
	// failure is the id of the function's last call that failed.
	failure string
	build   *api.Package
}

// tab is one of the views.
type tab struct {
	title, empty string
	columns      []column
	rows         func(w *clusterState, width int) []row
}

func views() []tab {
	return []tab{
		{"Pods", "No pods.", []column{
			{
				title: "NAME", shrinks: true}, {title: "ROLE", dropped: 3},
			{title: "FOR", shrinks: true}, {title: "STATE", toned: true},
			{
				title: "BUSY", right: true}, {title: "MEMORY", right: true}, {title: "↻", right: true},
			{title: "AGE", right: true}, {title: "WHERE", dropped: 1},
		}, podRows},
		{"Functions", "No functions yet. Try: fission fn create hello --code hello.js", []column{
			{
				title: "NAME", shrinks: true}, {title: "ENV", dropped: 1}, {title: "STATE", toned: true},
			{title: "PODS", right: true, dropped: 3},
			{title: "REQUESTS/S"}, {title: "ERRORS"},
			{title: "P50", right: true}, {title: "P95", right: true}, {title: "P99", right: true}, {title: "COLD", right: true},
		}, functionRows},
		{"Triggers", "No triggers yet. Try: fission route create --function hello --url /hello", []column{
			{
				title: "NAME", shrinks: true}, {title: "KIND"}, {title: "WHEN", shrinks: true}, {title: "FUNCTION", shrinks: true},
			{title: "STATE", toned: true}, {title: "LAST RUN", right: true, dropped: 3},
		}, triggerRows},
		{"Environments", "No environments yet. The first function makes its own.", []column{
			{
				title: "NAME", shrinks: true}, {title: "RUNTIME", shrinks: true}, {title: "POOL", toned: true},
			{title: "FUNCTIONS", right: true}, {title: "IN USE", right: true}, {title: "AGE", right: true},
		}, environmentRows},
		{"Builds", "No builds yet. Try: fission fn create api --src ./api", []column{
			{
				title: "PACKAGE", shrinks: true}, {title: "ENV", dropped: 3}, {title: "STATE", toned: true},
			{title: "AGE", right: true}, {title: "LAST LINE", shrinks: true},
		}, buildRows},
		{"Events", "Nothing has happened yet.", []column{
			{
				title: "AGE", right: true}, {title: "FUNCTION", shrinks: true},
			{title: "EVENT", toned: true}, {title: "DETAIL", shrinks: true},
		}, eventRows},
		historyTab(),
		runsTab(),
	}
}

func podRows(w *clusterState, _ int) (rows []row) {
	seen := map[string]bool{}
	for _, pod := range w.live.Pods {
		r := row{
			id: pod.Namespace + "/" + pod.Name, namespace: pod.Namespace, note: pod.Message,
			value: pod, function: pod.Function, pod: pod.Name,
		}
		if seen[r.id] {
			r.id += "/" + pod.Instance
		}
		seen[r.id] = true
		rank := slices.Index([]api.PodRole{api.RoleSpecialized, api.RoleBuilder, api.RoleGeneric, api.RoleControl}, pod.Role)
		r.order = fmt.Sprint(rank, pod.Namespace, " ", view.PodPurpose(pod), " ", pod.Name)
		r.tone = map[api.PodState]tone{api.PodRunning: good, api.PodStarting: busy,
			api.PodDraining: busy, api.PodFailing: bad}[pod.State]
		if pod.Role == api.RoleControl {
			r.namespace = ""
		}
		r.cells = []string{
			pod.Name, string(pod.Role), view.PodPurpose(pod), view.PodState(pod), strconv.Itoa(pod.InFlight),
			view.PodMemory(pod), strconv.Itoa(pod.Restarts), w.age(pod.Created), view.PodPlace(pod),
		}
		rows = append(rows, r)
	}
	return rows
}

func objectRow(obj api.Object) row {
	id := obj.GetNamespace() + "/" + obj.GetName() + "/" + string(api.KindOf(obj))
	r := row{id: id, order: strings.ReplaceAll(id, "/", " "), namespace: obj.GetNamespace(), value: obj, tone: good}
	if problem := view.Problem(obj); problem != nil {
		r.tone, r.note = bad, problem.Message
		if problem.Reason == api.ReasonPaused {
			r.tone = busy
		}
	}
	return r
}

// countPods counts the pods to which name gives a name.
func countPods(w *clusterState, name func(api.Pod) string) map[types.NamespacedName]int {
	counts := map[types.NamespacedName]int{}
	for _, pod := range w.live.Pods {
		counts[types.NamespacedName{Namespace: pod.Namespace, Name: name(pod)}]++
	}
	return counts
}

func nameOf(obj api.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

func functionRows(w *clusterState, width int) (rows []row) {
	instances, chartWidth := countPods(w, func(pod api.Pod) string { return pod.Function }), 30
	for _, narrower := range []int{20, 15, 10, 5} { // Each divides the minute evenly.
		if width < 90+2*chartWidth {
			chartWidth = narrower
		}
	}
	for _, obj := range w.objects[api.KindFunction] {
		fn, r := obj.(*api.Function), objectRow(obj)
		traffic := w.traffic[nameOf(fn)]
		r.failure = traffic.LastFailure
		if r.note == "" && traffic.Errors > 0 {
			r.note = "The last error was " + w.age(traffic.LastFailureAt) + " ago; e shows its cause"
		}
		state := view.State(fn)
		if meta.IsStatusConditionFalse(fn.Status.Conditions, api.ConditionUpToDate) && view.Serving(fn) != "-" {
			state += " (" + view.Serving(fn) + " serves)"
		}
		state += backlog(traffic.Backlog, traffic.FailedCalls)
		r.function, r.cells = fn.Name, []string{
			fn.Name, cmp.Or(fn.Spec.Environment.Name, "-"), state, strconv.Itoa(instances[nameOf(fn)]),
			fmt.Sprintf("%s %-4s", view.Chart(traffic.RequestHistory, chartWidth), quantity(math.Ceil(traffic.Rate))),
			view.Chart(traffic.ErrorHistory, chartWidth) + " " + quantity(float64(traffic.Errors)),
			view.Latency(traffic.P50), view.Latency(traffic.P95), view.Latency(traffic.P99),
			quantity(float64(traffic.ColdStarts)),
		}
		rows = append(rows, r)
	}
	return rows
}

// backlog follows a state, so that it takes no room while there is none.
func backlog(waiting, failed int64) (text string) {
	if waiting > 0 {
		text += ", " + quantity(float64(waiting)) + " waiting"
	}
	if failed > 0 {
		text += ", " + quantity(float64(failed)) + " failed"
	}
	return text
}

func triggerRows(w *clusterState, _ int) (rows []row) {
	for _, kind := range triggerKinds {
		for _, obj := range w.objects[kind] {
			r, reference, lastRun := objectRow(obj), api.FunctionReferenceOf(obj), "-"
			noun, when, status := describeTrigger(obj)
			if status.LastRun != nil {
				lastRun = w.age(status.LastRun.Time)
			}
			if r.note == "" && status.LastError != "" {
				r.tone, r.note = busy, status.LastError
			}
			if targets := reference.Targets(); len(targets) > 0 && reference.Workflow == "" {
				r.function = slices.MaxFunc(targets, func(a, b api.WeightedTarget) int { return a.Weight - b.Weight }).String()
			}
			state := view.State(obj) + backlog(status.Backlog, status.Failures)
			r.cells = []string{obj.GetName(), noun, when, view.Functions(*reference), state, lastRun}
			rows = append(rows, r)
		}
	}
	return rows
}

func describeTrigger(obj api.Object) (noun, when string, status api.TriggerStatus) {
	switch trigger := obj.(type) {
	case *api.TimeTrigger:
		return "timer", trigger.Spec.Cron, trigger.Status
	case *api.MessageQueueTrigger:
		return "queue", trigger.Spec.Topic, trigger.Status
	case *api.KubernetesWatchTrigger:
		return "watch", trigger.Spec.Type, trigger.Status
	}
	spec := &obj.(*api.HTTPTrigger).Spec
	return "route", view.Requests(spec), status
}

func environmentRows(w *clusterState, _ int) (rows []row) {
	ofRole := func(role api.PodRole) map[types.NamespacedName]int {
		return countPods(w, func(pod api.Pod) string {
			if pod.Role != role || pod.State != api.PodRunning {
				return ""
			}
			return pod.Environment
		})
	}
	generic, specialized, functions := ofRole(api.RoleGeneric), ofRole(api.RoleSpecialized), map[types.NamespacedName]int{}
	for _, fn := range w.objects[api.KindFunction] {
		functions[types.NamespacedName(fn.(*api.Function).Spec.Environment)]++
	}
	for _, obj := range w.objects[api.KindEnvironment] {
		spec, r, name := &obj.(*api.Environment).Spec, objectRow(obj), nameOf(obj)
		const longest = 10
		ready, size := generic[name], spec.GenericInstances()
		bar := min(max(size, ready), longest)
		filled := ready * bar / max(size, ready, 1)
		if ready < size && r.tone == good {
			r.tone = busy
		}
		r.cells = []string{
			name.Name, strings.TrimSpace(string(spec.Runtime.Builtin) + " " + spec.Runtime.Image),
			fmt.Sprintf("%d/%d %s%s", ready, size, strings.Repeat("●", filled), strings.Repeat("○", bar-filled)),
			strconv.Itoa(functions[name]), strconv.Itoa(specialized[name]), w.age(obj.GetCreationTimestamp().Time),
		}
		rows = append(rows, r)
	}
	return rows
}

func buildRows(w *clusterState, _ int) (rows []row) {
	for _, obj := range w.objects[api.KindPackage] {
		pkg, r := obj.(*api.Package), objectRow(obj)
		if pkg.Spec.Source.Empty() {
			continue
		}
		log := strings.TrimSpace(pkg.Status.BuildLog)
		r.build, r.order = pkg, newestFirst(pkg.CreationTimestamp.Time)+r.order
		r.tone = map[api.BuildStatus]tone{api.BuildSucceeded: good, api.BuildPending: busy,
			api.BuildRunning: busy, api.BuildFailed: bad}[pkg.Status.BuildStatus]
		r.cells = []string{pkg.Name, pkg.Spec.Environment.Name, string(pkg.Status.BuildStatus),
			w.age(pkg.Status.LastUpdateTimestamp.Time), log[strings.LastIndexByte(log, '\n')+1:]}
		rows = append(rows, r)
	}
	return rows
}

func newestFirst(t time.Time) string { return fmt.Sprintf("%020d", ^uint64(t.UnixNano())) }

func eventRows(w *clusterState, _ int) (rows []row) {
	for _, event := range w.live.Events {
		summary, _, _ := strings.Cut(event.Message, "\n")
		r := row{
			id: newestFirst(event.Time) + event.Function + event.Message, namespace: event.Namespace,
			value: event, function: event.Function,
		}
		r.order = r.id
		if event.Warning {
			r.tone, r.note = bad, event.Message
		}
		r.cells = []string{w.age(event.Time), event.Function, event.Reason, summary}
		rows = append(rows, r)
	}
	return rows
}

// details is what the row's cells say, uncut, with its note and its function's recent events.
func (w *clusterState) details(columns []column, r *row) string {
	var facts [][]string
	for i, column := range columns {
		facts = append(facts, []string{strings.ToLower(strings.Replace(column.title, "↻", "restarts", 1)), r.cells[i]})
	}
	if fn, ok := r.value.(*api.Function); ok && fn.Spec.Writes != "" {
		facts = append(facts, []string{"writes", view.Writes(&fn.Spec)})
	}
	if fn, ok := r.value.(*api.Function); ok && fn.Spec.State != nil {
		facts = append(facts, []string{"keyspace", view.KeyedState(fn)})
	}
	text := strings.Join(term.Align(facts), "\n") + "\n\n"
	if r.note != "" {
		text += r.note + "\n\n"
	}
	for _, event := range slices.Backward(w.live.Events) {
		if event.Namespace == r.namespace && event.Function == r.function {
			text += fmt.Sprintf("%4s ago  %s: %s\n", w.age(event.Time), event.Reason, event.Message)
		}
	}
	return text
}
