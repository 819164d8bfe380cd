package executor_test

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/workload"
)

const mib = 1 << 20

// costs has the memory and the start time of the rig's slow code.
var costs = map[string]driver.Spare{
	"slow": {Bytes: 300 * mib, Saves: 3 * time.Second}, "slow too": {Bytes: 300 * mib, Saves: 3 * time.Second},
	"huge": {Bytes: 2048 * mib, Saves: time.Minute}, "unmeasured": {Saves: time.Minute},
}

type fakeMemory struct {
	taken int64 // By others, of the machine's 8 GiB.
	warm  []workload.Warm
}

func (r *rig) Memory(ids []string) driver.Memory {
	r.mu.Lock()
	defer r.mu.Unlock()
	memory := driver.Memory{
		Free: 8192*mib - r.memory.taken, Warm: slices.Clone(r.memory.warm),
		Instances: map[string]int64{}, Spares: map[driver.Key]driver.Spare{},
	}
	for id, i := range r.running {
		memory.Free -= costs[i.code].Bytes
		if slices.Contains(ids, id) {
			memory.Instances[id] = costs[i.code].Bytes
		}
	}
	for key := range r.pools {
		memory.Spares[key] = driver.Spare{Bytes: 10 * mib, Saves: 50 * time.Millisecond}
	}
	return memory
}

func (r *rig) DropWarm(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.memory.warm = slices.DeleteFunc(r.memory.warm, func(warm workload.Warm) bool { return warm.ID == id })
}

func (r *rig) locked(work func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	work()
}

func (r *rig) addTemplate(id string, bytes int64, saves time.Duration) {
	r.locked(func() {
		r.memory.warm = append(r.memory.warm, workload.Warm{
			ID: id, Function: driver.Key{Namespace: "default", Name: "fn"}, Bytes: bytes, Saves: saves, Used: time.Now(),
		})
	})
}

func (r *rig) wantKept(want api.Kept, when string) {
	r.t.Helper()
	live, err := r.executor.Live("")
	want.LimitBytes = live.Kept.LimitBytes
	if err != nil || live.Kept != want {
		r.t.Errorf("%s: %+v is kept, want %+v (%v)", when, live.Kept, want, err)
	}
}

func (r *rig) wantPool(size int, when string) {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if got := r.pools[driver.Key{Namespace: "default", Name: "env"}]; got != size {
		r.t.Errorf("%s: the pool holds %d, want %d", when, got, size)
	}
}

func (r *rig) setPoolOfThree(grows bool) {
	r.write(&api.Environment{ObjectMeta: named("env"), Spec: api.EnvironmentSpec{
		Poolsize: 3, PoolGrows: grows, Runtime: api.Runtime{Builtin: api.Node},
	}})
}

func inRig(t *testing.T, test func(r *rig)) {
	synctest.Test(t, func(t *testing.T) { test(newRig(t, 1)) })
}

// idle calls a function with this code, and lets its idle timeout pass.
func (r *rig) idle(text string, spec api.FunctionSpec) {
	r.setCode(text)
	r.deploy(spec)
	r.call(0, 0)
	time.Sleep(3 * time.Minute)
}

func (r *rig) setKey(value string) {
	r.write(&corev1.Secret{ObjectMeta: named("key"), Data: map[string][]byte{"value": []byte(value)}})
}

var withKey = api.FunctionSpec{Secrets: []api.Reference{{Name: "key"}}}

func TestTheLastInstanceOfASlowFunctionIsKeptUntilItIsLongUnused(t *testing.T) {
	inRig(t, func(r *rig) {
		r.idle("slow", api.FunctionSpec{RequestsPerPod: 1})
		r.burst(4)
		time.Sleep(50 * time.Minute)
		r.wantKept(api.Kept{Instances: 1, Bytes: 300 * mib}, "after 50 minutes")
		before := time.Now()
		r.call(0, 0)
		if waited := time.Since(before); waited > 0 {
			t.Errorf("the call waited for %s", waited)
		}
		time.Sleep(59 * time.Minute)
		r.wantInstances(1, "within an hour of that call")
		time.Sleep(2 * time.Minute)
		r.wantInstances(0, "after that hour")
		r.wantKept(api.Kept{}, "after that hour")
	})
}

func TestWhatIsNotKept(t *testing.T) {
	for name, c := range map[string]struct {
		code string
		spec api.FunctionSpec
	}{
		"quick to start":                {"one", api.FunctionSpec{}},
		"a stated timeout":              {"slow", api.FunctionSpec{IdleTimeout: new(5)}},
		"a stated timeout, the default": {"slow", api.FunctionSpec{IdleTimeout: new(120)}},
		"replicas from zero":            {"slow", api.FunctionSpec{InvokeStrategy: replicas(0, 3)}},
		"once only":                     {"slow", api.FunctionSpec{OnceOnly: true}},
		"beyond the budget":             {"huge", api.FunctionSpec{}},
		"of unknown size":               {"unmeasured", api.FunctionSpec{}},
	} {
		t.Run(name, func(t *testing.T) {
			inRig(t, func(r *rig) {
				r.idle(c.code, c.spec)
				r.wantInstances(0, "after the idle timeout")
			})
		})
	}
}

