package workflow

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/trigger"
	"fission.local/fission/pkg/server/internal/background/trigger/triggertest"
	"fission.local/fission/pkg/server/internal/background/workflow/machine"
)

const (
	plenty   = 1 << 30
	single   = `states: {a: {TASK, end: true}}`
	approval = `states: {a: {TASK, next: w}, w: {type: Wait, event: ok, duration: 8760h, resultPath: $.ok, next: b},
		b: {TASK, end: true}}`
)

func TestARunOutlastsRestartsAndWaitsOutsideMemory(t *testing.T) {
	withRig(t, plenty, func(t *testing.T, r *rig) {
		r.define("w", approval)
		r.start("w", "one", `{"n": 123456789012345678901234567890, "s": "<"}`)
		r.called("f a 1")
		if len(r.sessions.values) > 0 {
			t.Error("a run that waits is in memory")
		}
		check(t, r.host.Store.Delete(t.Context(), api.KindWorkflow, "default", "w"))
		r.restart()
		refused(t, r.Send("default", "one", "okay", "", nil), 400, `its events are ["ok"]`)
		refused(t, r.Send("default", "one", "ok", "", []byte("{")), 400, "must be JSON")
		check(t, r.Send("default", "one", "ok", "key", []byte("1.0")))
		r.ends("one", `{"n":123456789012345678901234567890,"s":"<","ok":1.0}`)
		r.called("f b 1")
		check(t, r.Send("default", "one", "ok", "key", nil))
		refused(t, r.Send("default", "one", "ok", "other", nil), 409, "Succeeded")
	})
}

func TestADefaultTimeoutDoesNotCountAStoppedServer(t *testing.T) {
	withRig(t, plenty, func(_ *testing.T, r *rig) {
		const states = `states: {a: {type: Wait, duration: 1h, end: true}}`
		r.define("default", states)
		r.define("stated", "timeout: 24h, "+states)
		r.start("default", "one", "1")
		r.start("stated", "two", "2")
		r.stop()
		time.Sleep(72 * time.Hour)
		r.open()
		r.ends("one", "1")
		r.ends("two", "TimedOut")
	})
}

func TestAnswers(t *testing.T) {
	withRig(t, plenty, func(_ *testing.T, r *rig) {
		r.define("w", `states: {a: {TASK, timeout: 1m, end: true}}`)
		for i, c := range []struct {
			status     int
			body, want string
		}{
			{200, "text", `"text"`}, {204, "", "null"}, {200, `{"errorType": "X"}`, `{"errorType":"X"}`},
			{500, `{"errorType": "Own", "cause": {"a": 1}}`, `Failed Own {"a":1}`},
			{429, "busy", "Failed Fission.PermanentError busy"}, {302, "", "Failed Fission.FunctionError 302"},
			{500, "oops", "Failed Fission.FunctionError 500 Internal Server Error: oops"},
			{200, strings.Repeat("1", AnswerBytes), "Failed Fission.FunctionError the function's answer is larger"},
		} {
			r.answer(func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(c.status)
				_, _ = io.WriteString(w, c.body)
			})
			r.start("w", fmt.Sprint(i), "")
			r.ends(fmt.Sprint(i), c.want)
		}
		r.answer(func(_ http.ResponseWriter, request *http.Request) { <-request.Context().Done() })
		r.start("w", "slow", "")
		r.ends("slow", "Failed Fission.Timeout function f did not answer within 1m0s")
		r.answer(unsent(http.StatusInternalServerError))
		r.start("w", "broken", "")
		r.ends("broken", "Failed Fission.FunctionError function f cannot start: the cause")
		r.define("lacking", `states: {a: {type: Task, function: {name: none}, end: true}}`)
		r.start("lacking", "lacking", "")
		r.ends("lacking", `Failed Fission.PermanentError function "none" does not exist`)
	})
}

func unsent(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set(api.UnsentHeader, "true")
		w.Header().Set(api.ErrorHeader, "the+cause")
		w.WriteHeader(status)
	}
}

