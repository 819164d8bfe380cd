package executor_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"fission.local/fission/pkg/server/api"
)

// changeData gives the function a new Secret and a new environment in random ways, and returns what "one" then has.
func (r *rig) changeData(random *rand.Rand, round int) (loaded string) {
	value := fmt.Sprint("value", round)
	restore := func() { r.restore(func(*api.FunctionRevision) {}) }
	for _, obj := range []api.Object{secret(value), environment(value)} {
		if random.IntN(2) == 0 {
			r.deleteAtAnyTime(random, api.KindOf(obj), obj.GetName())
			r.state()
		}
		maybe(random, r.restartIdle, restore)
		r.write(obj)
		r.call(0, 0)
		r.state()
	}
	return "one " + value + " " + value
}

func TestNewDataReachesTheLastGoodCodeAndNotThatWhichCrashed(t *testing.T) {
	onEachSeed(t, 12, func(r *rig, spec api.FunctionSpec, random *rand.Rand) {
		r.deployFrail(spec)
		time.Sleep(30 * time.Second)
		for round := range 2 {
			want := r.changeData(random, round)
			r.want("the call", r.call(0, 0).loaded, want)
			r.want("the status", r.state(), "1 CrashLoop")
		}
		r.want("a deploy with other values", r.command(together, secret("mended")), "")
		r.want("the call after it", r.call(0, 0).code, "frail")
	})
}

func TestNewDataDoesNotRunTheReleaseCommandOfRejectedCode(t *testing.T) {
	onEachSeed(t, 12, func(r *rig, spec api.FunctionSpec, random *rand.Rand) {
		spec.Kind, spec.IdleTimeout, spec.Secrets = api.App, new(10), []api.Reference{{Name: "key"}}
		spec.Release = "1s"
		r.want("the first", r.command(api.Rollout{}, secret("old"), function("fn", "pkg", spec)), "")
		r.want("the update", r.command(api.Rollout{}, code("pkg", "unhealthy")), "CheckFailed")
		r.want("the commands so far", r.history(), "release one, release unhealthy")
		want := r.changeData(random, 0)
		r.want("the call", r.call(0, 0).loaded, want)
		r.want("the status", r.state(), "1 CheckFailed")
		r.want("further commands", r.history(), "")
	})
}

// deployFrail puts code live that crashes every five seconds, over code that works.
func (r *rig) deployFrail(spec api.FunctionSpec, with ...api.Object) {
	spec.Kind, spec.IdleTimeout, spec.Secrets = api.App, new(10), []api.Reference{{Name: "key"}}
	r.want("the first", r.command(api.Rollout{}, secret("old"), function("fn", "pkg", spec)), "")
	r.want("the update", r.command(together, append(with, code("pkg", "frail"))...), "")
}

func TestTakingAReleaseBackUndoesOnlyTheDataThatCameWithIt(t *testing.T) {
	for _, later := range []bool{false, true} {
		onEachType(t, func(_ *testing.T, r *rig, spec api.FunctionSpec) {
			want := "one old "
			r.deployFrail(spec, secret("its own"))
			if later {
				time.Sleep(7 * time.Second)
				r.write(secret("rotated"))
				want = "one rotated "
			}
			time.Sleep(40 * time.Second)
			r.want("the call", r.call(0, 0).loaded, want)
			r.want("the status", r.state(), "1 CrashLoop")
		})
	}
}

func TestAChangeOfScalesDoesNotLiftABar(t *testing.T) {
	for _, restart := range []bool{false, true} {
		onEachType(t, func(_ *testing.T, r *rig, spec api.FunctionSpec) {
			r.deployFrail(spec)
			time.Sleep(30 * time.Second)
			r.delete(api.KindSecret, "key")
			scaled := r.stored()
			scaled.Spec.IdleTimeout = new(11)
			r.want("the change", r.command(api.Rollout{}, scaled), "SecretMissing")
			if restart {
				r.restartIdle()
			}
			r.write(secret("new"))
			r.want("the call", r.call(0, 0).loaded, "one new ")
		})
	}
}
