package async

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"fission.local/fission/internal/limits"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/trigger"
	"fission.local/fission/pkg/server/internal/background/trigger/triggertest"
	"fission.local/fission/pkg/server/internal/storage/store"
)

// rig runs calls on a real file, in a bubble's time, with a handler in place of the router.
type rig struct {
	*testing.T
	calls  *Calls
	host   trigger.Host
	path   string
	limits limits.Limits
	stop   func()

	mu        sync.Mutex
	began     time.Time
	seen      []string // "SECONDS FUNCTION BODY" for each attempt.
	published []string
	handle    func(w http.ResponseWriter, r *http.Request, body string)
}

func withRig(t *testing.T, bounds limits.Limits, test func(r *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, path: filepath.Join(t.TempDir(), "calls.db"), limits: bounds, began: time.Now()}
		r.answerWith(http.StatusOK)
		r.host = triggertest.NewHost(t, func(w http.ResponseWriter, request *http.Request) {
			body, _ := io.ReadAll(request.Body)
			function := strings.Split(request.URL.RequestURI(), "/")[3]
			r.mu.Lock()
			r.seen = append(r.seen, fmt.Sprintf("%.0f %s %s", time.Since(r.began).Seconds(), function, body))
			handle := r.handle
			r.mu.Unlock()
			handle(w, request, string(body))
		})
		r.start()
		test(r)
	})
}

func (r *rig) start() {
	calls := New(r.path, r.limits)
	r.calls, r.stop = calls, triggertest.Start(r.T, func(ctx context.Context) {
		defer calls.Close()
		calls.Run(ctx, r.host, r)
	})
}

func (r *rig) restart() {
	r.stop()
	r.start()
}

func (r *rig) Publish(_ context.Context, _, topic string, message api.Message) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.published = append(r.published, topic+" "+string(message.Data))
	return nil
}

func (*rig) Respond(context.Context, *api.MessageQueueTrigger, trigger.Call, trigger.Answer) error {
	return nil
}

func (r *rig) serve(handle func(w http.ResponseWriter, r *http.Request, body string)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.handle = handle
}

func (r *rig) answerWith(status int) {
	r.serve(func(w http.ResponseWriter, _ *http.Request, body string) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, "got "+body)
	})
}

func (r *rig) helloWith(policy api.AsyncPolicy) {
	triggertest.Create(r.T, r.host, "hello", &api.Function{Spec: api.FunctionSpec{Async: policy}})
	synctest.Wait()
}

func submission(function, body string) Submission {
	return Submission{ID: NewID(), Namespace: "default", Function: function, Request: encodePost(nil, []byte(body))}
}

func (r *rig) accept(s Submission) string {
	r.Helper()
	accepted, err := r.calls.Accept(s)
	if err != nil {
		r.Fatal(err)
	}
	synctest.Wait()
	return accepted.ID
}

func (r *rig) apply(action api.CallAction, filter api.CallFilter, want int) {
	r.Helper()
	if count, err := r.calls.Apply(action, filter); err != nil || count != want {
		r.Fatalf("%s changed %d calls (%v), want %d", action, count, err, want)
	}
}

func (r *rig) expect(id string, state api.CallState, attempts int, cause string) api.AsyncCall {
	r.Helper()
	synctest.Wait()
	got, err := r.calls.Get(id)
	if err != nil || got.State != state || got.Attempts != attempts || !strings.Contains(got.LastError, cause) {
		r.Fatalf("got %+v (%v), want %s after %d attempts with %q", got, err, state, attempts, cause)
	}
	return got
}

func (r *rig) expectAttempts(want ...string) {
	r.Helper()
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Equal(r.seen, want) {
		r.Errorf("the attempts were %q, want %q", r.seen, want)
	}
}

func (r *rig) list(filter api.CallFilter) []api.AsyncCall {
	r.Helper()
	synctest.Wait()
	calls, err := r.calls.List(filter, 0)
	if err != nil {
		r.Fatal(err)
	}
	return calls
}

// release says in a function's status, as the executor does, that another version serves.
func (r *rig) release(function, version string) {
	r.Helper()
	fn := triggertest.Latest(r.T, r.host, store.Get[*api.Function](r.host.Cache, "default", function))
	fn.Status.Rollout.ServingVersion = version
	if _, err := r.host.Store.UpdateStatus(r.Context(), fn); err != nil {
		r.Fatal(err)
	}
	synctest.Wait()
}
