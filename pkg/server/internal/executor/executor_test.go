package executor_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/executor/rollout"
	"fission.local/fission/pkg/server/internal/storage/store"
)

func replicas(least, most int) api.InvokeStrategy {
	return api.InvokeStrategy{ExecutionStrategy: api.ExecutionStrategy{
		ExecutorType: api.NewDeploy, MinScale: least, MaxScale: most,
	}}
}

// onEachType runs a test with a function of at most three instances, for each executor type.
func onEachType(t *testing.T, test func(t *testing.T, r *rig, spec api.FunctionSpec)) {
	specs := map[string]api.FunctionSpec{"poolmgr": {Concurrency: 3}, "newdeploy": {InvokeStrategy: replicas(0, 3)}}
	for name, spec := range specs {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t, 2)
				r.setCode("one")
				test(t, r, spec)
			})
		})
	}
}

// onEachSeed is onEachType for a test of random histories.
func onEachSeed(t *testing.T, seeds uint64, test func(r *rig, spec api.FunctionSpec, random *rand.Rand)) {
	for seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			onEachType(t, func(_ *testing.T, r *rig, spec api.FunctionSpec) {
				test(r, spec, rand.New(rand.NewPCG(seed, 0)))
			})
		})
	}
}

func (r *rig) call(router int, duration time.Duration) *fakeInstance {
	i, err := r.routers[router].call(duration)
	if err != nil {
		r.t.Error(err)
		return &fakeInstance{}
	}
	return i
}

func (r *rig) burst(count int) {
	var calls sync.WaitGroup
	for i := range count {
		calls.Go(func() { r.call(i%len(r.routers), time.Second) })
	}
	calls.Wait()
}

func (r *rig) wantInstances(count int, when string) {
	r.t.Helper()
	if got := r.instances(); len(got) != count {
		r.t.Errorf("%s: instances %v, want %d", when, got, count)
	}
}

func TestIdleTimeCountsFromTheEndOfTheAnswer(t *testing.T) {
	onEachType(t, func(_ *testing.T, r *rig, spec api.FunctionSpec) {
		spec.IdleTimeout = new(2)
		r.deploy(spec)
		r.call(0, 6*time.Second)
		time.Sleep(1900 * time.Millisecond)
		r.wantInstances(1, "just before the idle timeout")
		time.Sleep(2 * time.Second)
		r.wantInstances(0, "after it")
		r.call(1, 0)
	})
}

func TestLimitsHoldAndSerialCallsAddNothing(t *testing.T) {
	onEachType(t, func(t *testing.T, r *rig, spec api.FunctionSpec) {
		spec.RequestsPerPod = 10
		r.deploy(spec)
		r.burst(100)
		for range 50 {
			r.call(0, 5*time.Second)
		}
		if r.started != 3 {
			t.Errorf("%d instances were started", r.started)
		}
		r.wantInstances(1, "long after the burst")
	})
}

func TestABurstSharesOneStart(t *testing.T) {
	onEachType(t, func(_ *testing.T, r *rig, spec api.FunctionSpec) {
		r.deploy(spec)
		r.burst(50)
		r.wantInstances(1, "after the burst")
	})
}

func TestAWriteReturnsOnceTheNewCodeServes(t *testing.T) {
	onEachType(t, func(t *testing.T, r *rig, spec api.FunctionSpec) {
		r.deploy(spec)
		go r.call(1, 30*time.Second)
		r.call(0, 0)
		r.setCode("two")
		before := time.Now()
		if i := r.call(1, 0); i.code != "two" || time.Since(before) > 0 {
			t.Errorf("got code %q after waiting %s", i.code, time.Since(before))
		}
	})
}

func TestOldCodeKeepsItsVariablesAndSecretsUntilTheNewIsBuilt(t *testing.T) {
	onEachType(t, func(t *testing.T, r *rig, spec api.FunctionSpec) {
		r.deploy(spec)
		old := r.call(0, 0)
		spec.Env = []api.EnvVar{{Name: "MODE", Value: "new"}}
		spec.Secrets, spec.ConfigMaps = []api.Reference{{Name: "key"}}, []api.Reference{{Name: "settings"}}
		for _, status := range []api.BuildStatus{api.BuildRunning, api.BuildFailed} {
			r.write(&api.Package{ObjectMeta: named("pkg"), Status: api.PackageStatus{BuildStatus: status}})
			r.deploy(spec)
			if r.call(0, 0) != old {
				t.Errorf("the old code was restarted while the build was %s", status)
			}
		}
		r.setCode("two")
		if ready := r.ready(); ready.Reason != "SecretMissing" {
			t.Errorf("the new code did not get the new settings: %+v", ready)
		}
	})
}

func TestAWriteNamesTheRouterThatLags(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, 2)
		r.mu.Lock()
		r.routers[1].deaf = true
		r.mu.Unlock()
		written, _ := r.store.Create(t.Context(), &api.Function{ObjectMeta: named("fn")})
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		_, err := r.executor.Release(ctx, "", []store.Write{store.Wrote(written)}, api.Rollout{})
		if err == nil || !strings.Contains(err.Error(), "router router-1 has not") {
			t.Errorf("got %v", err)
		}
	})
}

