package async

import (
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"fission.local/fission/internal/limits"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/trigger"
	"fission.local/fission/pkg/server/internal/background/trigger/triggertest"
	"fission.local/fission/pkg/server/internal/web"
)

func TestAFailingCallBacksOffAcrossRestartsAndCanBeRetried(t *testing.T) {
	withRig(t, limits.Limits{}, func(r *rig) {
		r.helloWith(api.AsyncPolicy{MaxAttempts: 4})
		r.answerWith(http.StatusInternalServerError)
		id := r.accept(submission("hello", "x"))
		time.Sleep(2 * time.Second)
		r.restart()
		time.Sleep(time.Minute - 2*time.Second)
		r.expect(id, api.CallFailed, 4, "500 Internal Server Error: got x")
		r.answerWith(http.StatusOK)
		r.apply(api.RetryCalls, api.CallFilter{States: []api.CallState{api.CallFailed}}, 1)
		r.expectAttempts("0 hello x", "1 hello x", "3 hello x", "7 hello x", "60 hello x")
		r.restart()
		if got := r.expect(id, api.CallSucceeded, 1, ""); got.Result.Text != "got x" || got.Request.Text != "x" {
			t.Errorf("got %+v for %+v", got.Result, got.Request)
		}
	})
}

func TestAFunctionThatCannotStartUsesUpAgeAndNoAttempts(t *testing.T) {
	withRig(t, limits.Limits{}, func(r *rig) {
		r.helloWith(api.AsyncPolicy{MaxAge: "10m"})
		r.serve(func(w http.ResponseWriter, _ *http.Request, _ string) {
			w.Header().Set(api.UnsentHeader, "true")
			w.Header().Set(api.ErrorHeader, "SyntaxError")
			w.WriteHeader(http.StatusInternalServerError)
		})
		id := r.accept(submission("hello", "x"))
		time.Sleep(9 * time.Minute)
		r.expect(id, api.CallWaiting, 0, "SyntaxError")
		time.Sleep(2 * time.Minute)
		r.expect(id, api.CallFailed, 0, "--async-max-age; before that: the call did not reach the function: SyntaxError")
	})
}

func TestADelayOutlivesARestartAndDoesNotCountAsAge(t *testing.T) {
	withRig(t, limits.Limits{}, func(r *rig) {
		delayed := submission("hello", "x")
		delayed.Delay = 7 * time.Hour
		id := r.accept(delayed)
		time.Sleep(time.Hour)
		r.restart()
		time.Sleep(6 * time.Hour)
		r.expect(id, api.CallSucceeded, 1, "")
		r.expectAttempts("25200 hello x")
	})
}

func TestAKeyGivesTheFirstCallToTheSameCallerOnly(t *testing.T) {
	withRig(t, limits.Limits{}, func(r *rig) {
		keyed := func(function, caller string) Submission {
			s := submission(function, "x")
			s.Route, s.Caller, s.IdempotencyKey = "hook", caller, "7"
			return s
		}
		ids := make(chan string, 20)
		var callers sync.WaitGroup
		for range cap(ids) {
			callers.Go(func() { accepted, _ := r.calls.Accept(keyed("hello", "ann")); ids <- accepted.ID })
		}
		callers.Wait()
		r.expectAttempts("0 hello x")
		r.restart()
		repeat := r.accept(keyed("canary", "ann"))
		for range cap(ids) {
			if id := <-ids; id != repeat {
				t.Errorf("one key gave both %q and %q", id, repeat)
			}
		}
		if r.accept(keyed("hello", "bob")) == repeat {
			t.Error("another caller got the first one's call")
		}
	})
}

func TestCancellingDisconnectsARunningCallAndKeepsAWaitingOneFromRunning(t *testing.T) {
	withRig(t, limits.Limits{}, func(r *rig) {
		r.serve(func(_ http.ResponseWriter, request *http.Request, _ string) { <-request.Context().Done() })
		later := submission("hello", "later")
		later.Delay = time.Minute
		running, waiting := r.accept(submission("hello", "now")), r.accept(later)
		r.expect(running, api.CallRunning, 0, "")
		r.apply(api.PurgeCalls, api.CallFilter{}, 0)
		r.apply(api.CancelCalls, api.CallFilter{Function: "hello"}, 2)
		time.Sleep(time.Hour)
		r.restart()
		r.expect(running, api.CallCancelled, 0, "")
		r.expectAttempts("0 hello now")
		if _, err := r.calls.Apply(api.CancelCalls,
			api.CallFilter{ID: waiting}); web.StatusOf(err).Code != http.StatusConflict {
			t.Errorf("cancelling twice gave %v", err)
		}
	})
}

func TestResultsArePassedOnAndALoopEnds(t *testing.T) {
	withRig(t, limits.Limits{MessageBytes: 4 << 10}, func(r *rig) {
		r.helloWith(api.AsyncPolicy{
			MaxAttempts: 1, OnSuccess: api.CallDestination{Topic: "done"},
			OnFailure: api.CallDestination{Function: "hello", Topic: "failed"},
		})
		first := submission("hello", "x")
		first.Request = encodePost(http.Header{"Authorization": {"Bearer hunter2"}}, []byte("x"))
		r.accept(first)
		if got := strings.Join(r.published, "\n"); !strings.HasPrefix(got, `done {"id":"`+first.ID) ||
			!strings.Contains(got, `"body":"got x"`) || strings.Contains(got, "hunter2") {
			t.Errorf("published %s", got)
		}
		r.answerWith(http.StatusBadGateway)
		r.accept(submission("hello", "y"))
		time.Sleep(time.Hour)
		failed, _ := r.calls.List(api.CallFilter{States: []api.CallState{api.CallFailed}}, 0)
		if len(failed) != maxDepth+1 || len(r.published) != maxDepth+2 || failed[1].Parent != failed[0].ID ||
			!strings.Contains(failed[maxDepth].LastError, `not passed to "hello"`) {
			t.Errorf("%d were published, and these failed: %+v", len(r.published), failed)
		}
	})
}