func TestABusyFunctionCostsNoAttempt(t *testing.T) {
	withRig(t, plenty, func(t *testing.T, r *rig) {
		r.define("w", single)
		r.answer(unsent(http.StatusTooManyRequests))
		r.start("w", "one", "1")
		time.Sleep(time.Minute)
		if got := r.get("one").Message; got != "state a cannot reach function f: the cause" {
			t.Errorf("the message is %q", got)
		}
		r.answer(echo)
		r.ends("one", "1")
	})
}

func TestACallThatAStopCutsShortKeepsItsAttempt(t *testing.T) {
	withRig(t, plenty, func(_ *testing.T, r *rig) {
		r.define("w", single)
		r.answer(func(_ http.ResponseWriter, request *http.Request) { <-request.Context().Done() })
		r.start("w", "one", "1")
		r.called("f a 1")
		r.answer(echo)
		r.restart()
		r.ends("one", "1")
		r.called("f a 1")
	})
}

func TestStartingByAnID(t *testing.T) {
	withRig(t, plenty, func(t *testing.T, r *rig) {
		r.define("w", single)
		r.define("other", single)
		var fresh atomic.Int64
		for range 20 {
			go func() {
				if repeat, err := r.tryStart("w", "one", `{"a":1,"b":2}`); err != nil {
					t.Error(err)
				} else if !repeat {
					fresh.Add(1)
				}
			}()
		}
		r.called("f a 1")
		if repeat, err := r.tryStart("w", "one", `{"b": 2, "a": 1}`); !repeat || fresh.Load() != 1 {
			t.Errorf("%d starts were new, and the last gave %v", fresh.Load(), err)
		}
		for _, c := range []struct {
			workflow, name, input string
			status                int32
			words                 string
		}{
			{"w", "one", "2", 409, "another"}, {"other", "one", `{"a":1,"b":2}`, 409, "another"},
			{"none", "", "", 404, "none"}, {"w", "a/b", "", 400, "id"}, {"w", "", "{", 400, "JSON"},
			{"w", "", strings.Repeat("1", api.MaxRunInput+1), 413, "256 KiB"},
		} {
			_, err := r.tryStart(c.workflow, c.name, c.input)
			refused(t, err, c.status, c.words)
		}
		check(t, r.Delete("default", "one"))
		r.start("w", "one", "2")
		r.ends("one", "2")
	})
}

func TestARunKeepsItsRevisionsUntilItIsRetried(t *testing.T) {
	withRig(t, plenty, func(t *testing.T, r *rig) {
		first := r.serve(1)
		r.define("w", approval)
		r.start("w", "one", "{}")
		r.called("f a 1")
		second := r.serve(2)
		r.restart()
		if !r.NeedsRevision(first) || r.NeedsRevision(second) {
			t.Error("the run does not hold its revision alone")
		}
		r.answer(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadRequest) })
		_, err := r.Retry("default", "one")
		refused(t, err, 409, "Running")
		check(t, r.Send("default", "one", "ok", "", nil))
		r.called("f@1 b 1")
		if r.NeedsRevision(first) {
			t.Error("a run that has failed holds a revision")
		}
		r.answer(echo)
		_, err = r.Retry("default", "one")
		check(t, err)
		r.ends("one", `{"ok":null}`)
		r.called("f b 2")
	})
}

func TestARunHasADeployThatTheCacheLacks(t *testing.T) {
	withRig(t, plenty, func(t *testing.T, r *rig) {
		r.serve(1)
		triggertest.Create(t, r.host, "f.v2",
			&api.FunctionRevision{Spec: api.FunctionRevisionSpec{FunctionName: "f", Revision: 2}})
		ahead := newRig(t, plenty)
		ahead.serve(2)
		r.Store = ahead.host.Store
		r.define("w", single)
		r.start("w", "one", "")
		r.called("f@2 a 1")
	})
}

