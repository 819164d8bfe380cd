package ui

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/cli/internal/stage"
	"fission.local/fission/pkg/server/api"
)

var update = flag.Bool("update", false, "rewrite the golden frames")

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

type fakeActions struct{ done []string }

func (*fakeActions) logs(_ context.Context, _, _, _ string, lines chan<- string) {
	for _, line := range []string{"12:00:00 listening", "12:00:01 \x1b]0;title\x07\x1b[2Jorder 17 failed",
		"12:00:02 order 18 " + strings.Repeat("long ", 30)} {
		lines <- line
	}
}

func (*fakeActions) call(_ context.Context, _ string, target api.Target) (string, error) {
	return "200 OK in 2.0ms\n\nhello from " + target.String(), nil
}

func (*fakeActions) inspect(_ context.Context, id string) (string, error) {
	return "Request: " + id, nil
}

func sampleRun() *api.WorkflowRun {
	run := api.NewRun("default", "order", "order-17", nil)
	box := api.WorkflowBranch{StartAt: "box", States: map[string]api.WorkflowState{"box": {Type: api.StateTask}}}
	run.Status = api.WorkflowRunStatus{
		Phase: api.RunRunning, ActiveStates: []string{"pack"}, StartedAt: noon,
		Definition: &api.WorkflowSpec{StartAt: "charge", States: map[string]api.WorkflowState{
			"charge": {Type: api.StateTask, Next: "pack"},
			"pack": {
				Type: api.StateMap, Branches: []api.WorkflowBranch{box}, End: true,
				Catch: []api.Catch{{ErrorType: api.ErrorAll, Next: "refund"}},
			},
			"refund": {Type: api.StateTask, End: true},
		}},
		Steps: []api.RunStep{
			{
				State: "charge", Phase: api.RunSucceeded, Function: "charge@3", Attempts: 2, RequestID: "r-18",
				ErrorType: api.ErrorFunction, Cause: "the bank \x1b[2Jis down",
			},
			{State: "pack", Phase: api.RunRunning, Done: 1, Total: 2},
			{State: "box", Parent: "pack", Branch: "0", Phase: api.RunRunning, Function: "box@1"},
			{State: "box", Parent: "pack", Branch: "1", Phase: api.RunSucceeded, Function: "box@1"},
		},
	}
	return run
}

func (*fakeActions) describeRun(context.Context, string, string) (*api.WorkflowRun, error) {
	return sampleRun(), nil
}

func (f *fakeActions) rollback(_ context.Context, namespace, function string) (string, error) {
	f.done = append(f.done, "rollback "+namespace+"/"+function)
	return "", errors.New("there is no earlier revision")
}

func (f *fakeActions) deletePod(_ context.Context, namespace, name string) (string, error) {
	f.done = append(f.done, "delete "+namespace+"/"+name)
	return "deleted", nil
}

func sampleLive(second int64) liveMsg {
	pod := func(name string, role api.PodRole, state api.PodState, function string, inFlight int) api.Pod {
		return api.Pod{
			Name: name, Namespace: "default", Role: role, State: state, Environment: "node",
			Function: function, InFlight: inFlight,
			MemoryBytes: 31 << 20, Created: noon.Add(-5 * time.Minute), Node: "fission-worker",
		}
	}
	stuck := pod("pool-ruby-5c9d7b6f44-zzq8w", api.RoleGeneric, api.PodFailing, "", 0)
	router := pod("router-7d4b9c8f6-k2x9p", api.RoleControl, api.PodRunning, "", 0)
	stuck.Environment, stuck.MemoryBytes = "ruby", 0
	stuck.Reason, stuck.Message = "ImagePullBackOff", `image "acme/rubby" not found`
	router.Namespace, router.Component = "fission", "router"
	return liveMsg{
		Pods: []api.Pod{
			router, stuck, pod("pool-node-6f7c8d9b5-aaaaa", api.RoleGeneric, api.PodRunning, "", 0),
			pod("pool-node-6f7c8d9b5-bbbbb", api.RoleGeneric, api.PodStarting, "", 0),
			pod("pool-node-6f7c8d9b5-ccccc", api.RoleSpecialized, api.PodRunning, "orders", 12),
			pod("pool-node-6f7c8d9b5-ddddd", api.RoleSpecialized, api.PodDraining, "orders", 1),
		},
		Calls: []api.Calls{{Namespace: "default", Function: "orders", Requests: 40 * second * second,
			ServerErrors: second / 3, ColdStarts: min(second, 2), Seconds: float64(second)}},
		Events: []api.Event{{Time: noon, Namespace: "default", Function: "orders", Warning: true,
			Reason: "Died", Message: "ran out of memory\n\x1b[31mkilled"}},
	}
}