func TestAMissingSecretIsNamedUntilItExists(t *testing.T) {
	onEachType(t, func(t *testing.T, r *rig, spec api.FunctionSpec) {
		spec.Secrets = []api.Reference{{Name: "key"}}
		r.deploy(spec)
		_, err := r.routers[0].call(0)
		if err == nil || !strings.Contains(err.Error(), `secret "key"`) || r.ready().Reason != "SecretMissing" {
			t.Errorf("got %v and %+v", err, r.ready())
		}
		r.write(&corev1.Secret{ObjectMeta: named("key")})
		first := r.call(0, 0)
		r.write(&corev1.Secret{ObjectMeta: named("key"), StringData: map[string]string{"a": "b"}})
		if r.call(0, 0) == first {
			t.Error("the instance outlived a change of its secret")
		}
	})
}

func TestACrashLoopBacksOffAndShows(t *testing.T) {
	onEachType(t, func(t *testing.T, r *rig, spec api.FunctionSpec) {
		r.deploy(spec)
		for range 4 {
			r.crash(r.call(0, 0).ID)
		}
		if ready := r.ready(); ready.Reason != "CrashLoop" || !strings.Contains(ready.Message, "exit code 1") {
			t.Errorf("got %+v", ready)
		}
		r.call(0, 0)
	})
}

func TestARestartKeepsWarmInstancesAndDropsLeakedOnes(t *testing.T) {
	onEachType(t, func(t *testing.T, r *rig, spec api.FunctionSpec) {
		r.deploy(spec)
		warm := r.call(0, 0)
		r.stop()
		gone := driver.Key{Namespace: "default", Name: "gone"}
		r.running["leaked"], r.pools[gone] = &fakeInstance{Instance: driver.Instance{ID: "leaked", Function: gone}}, 3
		r.start()
		time.Sleep(5 * time.Second)
		if r.call(1, 0) != warm || !slices.Equal(r.instances(), []string{warm.ID}) || len(r.pools) != 1 {
			t.Errorf("instances %v and pools %v", r.instances(), r.pools)
		}
	})
}

func TestRetainedInstancesStayAndUnusedPoolsEmpty(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, pool := newRig(t, 1), driver.Key{Namespace: "default", Name: "env"}
		size := func() int { r.mu.Lock(); defer r.mu.Unlock(); return r.pools[pool] }
		r.setCode("one")
		r.deploy(api.FunctionSpec{RequestsPerPod: 1, RetainPods: 2})
		r.burst(4)
		time.Sleep(61 * time.Minute)
		r.wantInstances(2, "long idle")
		emptied := size()
		r.burst(3)
		if emptied != 0 || size() != 2 {
			t.Errorf("the pool went to %d and then to %d", emptied, size())
		}
	})
}

// The rig itself checks that limits hold and that nothing busy is stopped.
func TestRandomHistoriesKeepEveryPromise(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { randomHistory(t, rand.New(rand.NewPCG(seed, 0))) })
		})
	}
}

func randomHistory(t *testing.T, random *rand.Rand) {
	r, code, crashes := newRig(t, 2), 0, 0
	limit := 1 + random.IntN(4)
	redeploy := func() {
		spec := api.FunctionSpec{Concurrency: limit, RequestsPerPod: random.IntN(3), IdleTimeout: new(random.IntN(5))}
		switch random.IntN(3) {
		case 0:
			spec.OnceOnly, spec.RequestsPerPod = true, 0
		case 1:
			spec.InvokeStrategy = replicas(random.IntN(2), limit)
		}
		r.deploy(spec)
	}
	r.setCode("000")
	redeploy()
	var calls sync.WaitGroup
	for range 60 {
		running := append(r.instances(), "unknown")
		switch victim := running[random.IntN(len(running))]; random.IntN(12) {
		case 0:
			code, crashes = code+1, 0
			r.setCode(fmt.Sprintf("%03d", code))
		case 1:
			redeploy()
		case 2:
			crashes++
			if crashes < rollout.MaxCrashes { // More would take the code back.
				r.crash(victim)
			}
		case 3:
			r.evict(victim)
		case 4:
			r.stop()
			time.Sleep(time.Duration(random.IntN(3)) * time.Second)
			r.start()
		case 5:
			time.Sleep(time.Duration(random.IntN(20)) * time.Second)
		default:
			router, duration := random.IntN(2), time.Duration(random.IntN(8000))*time.Millisecond
			written := fmt.Sprintf("%03d", code)
			calls.Go(func() {
				if i := r.call(router, duration); i.code < written {
					t.Errorf("code %q answered after %q had been written", i.code, written)
				}
			})
			time.Sleep(time.Duration(random.IntN(200)) * time.Millisecond)
		}
	}
	calls.Wait()
	r.delete(api.KindFunction, "fn")
	r.delete(api.KindEnvironment, "env")
	time.Sleep(5 * time.Second)
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.running)+len(r.replicas)+len(r.pools) > 0 {
		t.Errorf("left behind: %v, %v, %v", r.running, r.replicas, r.pools)
	}
}

func TestOnceOnlyInstancesServeOneRequestEach(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, 2)
		r.setCode("one")
		r.deploy(api.FunctionSpec{OnceOnly: true, Concurrency: 3})
		r.burst(20)
		time.Sleep(time.Second)
		r.wantInstances(0, "after the burst")
		if r.started != 20 {
			t.Errorf("%d instances served 20 requests", r.started)
		}
	})
}
