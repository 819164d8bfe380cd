package executor_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"fission.local/fission/pkg/server/api"
)

// useFor calls the function now and then, so that code which crashes gets to show it.
func (r *rig) useFor(duration time.Duration) {
	for end := time.Now().Add(duration); time.Now().Before(end); time.Sleep(2 * time.Second) {
		_, _ = r.routers[0].call(0)
	}
}

func TestNoChangeOfDataEndsAProbation(t *testing.T) {
	for seed := range uint64(25) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			onEachType(t, func(_ *testing.T, r *rig, spec api.FunctionSpec) {
				random := rand.New(rand.NewPCG(seed, 0))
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
				r.useFor(3 * time.Minute)
				r.want("the call", r.call(0, 0).loaded, "one "+values[api.KindSecret]+" "+values[api.KindEnvironment])
				r.want("the status", r.state(), "1 CrashLoop")
			})
		})
	}
}

func TestASecretThatIsReplacedDuringProbationLeavesGoodCodeServing(t *testing.T) {
	onEachType(t, func(_ *testing.T, r *rig, spec api.FunctionSpec) {
		spec.Secrets = []api.Reference{{Name: "key"}}
		r.want("the first", r.command(api.Rollout{}, secret("leaked"), function("fn", "pkg", spec)), "")
		r.want("the update", r.command(api.Rollout{}, code("pkg", "two")), "")
		r.delete(api.KindSecret, "key")
		r.wantRevoked("after the deletion")
		r.want("the new secret", r.write(secret("new")), "")
		r.useFor(2 * time.Minute)
		r.want("the call", r.call(0, 0).loaded, "two new ")
		r.want("the status", r.state(), "2 Deployed")
	})
}