func sampleObjects() map[api.Kind][]api.Object {
	meta := func(namespace, name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{
			Namespace: namespace, Name: name, CreationTimestamp: metav1.NewTime(noon.Add(-2 * time.Hour)),
		}
	}
	ready := api.Status{Conditions: []metav1.Condition{{Type: api.ConditionReady, Status: metav1.ConditionTrue}}}
	broken := api.Status{
		Conditions: []metav1.Condition{{Type: api.ConditionReady, Status: metav1.ConditionFalse,
			Reason: "SecretMissing", Message: `secret "db" does not exist`}},
	}
	node, orders := api.Reference{Namespace: "default", Name: "node"}, api.FunctionReference{Name: "orders"}
	return map[api.Kind][]api.Object{
		api.KindFunction: {
			&api.Function{ObjectMeta: meta("team", "report"), Spec: api.FunctionSpec{Environment: node}, Status: broken},
			&api.Function{ObjectMeta: meta("default", "orders"), Spec: api.FunctionSpec{Environment: node}, Status: ready},
		},
		api.KindEnvironment: {&api.Environment{ObjectMeta: meta("default", "node"),
			Spec: api.EnvironmentSpec{Runtime: api.Runtime{Builtin: api.Node}}}},
		api.KindHTTPTrigger: {&api.HTTPTrigger{ObjectMeta: meta("default", "orders"),
			Spec:   api.HTTPTriggerSpec{RelativeURL: "/orders/{id}", Methods: []string{"GET"}, FunctionReference: orders},
			Status: ready}},
		api.KindTimeTrigger: {&api.TimeTrigger{
			ObjectMeta: meta("default", "nightly"), Spec: api.TimeTriggerSpec{Cron: "0 1 * * *", FunctionReference: orders},
			Status: api.TriggerStatus{
				Status: ready, LastRun: new(metav1.NewTime(noon.Add(-11 * time.Hour))), LastError: "500 Internal Server Error",
			},
		}},
		api.KindMessageQueueTrigger: {&api.MessageQueueTrigger{
			ObjectMeta: meta("default", "sales"), Spec: api.MessageQueueTriggerSpec{Topic: "sales", FunctionReference: orders},
			Status: api.TriggerStatus{Status: ready, Backlog: 1200, Failures: 3},
		}},
		api.KindPackage: {&api.Package{
			ObjectMeta: meta("default", "orders-src"), Spec: api.PackageSpec{
				Environment: node, Source: api.Archive{URL: "(inline)"},
			},
			Status: api.PackageStatus{
				BuildStatus: api.BuildFailed, BuildLog: "npm install\nnpm error 404\n", LastUpdateTimestamp: metav1.NewTime(noon),
			},
		}},
	}
}

func sampleModel(tb testing.TB, width, height int) (*model, *fakeActions) {
	actions := &fakeActions{}
	m := newModel(tb.Context(), actions, "kind http://127.0.0.1:31314", "", noon)
	m.Update(tea.WindowSizeMsg{Width: width, Height: height})
	traffic := api.Traffic{
		Namespace: "default", Function: "orders", Rate: 600, Errors: 2, ColdStarts: 2, P50: 0.0017, P95: 0.012, P99: 1.3,
		FailedCalls: 2, LastFailure: "r-17", LastFailureAt: noon, ErrorHistory: make([]int64, api.TrafficSeconds),
	}
	for second := range int64(api.TrafficSeconds) {
		traffic.RequestHistory = append(traffic.RequestHistory, max(second-20, 0)*15)
	}
	traffic.ErrorHistory[50] = 2
	m.Update(trafficMsg{traffic})
	m.Update(runsMsg{sampleRun()})
	for kind, objects := range sampleObjects() {
		m.Update(objectsMsg{kind, objects})
	}
	for second := range int64(9) {
		m.Update(sampleLive(second))
		m.Update(tickMsg(noon.Add(time.Duration(second) * time.Second)))
	}
	return m, actions
}

// typeKeys takes "⏎" for Enter and "⎋" for Esc, and carries out the commands that result.
func typeKeys(m *model, keys string) {
	for _, r := range keys {
		pressed := tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune{r}}
		if special, ok := map[rune]tea.KeyType{'⏎': tea.KeyEnter, '⎋': tea.KeyEsc}[r]; ok {
			pressed = tea.KeyMsg{Type: special}
		}
		if _, next := m.Update(pressed); next != nil {
			message := next()
			if logs, ok := message.(tea.BatchMsg); ok {
				logs[1]()
				message = logs[0]()
			}
			m.Update(message)
		}
	}
}

