package executor_test

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/executor"
)

func TestAHeldFunctionIgnoresWritesUntilReleaseOrTheEndOfTheLease(t *testing.T) {
	onEachType(t, func(t *testing.T, r *rig, spec api.FunctionSpec) {
		r.deploy(spec)
		served := "one"
		for next, end := range map[string]func(){
			"released": func() {
				if _, err := r.executor.Release(t.Context(), "id", nil, api.Rollout{}); err != nil {
					t.Fatal(err)
				}
			},
			"expired": func() { time.Sleep(2 * time.Minute) },
		} {
			keys := []api.Key{{Kind: api.KindPackage, Namespace: "default", Name: "pkg"}}
			if err := r.executor.Hold("id", keys, time.Minute); err != nil {
				t.Fatal(err)
			}
			r.put(code("pkg", next))
			if got := r.call(0, 0).code; got != served {
				t.Errorf("%q answered during the hold", got)
			}
			end()
			time.Sleep(time.Second)
			if served = r.call(0, 0).code; served != next {
				t.Errorf("%q answered after the hold was %s", served, next)
			}
		}
	})
}

func TestAHoldThatMeetsAStartingExecutorStopsNoInstance(t *testing.T) {
	onEachType(t, func(t *testing.T, r *rig, spec api.FunctionSpec) {
		r.deploy(spec)
		r.call(0, 0)
		before, held := r.instances(), make(chan error)
		r.stop()
		r.startAfter(func(e *executor.Executor) {
			keys := []api.Key{{Kind: api.KindPackage, Namespace: "default", Name: "pkg"}}
			go func() { held <- e.Hold("id", keys, time.Minute) }()
			synctest.Wait()
		})
		if err := <-held; err != nil {
			t.Fatal(err)
		}
		time.Sleep(5 * time.Second)
		if after := r.instances(); len(after) == 0 || !slices.Equal(after, before) {
			t.Fatalf("the instances were %v, and are %v", before, after)
		}
		r.put(code("pkg", "two"))
		if got := r.call(0, 0).code; got != "one" {
			t.Errorf("%q answered during the hold", got)
		}
	})
}