func TestAStepThatADeployOvertakesKeepsItsRevision(t *testing.T) {
	withRig(t, plenty, func(_ *testing.T, r *rig) {
		var exposed atomic.Bool
		r.host.Router.Expose = func(_ context.Context, revision api.Reference) error {
			exposed.Store(revision.Name == "f@1")
			return nil
		}
		r.restart()
		r.serve(1)
		r.define("w", single)
		r.answer(func(w http.ResponseWriter, request *http.Request) {
			if request.Header.Get(trigger.RevisionHeader) == "1" {
				unsent(http.StatusPreconditionFailed)(w, request)
			} else if !exposed.Load() {
				unsent(http.StatusNotFound)(w, request)
			}
		})
		r.start("w", "one", "")
		r.ends("one", "null")
		r.called("f a 1", "f@1 a 1", "f@1 a 1")
	})
}

func TestABacklogHoldsUpNoOtherWorkflowAndCanBeCancelled(t *testing.T) {
	withRig(t, plenty, func(t *testing.T, r *rig) {
		r.define("slow", single)
		r.define("quick", single)
		release := make(chan struct{})
		r.answer(func(_ http.ResponseWriter, request *http.Request) {
			if request.Header.Get(api.WorkflowRunNameHeader) != "quick" {
				<-release
			}
		})
		const count = maxWorkers + 10
		for i := range count {
			r.start("slow", fmt.Sprint(i), "")
		}
		r.start("quick", "quick", "")
		if phase, calls := r.get("quick").Phase, len(r.takeCalls()); phase != api.RunSucceeded || calls != maxCalls+1 {
			t.Errorf("the other run is %s, after %d calls", phase, calls)
		}
		refused(t, r.Delete("default", "0"), 409, "cancel")
		for i := range count {
			_, err := r.Cancel("default", fmt.Sprint(i))
			check(t, err)
		}
		close(release)
		r.called()
		r.ends("0", "Cancelled")
	})
}

func TestAFullStoreRefusesNewRunsAndLetsTheOthersEnd(t *testing.T) {
	withRig(t, 400_000, func(t *testing.T, r *rig) {
		r.define("w", `states: {a: {type: Wait, duration: 5s, next: b}, b: {TASK, next: c},
			c: {type: Wait, duration: 5s, end: true}}`)
		r.define("other", single)
		input, count := `"`+strings.Repeat("x", 10_000)+`"`, 0
		for ; ; count++ {
			if _, err := r.tryStart("w", fmt.Sprint(count), input); err != nil {
				refused(t, err, 429, "--max-runs-size")
				break
			}
		}
		r.start("other", "other", input)
		r.ends("other", input)
		r.takeCalls()
		time.Sleep(5500 * time.Millisecond)
		var held []string
		for i := range count {
			if strings.Contains(r.get(fmt.Sprint(i)).Message, "--max-runs-size") {
				held = append(held, fmt.Sprint(i))
			}
		}
		if len(held) == 0 {
			t.Fatal("no run waits for room")
		}
		time.Sleep(time.Minute)
		if left, _ := r.Unfinished("default", "w"); left > 0 || len(r.takeCalls()) != count {
			t.Errorf("%d runs are left, or a step has run twice", left)
		}
	})
}

func TestARunThatCanBeRetriedNeverGivesUpItsSpace(t *testing.T) {
	withRig(t, 400_000, func(t *testing.T, r *rig) {
		r.define("w", single)
		input := `"` + strings.Repeat("x", 10_000) + `"`
		for i := range 10 { // These take more than all the space.
			r.start("w", fmt.Sprint("good", i), input)
			r.ends(fmt.Sprint("good", i), input)
		}
		r.answer(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadRequest) })
		var failed []string
		for range 10 {
			name := fmt.Sprint("bad", len(failed))
			if _, err := r.tryStart("w", name, input); err != nil {
				refused(t, err, 429, "runs delete --failed --workflow w -n default")
				break
			}
			r.ends(name, "Failed")
			failed = append(failed, name)
		}
		if names := r.names(); len(failed) == 10 || !slices.Equal(names[1:], failed) {
			t.Errorf("the runs are %q after %q have failed", names, failed)
		}
		which := everywhere()
		which.phases = []api.RunPhase{api.RunFailed}
		if count, err := r.discard(which); count != len(failed) || !slices.Equal(r.names(), []string{"good9"}) {
			t.Errorf("deleting %d runs (%v) leaves %q", count, err, r.names())
		}
		r.start("w", "next", input)
	})
}