func TestFrames(t *testing.T) {
	for _, size := range [][2]int{{80, 24}, {140, 30}} {
		var frames strings.Builder
		for _, keys := range []string{"", "G", "jjjj", "2", "2j", "3", "4", "5", "5l", "6", "?", "l", "l/order⏎",
			"⏎", "2y", "2t", "x", "2ry", "/rub", "nn", "8", "8⏎"} {
			m, _ := sampleModel(t, size[0], size[1])
			typeKeys(m, keys)
			lines := strings.Split(m.View(), "\n")
			if len(lines) != size[1] || strings.ContainsAny(m.View(), "\x1b\x07") {
				t.Errorf("after %q there are %d lines: %q", keys, len(lines), lines)
			}
			fmt.Fprintf(&frames, "=== keys: %s\n", keys)
			for i, line := range lines {
				if ansi.StringWidth(line) > size[0] {
					t.Errorf("after %q, too wide: %s", keys, line)
				}
				if line = strings.TrimRight(line, " "); line != "" || strings.TrimSpace(lines[i-1]) != "" {
					frames.WriteString(line + "\n")
				}
			}
		}
		golden := filepath.Join("testdata", fmt.Sprintf("%dx%d.txt", size[0], size[1]))
		if *update {
			_ = os.WriteFile(golden, []byte(frames.String()), 0o644)
		}
		if want, _ := os.ReadFile(golden); string(want) != frames.String() {
			t.Errorf("the frames differ from %s; run with -update and read the diff", golden)
		}
	}
}

func TestTheSelectionFollowsAPodThatLeavesThePool(t *testing.T) {
	m, actions := sampleModel(t, 80, 24)
	typeKeys(m, "jj")
	live := sampleLive(9)
	live.Pods[2].Role, live.Pods[2].Function = api.RoleSpecialized, "another"
	m.Update(live)
	typeKeys(m, "xnxy2ry")
	if got := fmt.Sprint(actions.done); got != "[delete default/pool-node-6f7c8d9b5-aaaaa rollback default/orders]" {
		t.Error(got)
	}
}

func TestRowsAndTheRollbackPromptTellStagesApart(t *testing.T) {
	var functions []api.Object
	for _, name := range []string{"production", "staging"} {
		fn := &api.Function{ObjectMeta: metav1.ObjectMeta{Namespace: "the-online-flower-shop-" + name, Name: "shop"}}
		stage.Stage{Project: "the-online-flower-shop", Name: name}.Mark(fn)
		functions = append(functions, fn)
	}
	for _, width := range []int{80, 100, 140} {
		m, _ := sampleModel(t, width, 24)
		m.Update(objectsMsg{api.KindFunction, functions})
		typeKeys(m, "2j")
		if rows := m.View(); !strings.Contains(rows, "production") || !strings.Contains(rows, "staging") {
			t.Errorf("at a width of %d:\n%s", width, rows)
		}
		typeKeys(m, "r")
		if !strings.Contains(m.View(), "In stage staging (the-online-flower-shop-staging), roll shop back?") {
			t.Errorf("at a width of %d:\n%s", width, m.View())
		}
	}
}

func TestALostConnectionShowsUntilItIsBack(t *testing.T) {
	m, _ := sampleModel(t, 80, 24)
	m.Update(lostMsg{errors.New("connection refused")})
	lost := m.View()
	m.Update(sampleLive(0))
	if !strings.Contains(lost, "Connection lost: connection refused") || strings.Contains(m.View(), "reconnecting") {
		t.Error(lost, m.View())
	}
}

func TestAnyWindowWillDo(t *testing.T) {
	for size := range 30 {
		m, _ := sampleModel(t, size*2, size)
		for _, key := range "G2l⎋3⏎⎋4y⎋5G6?" {
			typeKeys(m, string(key))
			for line := range strings.SplitSeq(m.View(), "\n") {
				if ansi.StringWidth(line) > size*2 {
					t.Fatalf("%q is wider than %d", line, size*2)
				}
			}
		}
	}
}

func BenchmarkRedrawOf2000Pods(b *testing.B) {
	m, _ := sampleModel(b, 140, 50)
	live := sampleLive(1)
	for i := range 2000 {
		pod := live.Pods[4]
		pod.Name = fmt.Sprint(pod.Name, i)
		live.Pods = append(live.Pods, pod)
	}
	for b.Loop() {
		m.Update(live)
		m.View()
	}
}
