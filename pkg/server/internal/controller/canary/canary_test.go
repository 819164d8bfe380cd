package canary

import (
	"context"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/trigger"
	"fission.local/fission/pkg/server/internal/background/trigger/triggertest"
)

// fixture has a canary from "old" to "new", by 40 points a minute, and a route that is all "old".
type fixture struct {
	*testing.T
	host   trigger.Host
	route  *api.HTTPTrigger
	canary *api.CanaryConfig
	stop   func()

	mu    sync.Mutex
	calls []api.Calls
}

func inBubble(t *testing.T, test func(f *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{T: t, host: triggertest.NewHost(t, nil)}
		triggertest.Create(t, f.host, "old", &api.Function{})
		triggertest.Create(t, f.host, "new", &api.Function{})
		f.route = triggertest.Create(t, f.host, "web", &api.HTTPTrigger{Spec: api.HTTPTriggerSpec{
			RelativeURL: "/", FunctionReference: api.FunctionReference{FunctionWeights: map[string]int{"old": 100, "new": 0}},
		}})
		f.canary = triggertest.Create(t, f.host, "rollout", &api.CanaryConfig{Spec: api.CanaryConfigSpec{
			Trigger: "web", OldFunction: "old", NewFunction: "new", WeightIncrement: 40, Duration: "1m",
		}})
		f.start()
		test(f)
	})
}

func (f *fixture) start() {
	f.stop = triggertest.Start(f.T, func(ctx context.Context) {
		Run(ctx, Config{Store: f.host.Store, Cache: f.host.Cache, Await: f.host.Cache.Await,
			Live: func(context.Context, string) (api.Live, error) {
				f.mu.Lock()
				defer f.mu.Unlock()
				return api.Live{Calls: f.calls}, nil
			}})
	})
	synctest.Wait()
}

func (f *fixture) count(route, function string, requests, failures int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.calls = append(f.calls, api.Calls{
		Namespace: "default", Route: route, Function: function, Requests: requests, ServerErrors: failures,
	})
}

// minute lets an interval pass with some traffic in it.
func (f *fixture) minute(function string, requests, failures int64) {
	f.count("web", function, requests, failures)
	time.Sleep(time.Minute)
	synctest.Wait()
}

func (f *fixture) want(weight int, state, reason string) metav1.Condition {
	f.Helper()
	synctest.Wait()
	weights := triggertest.Latest(f.T, f.host, f.route).Spec.FunctionReference.FunctionWeights
	status := triggertest.Latest(f.T, f.host, f.canary).Status
	if weights["new"] != weight || weights["old"] != 100-weight || status.State != state ||
		status.Conditions[0].Reason != reason {
		f.Fatalf("weights %v and status %+v; want %d, %s and %s", weights, status, weight, state, reason)
	}
	return status.Conditions[0]
}

func TestStepsOnlyWithTrafficAndAcrossARestart(t *testing.T) {
	inBubble(t, func(f *fixture) {
		f.minute("old", 0, 0)
		f.want(0, api.CanaryPending, "NoTraffic")
		f.count("web", "old", 5, 5)
		time.Sleep(time.Second)
		f.want(40, api.CanaryPending, "Progressing")
		f.count("another-route", "new", 500, 500)
		f.minute("old", 100, 0)
		f.want(40, api.CanaryPending, "NoTraffic")
		f.stop()
		f.start()
		f.minute("new", 100, 10)
		f.want(80, api.CanaryPending, "Progressing")
		f.minute("new", 1, 0)
		f.want(100, api.CanaryPending, "Progressing")
		f.minute("new", 1, 0)
		f.want(100, api.CanarySucceeded, "Succeeded")
	})
}

func TestRollsBackFromTheLastStep(t *testing.T) {
	inBubble(t, func(f *fixture) {
		f.minute("old", 1, 0)
		f.minute("new", 1, 0)
		f.minute("new", 1, 0)
		f.want(100, api.CanaryPending, "Progressing")
		f.minute("new", 10, 10)
		f.want(0, api.CanaryFailed, "RolledBack")
	})
}

