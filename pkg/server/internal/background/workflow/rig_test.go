package workflow

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"sigs.k8s.io/yaml"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/durable"
	"fission.local/fission/pkg/server/internal/background/trigger"
	"fission.local/fission/pkg/server/internal/background/trigger/triggertest"
	"fission.local/fission/pkg/server/internal/web"
)

// rig is an engine under synctest, with the function "f". That echoes its input, unless handle is set.
type rig struct {
	*Engine
	t     *testing.T
	host  trigger.Host
	path  string
	bytes int64
	stop  func()

	mu     sync.Mutex
	handle http.HandlerFunc
	// calls are such as "f state 1".
	calls []string
}

func withRig(t *testing.T, bytes int64, test func(t *testing.T, r *rig)) {
	synctest.Test(t, func(t *testing.T) { test(t, newRig(t, bytes)) })
}

func newRig(t *testing.T, bytes int64) *rig {
	r := &rig{t: t, path: filepath.Join(t.TempDir(), "runs.db"), bytes: bytes}
	r.host = triggertest.NewHost(t, func(w http.ResponseWriter, request *http.Request) {
		r.mu.Lock()
		r.calls = append(r.calls, fmt.Sprint(path.Base(request.URL.Path), " ",
			request.Header.Get(api.WorkflowStateHeader), " ", request.Header.Get(api.WorkflowAttemptHeader)))
		handle := r.handle
		r.mu.Unlock()
		if handle == nil {
			handle = echo
		}
		handle(w, request)
	})
	triggertest.Create(t, r.host, "f", &api.Function{})
	r.open()
	return r
}

func echo(w http.ResponseWriter, request *http.Request) { _, _ = io.Copy(w, request.Body) }

func (r *rig) answer(handle http.HandlerFunc) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.handle = handle
}

func (r *rig) open() {
	e := newEngine(durable.File(r.path), r.bytes, r.host.Cache)
	e.Store = r.host.Store
	r.t.Cleanup(e.Close)
	host := r.host // A test may change that of the next start.
	stop := triggertest.Start(r.t, func(ctx context.Context) { e.Run(ctx, host, nil) })
	r.Engine, r.stop = e, func() {
		stop()
		e.Close()
	}
}

func (r *rig) restart() {
	r.stop()
	r.open()
}

// define takes a spec that starts at the state "a". In it, TASK stands for a task's type and function.
func (r *rig) define(name, text string) {
	r.t.Helper()
	workflow := &api.Workflow{}
	text = "{startAt: a, " + strings.NewReplacer("TASK", "type: Task, function: {name: f}", "\t", " ").Replace(text) + "}"
	check(r.t, yaml.UnmarshalStrict([]byte(text), &workflow.Spec))
	triggertest.Create(r.t, r.host, name, workflow)
}

func (r *rig) tryStart(workflow, name, input string) (repeat bool, err error) {
	_, repeat, err = r.Start(api.NewRun("default", workflow, name, json.RawMessage(input)), trigger.Cause{})
	return repeat, err
}

func (r *rig) start(workflow, name, input string) {
	r.t.Helper()
	_, err := r.tryStart(workflow, name, input)
	check(r.t, err)
}

// get first lets all happen that can without time passing.
func (r *rig) get(name string) api.WorkflowRunStatus {
	r.t.Helper()
	synctest.Wait()
	run, err := r.Get("default", name)
	check(r.t, err)
	return run.Status
}

// ends takes an output, or the start of a phase, an error's type and its cause.
func (r *rig) ends(name, want string) {
	r.t.Helper()
	run, err := r.Await(r.t.Context(), "default", name)
	check(r.t, err)
	status := run.Status
	failure := fmt.Sprint(status.Phase, " ", status.ErrorType, " ", status.Cause)
	if string(status.Output) != want && (status.Phase == api.RunSucceeded || !strings.HasPrefix(failure, want)) {
		r.t.Errorf("run %s ends with %.200s %s, want %.200s", name, status.Output, failure, want)
	}
}

// called checks the calls since it was last used.
func (r *rig) called(want ...string) {
	r.t.Helper()
	if got := r.takeCalls(); !slices.Equal(got, want) {
		r.t.Errorf("the calls are %q, want %q", got, want)
	}
}

func (r *rig) takeCalls() (calls []string) {
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	calls, r.calls = r.calls, nil
	return calls
}

// serve makes a new revision of "f" the one that serves.
func (r *rig) serve(number int) *api.FunctionRevision {
	r.t.Helper()
	revision := &api.FunctionRevision{Spec: api.FunctionRevisionSpec{FunctionName: "f", Revision: number}}
	revision = triggertest.Create(r.t, r.host, revision.Target().RevisionName(), revision)
	fn, err := r.host.Store.Get(r.t.Context(), api.KindFunction, "default", "f")
	check(r.t, err)
	api.StatusOf(fn).Rollout.ServingRevision = number
	_, err = r.host.Store.UpdateStatus(r.t.Context(), fn)
	check(r.t, err)
	synctest.Wait()
	return revision
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused(t *testing.T, err error, status int32, words string) {
	t.Helper()
	if err == nil || web.StatusOf(err).Code != status || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want %d with %q", err, status, words)
	}
}

func everywhere() selection { return selection{sees: func(string) bool { return true }} }