func TestAKeptInstanceGoesWhen(t *testing.T) {
	for name, event := range map[string]func(*rig){
		"its Secret is deleted":   func(r *rig) { r.delete(api.KindSecret, "key") },
		"its function is deleted": func(r *rig) { r.delete(api.KindFunction, "fn") },
		"a timeout is stated": func(r *rig) {
			r.deploy(api.FunctionSpec{Secrets: withKey.Secrets, IdleTimeout: new(1)})
		},
		"it dies":                    func(r *rig) { r.crash(r.instances()[0]) },
		"memory runs short":          func(r *rig) { r.locked(func() { r.memory.taken = 7700 * mib }) },
		"the nodes are full":         func(r *rig) { r.observer.Crowded("") },
		"its namespace is full":      func(r *rig) { r.observer.Crowded("default") },
		"a template is worth more":   func(r *rig) { r.addTemplate("t", 900*mib, time.Minute) },
		"its pod is being taken off": func(r *rig) { r.evict(r.instances()[0]) },
	} {
		t.Run(name, func(t *testing.T) {
			inRig(t, func(r *rig) {
				r.setKey("one")
				r.idle("slow", withKey)
				r.observer.Crowded("another")
				time.Sleep(time.Second)
				r.wantInstances(1, "before")
				event(r)
				time.Sleep(5 * time.Second)
				r.wantInstances(0, "after")
			})
		})
	}
}

func TestATemplateGoesWithItsFunctionOrItsSecret(t *testing.T) {
	for kind, name := range map[api.Kind]string{api.KindFunction: "fn", api.KindSecret: "key"} {
		inRig(t, func(r *rig) {
			r.setKey("one")
			r.idle("one", withKey)
			r.addTemplate("t", mib, time.Second)
			time.Sleep(5 * time.Second)
			r.wantKept(api.Kept{Templates: 1, Bytes: mib}, "before")
			r.delete(kind, name)
			time.Sleep(5 * time.Second)
			r.wantNoTemplate()
		})
	}
}

func (r *rig) wantNoTemplate() {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.memory.warm) > 0 {
		r.t.Errorf("these templates are left: %v", r.memory.warm)
	}
}

func TestAReleaseReplacesAKeptInstanceAtOnce(t *testing.T) {
	for _, writes := range []api.Writes{"", api.KeepWrites} {
		inRig(t, func(r *rig) {
			r.idle("slow", api.FunctionSpec{Writes: writes})
			r.wantInstances(1, "while idle")
			before := time.Now()
			r.setCode("slow too")
			if i := r.call(0, 0); i.code != "slow too" || time.Since(before) > 2*time.Second {
				t.Errorf("writes %q: %q answered after %s", writes, i.code, time.Since(before))
			}
			time.Sleep(10 * time.Minute)
			r.wantInstances(1, "idle after the release")
		})
	}
}

func TestNewSecretsReachAKeptInstanceAndDoNotKeepItForGood(t *testing.T) {
	inRig(t, func(r *rig) {
		r.setKey("one")
		r.idle("slow", withKey)
		for _, value := range []string{"two", "three"} {
			time.Sleep(25 * time.Minute)
			r.setKey(value)
			time.Sleep(time.Second)
			r.wantInstances(1, "after a new value")
			r.locked(func() {
				for _, i := range r.running {
					if i.loaded != "slow "+value+" " {
						t.Errorf("the instance has %q, not %q", i.loaded, value)
					}
				}
			})
		}
		time.Sleep(10 * time.Minute)
		r.wantInstances(0, "an hour after the last call")
	})
}

func TestANewExecutorGoesOnKeepingAnInstance(t *testing.T) {
	inRig(t, func(r *rig) {
		r.idle("slow", api.FunctionSpec{})
		r.stop()
		r.start()
		time.Sleep(10 * time.Minute)
		r.wantKept(api.Kept{Instances: 1, Bytes: 300 * mib}, "after the restart")
	})
}

// lambdaBurst makes callers wait for this many instances.
func (r *rig) lambdaBurst(count int) {
	r.burst(count)
	time.Sleep(3 * time.Minute)
}

func TestAPoolHoldsItsRecentPeak(t *testing.T) {
	inRig(t, func(r *rig) {
		r.setPoolOfThree(true)
		r.idle("lambda", api.FunctionSpec{})
		r.wantPool(3, "after one start")
		r.lambdaBurst(20)
		r.wantPool(20, "after a burst")
		r.wantKept(api.Kept{Spares: 17, Bytes: 170 * mib}, "after a burst")
		time.Sleep(30 * time.Minute)
		r.lambdaBurst(8)
		r.wantPool(20, "after a smaller burst")
		time.Sleep(30 * time.Minute)
		r.wantPool(8, "an hour after the first")
		time.Sleep(30 * time.Minute)
		r.wantPool(0, "an hour after any use")
		r.wantKept(api.Kept{}, "an hour after any use")
	})
}

func TestAStatedPoolsizeWins(t *testing.T) {
	inRig(t, func(r *rig) {
		r.setPoolOfThree(false)
		r.idle("lambda", api.FunctionSpec{})
		r.lambdaBurst(20)
		r.wantPool(3, "stated before the burst")
		r.setPoolOfThree(true)
		r.lambdaBurst(100)
		r.wantPool(32, "left to the executor")
		r.setPoolOfThree(false)
		r.wantPool(3, "stated after the burst")
	})
}

func TestTemplatesSparesAndInstancesShareTheBudget(t *testing.T) {
	inRig(t, func(r *rig) {
		r.setPoolOfThree(true)
		r.idle("slow", api.FunctionSpec{RequestsPerPod: 1})
		r.lambdaBurst(20)
		r.addTemplate("worth most", 620*mib, time.Minute)
		r.addTemplate("worth least", 50*mib, time.Millisecond)
		time.Sleep(5 * time.Second)
		r.wantKept(api.Kept{Instances: 1, Spares: 10, Templates: 1, Bytes: 1020 * mib}, "with both templates offered")
		r.wantPool(13, "with both templates offered")
		r.observer.Crowded("")
		time.Sleep(5 * time.Second)
		r.wantPool(3, "once the nodes are full")
		time.Sleep(time.Hour)
		r.wantNoTemplate()
	})
}
