package executor_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/store"
)

func secret(value string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: named("key"), Data: map[string][]byte{"value": []byte(value)}}
}

func environment(image string) *api.Environment {
	return &api.Environment{ObjectMeta: named("env"), Spec: api.EnvironmentSpec{
		Poolsize: 2, Runtime: api.Runtime{Builtin: api.Node, Image: image},
	}}
}

// command does what the controller does with a change, and waits for its functions, by default "fn".
func (r *rig) command(rollout api.Rollout, objects ...api.Object) (reasons string) {
	r.t.Helper()
	if rollout.Functions == nil {
		rollout.Functions = []api.Reference{{Namespace: "default", Name: "fn"}}
	}
	objects = r.withCheck(rollout, objects)
	change, id := api.ChangeSet{Rollout: rollout}, fmt.Sprint(commands.Add(1))
	keys := []api.Key{{Kind: api.KindFunction, Namespace: "default", Name: "fn"}}
	for _, obj := range objects {
		api.Default(obj)
		keys = append(keys, api.KeyOf(obj))
		change.Writes = append(change.Writes, api.Write{Action: api.Update, Object: obj.DeepCopyObject().(api.Object)})
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	defer cancel()
	if rollout.Together {
		if failures, err := r.executor.Propose(ctx, id, change); err != nil {
			r.t.Fatal(err)
		} else if len(failures) > 0 {
			return reasonsOf(failures)
		}
	}
	err := r.executor.Hold(id, keys, time.Minute)
	var writes []store.Write
	for _, obj := range objects {
		writes = append(writes, r.put(obj))
	}
	if err == nil {
		_, err = r.executor.Release(ctx, id, writes, rollout)
	}
	failures, awaitErr := r.executor.Await(ctx, rollout.Functions, nil)
	if err != nil || awaitErr != nil {
		r.t.Fatal(err, awaitErr)
	}
	return reasonsOf(failures)
}

var commands atomic.Int64

// withCheck gives "fn" the rollout's check, if there is one.
func (r *rig) withCheck(rollout api.Rollout, objects []api.Object) []api.Object {
	if rollout.Check == "" {
		return objects
	}
	at := slices.IndexFunc(objects, func(obj api.Object) bool { return api.KindOf(obj) == api.KindFunction })
	if at < 0 {
		at, objects = len(objects), append(objects, r.stored())
	}
	rollout.SetCheck(&objects[at].(*api.Function).Spec)
	return objects
}

// stored is "fn" as a client would write it again.
func (r *rig) stored() *api.Function {
	return function("fn", "pkg", *store.Get[*api.Function](r.cache, "default", "fn").Spec.DeepCopy())
}

func reasonsOf(failures []api.RolloutFailure) string {
	var reasons []string
	for _, failure := range failures {
		reasons = append(reasons, failure.Reason)
	}
	return strings.Join(reasons, " ")
}

func (r *rig) want(what, got, want string) {
	r.t.Helper()
	if got != want {
		r.t.Errorf("%s: got %q, want %q", what, got, want)
	}
}

// state is the serving revision, and the reason of the UpToDate condition.
func (r *rig) state() string {
	time.Sleep(2 * time.Second)
	status := store.Get[*api.Function](r.cache, "default", "fn").Status
	current := meta.FindStatusCondition(status.Conditions, api.ConditionUpToDate)
	return fmt.Sprint(status.Rollout.ServingRevision, " ", current.Reason)
}

// restartIdle lets every instance stop, and then restarts the executor.
func (r *rig) restartIdle() {
	time.Sleep(3 * time.Minute)
	r.wantInstances(0, "when idle")
	r.stop()
	r.start()
	time.Sleep(time.Second)
}

func TestTheLastGoodVersionOutlastsEveryFailedChange(t *testing.T) {
	withSecret := func(spec api.FunctionSpec, name string) api.FunctionSpec {
		spec.Secrets = []api.Reference{{Name: name}}
		return spec
	}
	for name, test := range map[string]struct {
		change        func(api.FunctionSpec) api.Object
		check, reason string
	}{
		"syntax":      {func(api.FunctionSpec) api.Object { return code("pkg", "broken") }, "", "StartFailed"},
		"hang":        {func(api.FunctionSpec) api.Object { return code("pkg", "hang") }, "", "StartFailed"},
		"check":       {func(api.FunctionSpec) api.Object { return code("pkg", "unhealthy") }, "/health", "CheckFailed"},
		"secret":      {func(api.FunctionSpec) api.Object { return secret("broken") }, "", "StartFailed"},
		"environment": {func(api.FunctionSpec) api.Object { return environment("broken") }, "", "StartFailed"},
		"missing secret": {
			func(spec api.FunctionSpec) api.Object { return function("fn", "pkg", withSecret(spec, "other")) },
			"", "SecretMissing",
		},
	} {
		t.Run(name, func(t *testing.T) {
			onEachType(t, func(t *testing.T, r *rig, spec api.FunctionSpec) {
				r.write(secret("good"))
				r.deploy(withSecret(spec, "key"))
				good := r.call(0, 0)
				r.want("the command", r.command(api.Rollout{Check: test.check}, test.change(spec)), test.reason)
				r.want("the status", r.state(), "1 "+test.reason)
				r.want("the next call", r.call(1, 0).Version, good.Version)
				r.restartIdle()
				r.want("the status after a restart", r.state(), "1 "+test.reason)
				before := time.Now()
				if i := r.call(0, 0); i.loaded != good.loaded || time.Since(before) > time.Second {
					t.Errorf("after a restart, %q answered after %s", i.loaded, time.Since(before))
				}
				stored, _ := json.Marshal([]any{store.All[*api.FunctionRevision](r.cache), store.All[*api.Function](r.cache)})
				if strings.Contains(string(stored), "Z29vZA") || strings.Contains(string(stored), `"good"`) {
					t.Errorf("the secret's value is in %s", stored)
				}

				fixed := []api.Object{
					secret("new"), environment(""), code("pkg", "two"), function("fn", "pkg", withSecret(spec, "key")),
				}
				r.want("the fix", r.command(api.Rollout{Check: test.check}, fixed...), "")
				started := r.started
				r.want("the call after it", r.call(0, 0).loaded, "two new ")
				time.Sleep(time.Second)
				if r.started != started || len(r.cache.Keys(api.KindSecret)) != 1 {
					t.Errorf("%d more instances started; secrets: %v", r.started-started, r.cache.Keys(api.KindSecret))
				}
			})
		})
	}
}

func TestAChangeWithoutACommandIsTriedAtTheNextCall(t *testing.T) {
	onEachType(t, func(_ *testing.T, r *rig, spec api.FunctionSpec) {
		r.deploy(spec)
		r.call(0, 0)
		for _, step := range [][3]string{{"broken", "one", "1 StartFailed"}, {"hang", "one"}, {"two", "two", "4 Deployed"}} {
			time.Sleep(5 * time.Minute)
			r.put(code("pkg", step[0]))
			r.want("before the call", r.state(), "1 Pending")
			r.restartIdle()
			r.want("the call", r.call(0, 0).code, step[1])
			if step[2] != "" {
				r.want("after it", r.state(), step[2])
			}
		}
	})
}

func TestRunningInstancesOutlastASecretThatBrokeWhileNoExecutorRan(t *testing.T) {
	onEachType(t, func(t *testing.T, r *rig, spec api.FunctionSpec) {
		spec.Secrets = []api.Reference{{Name: "key"}}
		r.write(secret("good"))
		r.deploy(spec)
		warm := r.call(0, 0)
		r.want("at first", r.state(), "1 Deployed")
		r.stop()
		r.put(secret("broken"))
		r.start()
		r.want("afterwards", r.state(), "1 StartFailed")
		if r.call(0, 0) != warm {
			t.Error("the warm instance was replaced")
		}
	})
}

func TestANewSecretReachesAFunctionWhoseLatestCodeIsBroken(t *testing.T) {
	onEachType(t, func(_ *testing.T, r *rig, spec api.FunctionSpec) {
		spec.Secrets = []api.Reference{{Name: "key"}}
		r.write(secret("old"))
		r.deploy(spec)
		r.want("code and secret", r.command(api.Rollout{}, code("pkg", "broken"), secret("for new code")), "StartFailed")
		r.want("the call", r.call(0, 0).loaded, "one old ")
		r.want("a bad secret", r.write(secret("broken")), "StartFailed")
		r.want("a good secret", r.write(secret("rotated")), "")
		r.want("the call", r.call(0, 0).loaded, "one rotated ")
		r.want("the status", r.state(), "1 StartFailed")
	})
}

func TestForceSwitchesRegardless(t *testing.T) {
	onEachType(t, func(t *testing.T, r *rig, spec api.FunctionSpec) {
		r.deploy(spec)
		r.want("a check", r.command(api.Rollout{Check: "/", Force: true}, code("pkg", "unhealthy")), "CheckFailed")
		r.want("the call", r.call(0, 0).code, "unhealthy")
		r.want("no force", r.command(api.Rollout{}, code("pkg", "broken")), "StartFailed")
		r.want("force alone", r.command(api.Rollout{Force: true}), "StartFailed")
		r.restartIdle()
		r.want("readiness", r.ready().Reason, "StartFailed")
		if _, err := r.routers[0].call(0); err == nil || !strings.Contains(err.Error(), "line 1") {
			t.Errorf("got %v", err)
		}
		r.want("a fix", r.command(api.Rollout{}, code("pkg", "two")), "")
		r.want("the call", r.call(0, 0).code, "two")
	})
}

func TestAFirstVersionIsReportedAndOneThatFailsItsCheckNeverServes(t *testing.T) {
	onEachType(t, func(t *testing.T, r *rig, spec api.FunctionSpec) {
		r.want("broken", r.command(api.Rollout{}, code("pkg", "broken"), function("fn", "pkg", spec)), "StartFailed")
		r.want("readiness", r.ready().Reason, "StartFailed")
		r.want("unhealthy", r.command(api.Rollout{Check: "/"}, code("pkg", "unhealthy")), "CheckFailed")
		for range 2 {
			if _, err := r.routers[0].call(0); err == nil || !strings.Contains(err.Error(), "answered 500") {
				t.Errorf("got %v", err)
			}
			r.restartIdle()
		}
		r.want("without the flag", r.command(api.Rollout{}), "CheckFailed")
		r.want("without the check", r.command(api.Rollout{Check: api.DefaultCheck}), "")
		r.want("the check again", r.command(api.Rollout{Check: "/"}), "CheckFailed")
		r.want("the call", r.call(0, 0).code, "unhealthy")
	})
}

func TestFunctionsThatGoTogetherAllMoveOrNone(t *testing.T) {
	onEachType(t, func(_ *testing.T, r *rig, spec api.FunctionSpec) {
		both := api.Rollout{Together: true, Functions: []api.Reference{
			{Namespace: "default", Name: "fn"}, {Namespace: "default", Name: "other"},
		}}
		r.want("new", r.command(both, code("more", "one"), function("fn", "pkg", spec), function("other", "more", spec)), "")
		time.AfterFunc(time.Minute, func() { r.want("while one hangs", r.call(0, 0).code, "one") })
		r.want("one hangs", r.command(both, code("pkg", "two"), code("more", "hang")), "StartFailed")
		r.want("the call", r.call(0, 0).code, "one")
		r.want("one is broken", r.command(both, code("pkg", "two"), code("more", "broken")), "StartFailed")
		r.restartIdle()
		r.want("after a restart", r.call(0, 0).code+", "+r.state(), "one, 1 Deployed")

		r.put(&api.Package{ObjectMeta: named("more"), Status: api.PackageStatus{BuildStatus: api.BuildRunning}})
		time.AfterFunc(time.Minute, func() {
			r.want("during a build", r.call(0, 0).code, "one")
			r.put(code("more", "built"))
		})
		r.want("one is built", r.command(both, code("pkg", "two")), "")
		r.want("the call", r.call(0, 0).code, "two")
	})
}

func TestALargeCommandLeavesFewInstancesRunning(t *testing.T) {
	onEachType(t, func(t *testing.T, r *rig, spec api.FunctionSpec) {
		var all api.Rollout
		spec.IdleTimeout = new(5)
		var functions []api.Object
		for n := range 100 {
			functions = append(functions, function(fmt.Sprint("fn", n), "pkg", spec))
			all.Functions = append(all.Functions, api.Reference{Namespace: "default", Name: fmt.Sprint("fn", n)})
		}
		for _, objects := range [][]api.Object{functions, {code("pkg", "two")}} {
			r.started, r.mostRunning = 0, 0
			all.Together = len(objects) == 1
			r.want("the command", r.command(all, objects...), "")
			if r.started != 100 || r.mostRunning > 50 {
				t.Errorf("%d instances started, and %d ran at once", r.started, r.mostRunning)
			}
			time.Sleep(10 * time.Second)
		}
	})
}

func TestAFailureThatNoCommandReportedIsTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, 1)
		r.setCode("one")
		r.deploy(api.FunctionSpec{RetainPods: 1})
		r.call(0, 0)
		r.put(code("pkg", "flaky"))
		r.want("at first", r.state(), "1 StartFailed")
		time.Sleep(6 * time.Minute)
		r.want("later", r.state(), "2 Deployed")
	})
}

