package executor_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/store"
)

// useFor calls the function now and then, so that code which crashes gets to show it.
// It returns what answered, in order.
func (r *rig) useFor(duration time.Duration) string {
	var answers []string
	for end := time.Now().Add(duration); time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
		if i, err := r.routers[0].call(0); err == nil {
			answers = append(answers, strings.TrimSpace(i.loaded))
		}
	}
	return strings.Join(slices.Compact(answers), ", ")
}

func TestNoChangeOfDataEndsAProbation(t *testing.T) {
	onEachSeed(t, 25, func(r *rig, spec api.FunctionSpec, random *rand.Rand) {
		r.deployFrail(spec)
		values := map[api.Kind]string{api.KindSecret: "old"}
		for round := range 1 + random.IntN(2) {
			value := fmt.Sprint("value", round)
			obj := []api.Object{secret(value), environment(value)}[random.IntN(2)]
			values[api.KindOf(obj)] = value
			maybe(random, func() { time.Sleep(5 * time.Second) }, func() {
				r.delete(api.KindOf(obj), obj.GetName())
				time.Sleep(time.Duration(1+random.IntN(200)) * time.Second)
			})
			r.write(obj)
		}
		r.useFor(time.Minute)
		r.want("the call", r.call(0, 0).loaded, "one "+values[api.KindSecret]+" "+values[api.KindEnvironment])
		r.want("the status", r.state(), "1 CrashLoop")
	})
}

func TestASecretThatIsReplacedDuringProbationLeavesGoodCodeServing(t *testing.T) {
	onEachType(t, func(_ *testing.T, r *rig, spec api.FunctionSpec) {
		spec.Secrets = []api.Reference{{Name: "key"}}
		r.want("the first", r.command(api.Rollout{}, secret("leaked"), function("fn", "pkg", spec)), "")
		r.want("the update", r.command(api.Rollout{}, code("pkg", "two")), "")
		r.delete(api.KindSecret, "key")
		r.wantRevoked("after the deletion")
		r.want("the new secret", r.write(secret("new")), "")
		r.useFor(70 * time.Second)
		r.want("the call", r.call(0, 0).loaded, "two new ")
		r.want("the status", r.state(), "2 Deployed")
	})
}

func TestAReplacedPasswordDoesNotReturnWithTheLastGoodCode(t *testing.T) {
	onEachType(t, func(_ *testing.T, r *rig, spec api.FunctionSpec) {
		r.deployFrail(spec)
		r.want("the rotation", r.write(secret("new")), "")
		r.want("the answers", r.useFor(time.Minute), "frail new, one new")
	})
}

func TestEveryReleaseThatIsTakenBackIsMarked(t *testing.T) {
	onEachType(t, func(_ *testing.T, r *rig, spec api.FunctionSpec) {
		r.deployFrail(spec)
		r.want("the next", r.command(together, code("pkg", "frail too")), "")
		r.want("the answers", r.useFor(time.Minute), "frail too old, frail old, one old")
		for number, want := range []string{"", "CrashLoop", "CrashLoop"} {
			name := api.Target{Function: "fn", Revision: number + 1}.RevisionName()
			r.want(name, store.Get[*api.FunctionRevision](r.cache, "default", name).Annotations[api.FailedAnnotation], want)
		}
	})
}

func TestAFallbackCountsAgainOnceItsSecretIsBack(t *testing.T) {
	onEachType(t, func(_ *testing.T, r *rig, spec api.FunctionSpec) {
		spec.Kind, spec.Secrets = api.App, []api.Reference{{Name: "key"}}
		r.want("the first", r.command(api.Rollout{}, secret("old"), function("fn", "pkg", spec)), "")
		spec.Secrets = nil
		r.want("the update", r.command(together, code("pkg", "frail"), function("fn", "pkg", spec)), "")
		r.delete(api.KindSecret, "key")
		time.Sleep(time.Second)
		r.write(secret("new"))
		r.want("the answers", r.useFor(time.Minute), "frail, one new")
	})
}

func TestASecretThatCrashesProvenCodeStaysRejected(t *testing.T) {
	onEachType(t, func(_ *testing.T, r *rig, spec api.FunctionSpec) {
		spec.Kind, spec.IdleTimeout, spec.Secrets = api.App, new(10), []api.Reference{{Name: "key"}}
		r.want("the first", r.command(api.Rollout{}, secret("old"), function("fn", "pkg", spec)), "")
		r.write(secret("good"))
		r.write(secret("frail"))
		r.want("the answers", r.useFor(time.Minute), "one frail, one good")
		r.restore(func(*api.FunctionRevision) {})
		r.want("after a restore", r.useFor(10*time.Second), "one good")
		r.want("the status", r.state(), "1 CrashLoop")
		r.want("a better value", r.write(secret("mended")), "")
		r.want("with it", r.useFor(time.Second), "one mended")
	})
}