func TestOneFunctionsBacklogLeavesOthersWorkersAndRoom(t *testing.T) {
	withRig(t, limits.Limits{CallBytes: 1 << 20}, func(r *rig) {
		r.serve(func(_ http.ResponseWriter, _ *http.Request, body string) {
			if body == "slow" {
				time.Sleep(time.Second)
			}
		})
		var refusal error
		for count := 0; refusal == nil && count < 1000; count++ {
			_, refusal = r.calls.Accept(submission("busy", "slow"))
		}
		if status := web.StatusOf(errors.Join(refusal, io.EOF)); status.Code != http.StatusTooManyRequests ||
			!strings.Contains(status.Message, "--max-calls-size") {
			t.Fatalf("a full store gave %v", refusal)
		}
		r.expect(r.accept(submission("other", "quick")), api.CallSucceeded, 1, "")
		if running, _ := r.calls.List(api.CallFilter{States: []api.CallState{api.CallRunning}},
			0); len(running) != maxWorkers {
			t.Errorf("%d calls run at once", len(running))
		}
		time.Sleep(time.Minute)
		r.expect(r.accept(submission("busy", "quick")), api.CallSucceeded, 1, "")
	})
}

func TestFailedCallsAndMessagesAreNeitherEvictedNorExpired(t *testing.T) {
	withRig(t, limits.Limits{CallBytes: 40 << 10}, func(r *rig) {
		r.answerWith(http.StatusTeapot)
		orders := triggertest.Create(r.T, r.host, "orders", &api.MessageQueueTrigger{
			Spec: api.MessageQueueTriggerSpec{Topic: "in", FunctionReference: api.FunctionReference{Name: "hello"}},
		})
		for _, body := range strings.Fields("1 2 3 4 5 6") {
			_, refusal := r.calls.Accept(submission("hello", body))
			synctest.Wait()
			for _, err := range []error{refusal, r.calls.Keep(orders, trigger.Call{Body: []byte(body)}, 1, io.EOF)} {
				full := errors.Is(err, ErrFull) && strings.Contains(err.Error(), "10240 bytes (a quarter of --max-calls-size)")
				if body <= "4" && err != nil || body > "4" && !full {
					t.Errorf("call %s: %v", body, err)
				}
			}
		}
		err := r.calls.Keep(orders, trigger.Call{Body: make([]byte, 20<<10)}, 1, io.EOF)
		if !errors.Is(err, ErrFull) || !strings.Contains(err.Error(), "--max-calls-size") {
			t.Errorf("a message above the trigger's share gave %v", err)
		}
		time.Sleep(20 * 24 * time.Hour)
		r.restart()
		var bodies string
		for _, call := range r.list(api.CallFilter{States: []api.CallState{api.CallFailed}}) {
			bodies += r.expect(call.ID, api.CallFailed, 1, "").Request.Text
		}
		if bodies != "11223344" {
			t.Errorf("the failed calls are %q", bodies)
		}
	})
}

func TestEveryAcceptedCallEndsAndTheCountsStayRight(t *testing.T) {
	for seed := range uint64(10) {
		withRig(t, limits.Limits{}, func(r *rig) {
			random, ids := rand.New(rand.NewPCG(seed, 0)), []string{}
			r.serve(func(w http.ResponseWriter, request *http.Request, body string) {
				time.Sleep(700 * time.Millisecond)
				if body == "bad" || request.Header.Get(api.CallAttemptHeader) == "1" {
					w.WriteHeader(http.StatusInternalServerError)
				}
			})
			actions := []api.CallAction{api.RetryCalls, api.CancelCalls, api.RetryCalls}
			for range 60 {
				switch choice := random.IntN(10); {
				case choice < 4 || len(ids) == 0:
					ids = append(ids, r.accept(submission("hello", []string{"good", "bad"}[random.IntN(2)])))
				case choice < 7:
					_, _ = r.calls.Apply(actions[choice-4], api.CallFilter{ID: ids[random.IntN(len(ids))]})
				case choice == 7:
					r.restart()
				default:
					time.Sleep(time.Duration(random.IntN(3000)) * time.Millisecond)
				}
			}
			time.Sleep(time.Hour)
			failed, _ := r.calls.List(api.CallFilter{States: []api.CallState{api.CallFailed}}, 0)
			counts, _ := r.calls.Counts("")
			if want := (api.CallCounts{Namespace: "default", Function: "hello", Failed: len(failed)}); counts[0] != want {
				t.Errorf("seed %d: the counts are %+v, want %+v", seed, counts, want)
			}
			r.restart()
			r.apply(api.PurgeCalls, api.CallFilter{}, len(ids))
			if left := r.list(api.CallFilter{}); len(left) > 0 {
				t.Errorf("seed %d: a purge has left %+v", seed, left)
			}
		})
	}
}