func TestNoHistoryOfBadReleasesFailsACall(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { badReleases(t, rand.New(rand.NewPCG(seed, 1))) })
		})
	}
}

func badReleases(t *testing.T, random *rand.Rand) {
	r := newRig(t, 2)
	randomFunction := func() api.Object {
		spec := api.FunctionSpec{Concurrency: 3, IdleTimeout: new(random.IntN(20)), Secrets: []api.Reference{{Name: "key"}}}
		spec.Check = "/"
		if random.IntN(2) == 0 {
			spec.InvokeStrategy = replicas(random.IntN(2), 3)
		}
		return function("fn", "pkg", spec)
	}
	r.command(api.Rollout{}, code("pkg", "first"), secret("first"), randomFunction())
	var calls sync.WaitGroup
	for n := range 50 {
		value := []string{fmt.Sprint(n), "broken"}[random.IntN(2)]
		change := []api.Object{code("pkg", value), secret(value), environment(value), randomFunction()}[random.IntN(4)]
		switch random.IntN(8) {
		case 0:
			r.put(change)
		case 1:
			r.write(change)
		case 2:
			r.command(api.Rollout{Together: random.IntN(2) == 0}, change)
		case 3:
			r.command(api.Rollout{Together: random.IntN(2) == 0}, code("pkg", "unhealthy"))
		case 4:
			time.Sleep(2 * time.Second)
			r.stop()
			r.start()
		case 5:
			time.Sleep(time.Duration(random.IntN(30)) * time.Second)
		default:
			router, duration := random.IntN(2), time.Duration(random.IntN(3000))*time.Millisecond
			calls.Go(func() {
				if r.call(router, duration).code == "unhealthy" {
					t.Error("a version that failed its check has served")
				}
			})
			time.Sleep(time.Duration(random.IntN(200)) * time.Millisecond)
		}
	}
	calls.Wait()
	r.want("at last", r.command(api.Rollout{}, code("pkg", "last"), secret("last"), environment("last")), "")
	r.want("the call", r.call(0, 0).loaded, "last last last")
}
