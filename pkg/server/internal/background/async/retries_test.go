package async

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/internal/limits"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/trigger/triggertest"
	"fission.local/fission/pkg/server/internal/controller/revision"
)

func TestByDefaultACallOutlastsHalfAnHourOfFailures(t *testing.T) {
	withRig(t, limits.Limits{}, func(r *rig) {
		r.answerWith(http.StatusServiceUnavailable)
		id := r.accept(submission("hello", "x"))
		time.Sleep(30 * time.Minute)
		r.expect(id, api.CallWaiting, 35, "503")
		time.Sleep(time.Hour)
		r.expect(id, api.CallFailed, 36, "503")
		want := []string{"0 hello x", "1 hello x", "3 hello x", "7 hello x", "15 hello x", "31 hello x"}
		for second := 63; second <= 1803; second += 60 {
			want = append(want, fmt.Sprint(second, " hello x"))
		}
		r.expectAttempts(want...)
	})
}

func TestStatedAttemptsWaitUpToTenMinutes(t *testing.T) {
	withRig(t, limits.Limits{}, func(r *rig) {
		r.helloWith(api.AsyncPolicy{MaxAttempts: 13})
		r.answerWith(http.StatusInternalServerError)
		id := r.accept(submission("hello", "x"))
		time.Sleep(time.Hour)
		if got := r.expect(id, api.CallFailed, 13, "500"); got.Finished.Sub(got.Created) != (1023+1200)*time.Second {
			t.Errorf("it was tried for %s", got.Finished.Sub(got.Created))
		}
	})
}

func TestWhichAnswersAreRetried(t *testing.T) {
	withRig(t, limits.Limits{}, func(r *rig) {
		for want, statuses := range map[api.CallState][]int{
			api.CallSucceeded: {200, 204, 301, 303, 304},
			api.CallFailed:    {400, 401, 404, 409, 422},
			api.CallWaiting:   {408, 429, 500, 502, 504},
		} {
			for _, status := range statuses {
				r.answerWith(status)
				if got := r.expect(r.accept(submission("hello", "x")), want, 1, ""); got.Result.Status != status {
					t.Errorf("the result of a %d is %+v", status, got.Result)
				}
			}
		}
	})
}

func TestAReleaseEndsTheWaitAfterAFailureButNoDelay(t *testing.T) {
	withRig(t, limits.Limits{}, func(r *rig) {
		r.helloWith(api.AsyncPolicy{})
		r.answerWith(http.StatusInternalServerError)
		later := submission("hello", "later")
		later.Delay = time.Hour
		delayed, failing, other := r.accept(later), r.accept(submission("hello", "x")), r.accept(submission("other", "x"))
		time.Sleep(70 * time.Second)
		r.answerWith(http.StatusOK)
		r.release("hello", "mended")
		if due := r.expect(failing, api.CallWaiting, 7, "500").Due; time.Until(due) != time.Second {
			t.Errorf("it is shown as due in %s", time.Until(due))
		}
		time.Sleep(time.Second)
		r.expect(failing, api.CallSucceeded, 8, "")
		r.expect(other, api.CallWaiting, 7, "500")
		r.expect(delayed, api.CallWaiting, 0, "")
	})
}

func TestAnAttemptThatFailsOnTheOldVersionAfterAReleaseIsRepeatedAtOnce(t *testing.T) {
	withRig(t, limits.Limits{}, func(r *rig) {
		r.helloWith(api.AsyncPolicy{})
		r.answerWith(http.StatusInternalServerError)
		id := r.accept(submission("hello", "x"))
		time.Sleep(62 * time.Second)
		r.serve(func(w http.ResponseWriter, _ *http.Request, _ string) {
			time.Sleep(5 * time.Second)
			w.WriteHeader(http.StatusInternalServerError)
		})
		time.Sleep(2 * time.Second)
		r.answerWith(http.StatusOK)
		r.release("hello", "mended")
		time.Sleep(5 * time.Second)
		r.expect(id, api.CallSucceeded, 8, "")
	})
}

func TestReleasesDoNotShortenTheHalfHour(t *testing.T) {
	withRig(t, limits.Limits{}, func(r *rig) {
		r.helloWith(api.AsyncPolicy{})
		r.answerWith(http.StatusInternalServerError)
		id := r.accept(submission("hello", "x"))
		for version := range 50 {
			r.release("hello", fmt.Sprint(version))
			time.Sleep(2 * time.Second)
		}
		time.Sleep(28 * time.Minute)
		if got, err := r.calls.Get(id); err != nil || got.State != api.CallWaiting || got.Attempts <= api.DefaultAttempts {
			t.Errorf("got %+v (%v)", got, err)
		}
	})
}

func TestANightOfBeingDownFailsOnlyTheCallsWithAStatedAge(t *testing.T) {
	withRig(t, limits.Limits{}, func(r *rig) {
		r.helloWith(api.AsyncPolicy{MaxAge: "6h"})
		stated, unstated := submission("hello", "x"), submission("other", "x")
		stated.Delay, unstated.Delay = time.Minute, time.Minute
		r.accept(stated)
		r.accept(unstated)
		r.stop()
		time.Sleep(12 * time.Hour)
		r.start()
		r.expect(stated.ID, api.CallFailed, 0, "--async-max-age")
		r.expect(unstated.ID, api.CallSucceeded, 1, "")
	})
}

func TestACallKeepsItsRevisionAndHasItServed(t *testing.T) {
	withRig(t, limits.Limits{}, func(r *rig) {
		var exposed atomic.Bool
		r.stop()
		r.host.Router.Expose = func(_ context.Context, revision api.Reference) error {
			exposed.Store(revision == api.Reference{Namespace: "default", Name: "hello@1"})
			return nil
		}
		r.start()
		r.serve(func(w http.ResponseWriter, _ *http.Request, _ string) {
			if !exposed.Load() {
				w.Header().Set(api.UnsentHeader, "true")
				w.WriteHeader(http.StatusNotFound)
			}
		})
		recorder := revision.NewRecorder(r.host.Store, r.host.Cache)
		recorder.InUse = r.calls.NeedsRevision
		triggertest.Start(r.T, recorder.Run)
		fn := &api.Function{}
		fn.Spec.PodSpec = &corev1.PodSpec{Containers: []corev1.Container{
			{Name: "hello", Image: "example/hello", Ports: []corev1.ContainerPort{{ContainerPort: 80}}},
		}}
		fn.Spec.InvokeStrategy.ExecutionStrategy.ExecutorType = api.Container
		fn = triggertest.Create(r.T, r.host, "hello", fn)
		revisions := func(changes int) (numbers string) {
			for range changes {
				time.Sleep(time.Second)
				triggertest.Change(r.T, r.host, fn, func(fn *api.Function) { fn.Spec.FunctionTimeout++ })
			}
			time.Sleep(time.Second)
			for _, found := range revision.Of(r.host.Cache, api.KeyOf(fn)) {
				numbers += fmt.Sprint(found.Spec.Revision, " ")
			}
			return numbers
		}
		delayed := submission("hello@1", "x")
		delayed.Delay = time.Hour
		r.accept(delayed)
		if got := revisions(12); !strings.HasPrefix(got, "1 4 5 ") {
			t.Errorf("while the call waits, the revisions are %s", got)
		}
		time.Sleep(time.Hour)
		r.expect(delayed.ID, api.CallSucceeded, 1, "")
		if got := revisions(1); !strings.HasPrefix(got, "5 6 ") {
			t.Errorf("after the call, the revisions are %s", got)
		}
	})
}
