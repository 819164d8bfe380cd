package executor

import (
	"fmt"
	"testing"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/executor/rollout"
)

func loadOf(executor api.ExecutorType, least, most int) *driver.Load {
	spec := api.FunctionSpec{RetainPods: least, Concurrency: most}
	spec.InvokeStrategy.ExecutionStrategy = api.ExecutionStrategy{ExecutorType: executor, MinScale: least, MaxScale: most}
	return &driver.Load{Version: "v", Function: &api.Function{Spec: spec}, RequestsPerInstance: 10}
}

func TestInstancesStayBetweenTheScales(t *testing.T) {
	for _, test := range []struct {
		executor                    api.ExecutorType
		autoscaled                  bool
		least, most, requests, want int
	}{
		{api.PoolManager, false, 0, 3, 0, 0},
		{api.PoolManager, false, 0, 3, 10, 1},
		{api.PoolManager, false, 0, 3, 11, 2},
		{api.PoolManager, false, 2, 3, 1, 2},
		{api.NewDeploy, false, 1, 3, 0, 1},
		{api.NewDeploy, false, 1, 3, 500, 3},
		{api.Container, true, 0, 5, 0, 0},
		{api.Container, true, 0, 5, 1, 5},
	} {
		load := loadOf(test.executor, test.least, test.most)
		load.Autoscaled = test.autoscaled
		f := &function{versions: versions{serving: resolution{load: load}}}
		if got := instancesToKeep(load, instancesFor(f, test.requests)); got != test.want {
			t.Errorf("%+v: got %d", test, got)
		}
	}
}

func TestTheBusiestAndOldestInstancesKeepServing(t *testing.T) {
	for _, test := range []struct {
		before []state
		busy   string
		keep   int
		want   []state
	}{
		{[]state{serving, serving, serving}, "", 1, []state{serving, surplus, surplus}},
		{[]state{serving, serving, serving}, "2", 1, []state{surplus, surplus, serving}},
		{[]state{serving, surplus, surplus}, "2", 2, []state{serving, surplus, serving}},
		{[]state{surplus, serving}, "0", 1, []state{surplus, serving}},
		{[]state{surplus, serving}, "", 5, []state{serving, serving}},
	} {
		var instances []*instance
		for n, state := range test.before {
			instances = append(instances, &instance{Instance: driver.Instance{ID: fmt.Sprint(n)}, state: state})
		}
		keepServing(append([]*instance{}, instances...), test.keep, usage{inFlight: map[string]int{test.busy: 1}})
		for n, i := range instances {
			if i.state != test.want[n] {
				t.Errorf("%+v: instance %d is in state %d", test, n, i.state)
			}
		}
	}
}

func TestAnInstanceIsDrainedOnceNoRouterCanUseIt(t *testing.T) {
	now := time.Now()
	for _, test := range []struct {
		state        state
		acknowledged uint64
		inFlight     int
		graceLeft    time.Duration
		want         bool
	}{
		{serving, 5, 0, time.Second, false},
		{surplus, 4, 0, time.Second, false},
		{surplus, 5, 0, time.Second, true},
		{surplus, 5, 1, -time.Second, false},
		{retiring, 5, 1, time.Second, false},
		{retiring, 4, 1, -time.Second, true},
	} {
		i := &instance{state: test.state, withdrawnIn: 5, deadline: now.Add(test.graceLeft)}
		if got := i.drained(test.acknowledged, test.inFlight, now); got != test.want {
			t.Errorf("%+v: got %t", test, got)
		}
	}
}

func TestCallsFailOnlyWhileNoStartIsUnderWay(t *testing.T) {
	now := time.Now()
	failed := health{startError: "error", backoff: driver.Backoff{RetryAt: now.Add(time.Second)}}
	pooled, replicated := resolution{load: loadOf(api.PoolManager, 0, 1)}, resolution{load: loadOf(api.NewDeploy, 0, 1)}
	blocked := func(reason string) resolution { return resolution{blocked: rollout.Causef(reason, "why")} }
	for name, test := range map[string]struct {
		version                resolution
		health                 health
		starts                 int
		calls                  callHealth
		problem, delay, reason string
	}{
		"healthy":        {version: pooled, reason: "Deployed"},
		"building":       {version: blocked("Building"), delay: "why", reason: "Building"},
		"invalid":        {version: blocked("Invalid"), problem: "why", reason: "Invalid"},
		"backing off":    {version: pooled, health: failed, problem: "error", reason: api.ReasonStartFailed},
		"retrying":       {version: pooled, health: failed, starts: 1, reason: api.ReasonStartFailed},
		"replicas":       {version: replicated, health: health{startError: "error"}, problem: "error", reason: "StartFailed"},
		"one bad call":   {version: pooled, calls: callHealth{failures: 1, succeeded: true}, reason: "Deployed"},
		"only bad calls": {version: pooled, calls: callHealth{failures: 1}, reason: "CallsFailing"},
	} {
		f := &function{health: test.health, starts: starts{count: test.starts}}
		f.serving, f.latest, f.object, f.callHealth = test.version, test.version, &api.Function{}, test.calls
		f.handle(rollout.Observed{Wanted: f.wanted()})
		if f.startError != "" {
			f.handle(rollout.StartFailed{Version: "v", Cause: rollout.Causef(api.ReasonStartFailed, "error")})
		}
		problem, delay := callProblem(f, now)
		reason := readiness(f).Reason
		if problem != test.problem || delay != test.delay || reason != test.reason {
			t.Errorf("%s: problem %q, delay %q, reason %q", name, problem, delay, reason)
		}
	}
}