func TestCallersMistakesAreNoFailures(t *testing.T) {
	inBubble(t, func(f *fixture) {
		f.minute("old", 1, 0)
		f.mu.Lock()
		f.calls = append(f.calls,
			api.Calls{Namespace: "default", Route: "web", Function: "new", Requests: 90, ClientErrors: 90})
		f.mu.Unlock()
		f.minute("new", 10, 0)
		f.want(80, api.CanaryPending, "Progressing")
	})
}

func TestRollsBackPastTheThreshold(t *testing.T) {
	inBubble(t, func(f *fixture) {
		f.minute("old", 1, 0)
		f.minute("new", 100, 11)
		if ready := f.want(0, api.CanaryFailed, "RolledBack"); !strings.Contains(ready.Message, "11 of 100") {
			f.Errorf("the message is %q", ready.Message)
		}
	})
}

func TestPlainFailureDoesNotWaitForTheInterval(t *testing.T) {
	inBubble(t, func(f *fixture) {
		f.minute("old", 1, 0)
		f.count("web", "new", 30, 30)
		time.Sleep(2 * time.Second)
		f.want(0, api.CanaryFailed, "RolledBack")
	})
}

func TestFinishedCanaryStartsAgainOnlyWhenChanged(t *testing.T) {
	inBubble(t, func(f *fixture) {
		f.minute("old", 1, 0)
		f.minute("new", 1, 1)
		triggertest.Change(f.T, f.host, f.canary, func(applied *api.CanaryConfig) { applied.Annotations = nil })
		f.minute("old", 1, 0)
		f.want(0, api.CanaryFailed, "RolledBack")

		dumped := triggertest.Latest(f.T, f.host, f.canary)
		if err := f.host.Store.Delete(f.Context(), api.KindCanaryConfig, "default", "rollout"); err != nil {
			f.Fatal(err)
		}
		triggertest.Create(f.T, f.host, "rollout", &api.CanaryConfig{
			ObjectMeta: metav1.ObjectMeta{Annotations: dumped.Annotations}, Spec: dumped.Spec,
		})
		synctest.Wait()
		f.minute("old", 1, 0)
		f.want(0, api.CanaryFailed, "RolledBack")

		triggertest.Change(f.T, f.host, f.canary, func(changed *api.CanaryConfig) { changed.Spec.WeightIncrement = 10 })
		synctest.Wait()
		f.minute("old", 1, 0)
		f.want(10, api.CanaryPending, "Progressing")
	})
}

func TestSecondCanaryWaitsAndATakenRouteAborts(t *testing.T) {
	inBubble(t, func(f *fixture) {
		second := triggertest.Create(f.T, f.host, "second", &api.CanaryConfig{Spec: f.canary.Spec})
		triggertest.AwaitReason(f.T, f.host, second, "RouteBusy")
		f.minute("old", 1, 0)
		f.want(40, api.CanaryPending, "Progressing")
		triggertest.Change(f.T, f.host, f.route, func(route *api.HTTPTrigger) {
			route.Spec.FunctionReference = api.FunctionReference{Name: "old"}
		})
		triggertest.AwaitReason(f.T, f.host, f.canary, "Aborted")
		triggertest.AwaitReason(f.T, f.host, second, "RouteNotWeighted")
	})
}

func TestMeterNeverCountsMoreThanHappened(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var m meter
		var counted, happened tally
		restarted := false
		for range rapid.IntRange(1, 20).Draw(t, "samples") {
			if rapid.IntRange(0, 9).Draw(t, "restart") == 0 {
				counted, restarted = tally{}, true
			}
			requests := rapid.Int64Range(0, 50).Draw(t, "requests")
			failures := rapid.Int64Range(0, requests).Draw(t, "failures")
			counted = tally{counted.requests + requests, counted.failures + failures}
			happened = tally{happened.requests + requests, happened.failures + failures}
			m.read(counted)
			if m.gained.failures < 0 || m.gained.failures > happened.failures || m.gained.requests > happened.requests ||
				!restarted && m.gained != happened {
				t.Fatalf("the meter has %v of %v", m.gained, happened)
			}
		}
	})
}