func TestAnEndlessRunStopsAtTheLimitOfItsHistory(t *testing.T) {
	withRig(t, 200_000, func(t *testing.T, r *rig) {
		r.define("w", `states: {a: {TASK, next: w}, w: {type: Wait, duration: 1s, next: b},
			b: {type: Choice, choices: [{variable: $, isNull: true, next: c}], default: a}, c: {type: Succeed}}`)
		r.start("w", "one", "1")
		time.Sleep(time.Hour)
		r.ends("one", "Failed Fission.PermanentError the run's history has reached its limit of 25000 bytes")
		var last api.RunEvent
		for event, err := range r.History("default", "one", false) {
			check(t, err)
			last = event
		}
		whole, _, _ := r.whole("default", "one")
		if recent := r.get("one").RecentEvents; whole.Checkpoint == 0 || recent[len(recent)-1].Seq != last.Seq {
			t.Errorf("from checkpoint %d it ends with %v, and from its start with %v", whole.Checkpoint, recent, last)
		}
	})
}

func (r *rig) names() (names []string) {
	synctest.Wait()
	for run, err := range r.list(everywhere(), 0) {
		check(r.t, err)
		names = append(names, run.Name)
	}
	return names
}

func TestRetention(t *testing.T) {
	withRig(t, plenty, func(t *testing.T, r *rig) {
		r.define("w", "historyRetention: {maxCount: 2, maxAge: 1h}, "+approval)
		for _, name := range []string{"waits", "a", "b", "c"} {
			r.start("w", name, "{}")
			if r.takeCalls(); name == "a" || name == "c" {
				r.answer(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadRequest) })
			}
			if name != "waits" {
				check(t, r.Send("default", name, "ok", "", nil))
			}
			time.Sleep(time.Minute)
			r.answer(echo)
		}
		before := r.names()
		time.Sleep(time.Hour)
		if after := r.names(); !slices.Equal(before, []string{"waits", "b", "c"}) || !slices.Equal(after, before[:1]) {
			t.Errorf("the runs are %q, and an hour later %q", before, after)
		}
	})
}

// The sample is also what this release stores, and must go on meaning the same.
func TestRestoredRunsWaitToBeResumed(t *testing.T) {
	withRig(t, plenty, func(t *testing.T, source *rig) {
		journal, err := os.ReadFile("testdata/run-v1.json")
		check(t, err)
		var compact json.RawMessage
		check(t, json.Unmarshal(journal, &compact))
		compact, err = json.Marshal(compact)
		check(t, err)
		runs := []api.SavedRun{{Namespace: "default", Name: "one", Workflow: "w", Journal: string(compact)}}
		_, err = source.restore(runs)
		check(t, err)
		check(t, source.Send("default", "one", "ok", "", []byte(`"<"`)))
		for run, err := range source.export(everywhere()) {
			check(t, err)
			runs[0] = run
		}

		r := newRig(t, plenty)
		for _, want := range []int{1, 0} {
			if added, err := r.restore(runs); added != want {
				t.Fatalf("%d runs were added: %v", added, err)
			}
		}
		time.Sleep(2 * machine.DefaultTimeout)
		r.restart()
		r.called()
		_, err = r.resume(everywhere())
		check(t, err)
		r.ends("one", `{"n":1.0,"all":[1,2],"ok":"<"}`)
		r.called("f b 1")

		for _, damage := range [][]string{{`"version":1`, `"version":2`}, {`"data":2`, `"data":[ ]`}, {`"Wait"`, `"Nap"`}} {
			damaged := runs[0]
			damaged.Journal = strings.Replace(damaged.Journal, damage[0], damage[1], 1)
			_, err = r.restore([]api.SavedRun{damaged})
			refused(t, err, 400, "cannot be imported")
		}
	})
}
