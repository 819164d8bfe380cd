package executor_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/pkg/server/api"
)

func (r *rig) wantRevoked(when string) {
	r.t.Helper()
	time.Sleep(5 * time.Second)
	if _, err := r.routers[0].call(0); err == nil || !strings.Contains(err.Error(), `secret "key" does not exist`) {
		r.t.Errorf("%s, a call gave %v", when, err)
	}
	r.wantInstances(0, when)
	r.want(when+", the stored secrets", fmt.Sprint(r.cache.Keys(api.KindSecret)), "[]")
	r.want(when+", readiness", r.ready().Reason, "SecretMissing")
}

// maybe takes about half of the steps.
func maybe(random *rand.Rand, steps ...func()) {
	for _, step := range steps {
		if random.IntN(2) == 0 {
			step()
		}
	}
}

// reject stores code that does not start, or that fails its check.
func (r *rig) reject(random *rand.Rand) {
	bad := [][2]string{{"broken", ""}, {"unhealthy", "/"}}[random.IntN(2)]
	r.command(api.Rollout{Check: bad[1]}, code("pkg", bad[0]))
}

// deleteAtAnyTime deletes an object, half of the time while no executor runs.
func (r *rig) deleteAtAnyTime(random *rand.Rand, kind api.Kind, name string) {
	if random.IntN(2) != 0 {
		r.delete(kind, name)
		return
	}
	r.t.Log("it is deleted while no executor runs")
	r.stop()
	r.delete(kind, name)
	time.Sleep(time.Second)
	r.start()
}

// The history before the deletion is random. It leaves copies, rejected changes, and warm or idle functions. Code that
// is stored after it cannot be tried until the Secret is back.
func TestADeletedSecretIsRevokedAndNoRejectedCodeTakesOver(t *testing.T) {
	onEachSeed(t, 25, func(r *rig, spec api.FunctionSpec, random *rand.Rand) {
		spec.Secrets = []api.Reference{{Name: "key"}}
		r.write(secret("leaked"))
		r.deploy(spec)
		r.call(0, 0)
		r.state()
		maybe(random, func() { r.reject(random) }, func() { r.write(secret("broken")) }, r.restartIdle)
		r.deleteAtAnyTime(random, api.KindSecret, "key")
		r.wantRevoked("after the deletion")
		maybe(random, r.restartIdle, func() { r.command(api.Rollout{}, code("pkg", "broken")) }, r.restartIdle)
		r.wantRevoked("later")
		r.write(secret("new"))
		r.want("with the secret back", r.call(0, 0).loaded, "one new ")
	})
}

func TestTheLastGoodCodeReturnsWithItsEnvironment(t *testing.T) {
	onEachSeed(t, 25, func(r *rig, spec api.FunctionSpec, random *rand.Rand) {
		r.deploy(spec)
		r.call(0, 0)
		r.state()
		maybe(random, func() { r.reject(random) }, func() { r.write(environment("broken")) }, r.restartIdle)
		r.deleteAtAnyTime(random, api.KindEnvironment, "env")
		maybe(random, r.restartIdle, func() { r.command(api.Rollout{}, code("pkg", "broken")) }, r.restartIdle)
		time.Sleep(5 * time.Second)
		_, err := r.routers[0].call(0)
		if err == nil || !strings.Contains(err.Error(), `environment "env" does not exist`) {
			r.t.Errorf("without the environment, a call gave %v", err)
		}
		r.want("readiness", r.ready().Reason, "EnvironmentMissing")
		r.write(environment("new"))
		r.want("with the environment back", r.call(0, 0).loaded, "one  new")
	})
}

func TestCodeThatWasStoredWithoutItsSecretServesOnceItHasPassed(t *testing.T) {
	onEachType(t, func(_ *testing.T, r *rig, spec api.FunctionSpec) {
		spec.Secrets = []api.Reference{{Name: "key"}}
		r.write(secret("leaked"))
		r.deploy(spec)
		r.call(0, 0)
		r.delete(api.KindSecret, "key")
		r.wantRevoked("after the deletion")
		r.want("new code", r.command(api.Rollout{}, code("pkg", "two")), "SecretMissing")
		r.write(secret("new"))
		r.want("with the secret back", r.call(0, 0).loaded, "two new ")
	})
}

func TestAnOptionalSecretIsRevokedFromTheLastGoodVersion(t *testing.T) {
	onEachType(t, func(_ *testing.T, r *rig, spec api.FunctionSpec) {
		spec.EnvFrom = []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{
			LocalObjectReference: corev1.LocalObjectReference{Name: "key"}, Optional: new(true),
		}}}
		r.write(secret("leaked"))
		r.deploy(spec)
		holder := r.call(0, 0)
		r.want("bad code", r.command(api.Rollout{}, code("pkg", "broken")), "StartFailed")
		r.delete(api.KindSecret, "key")
		time.Sleep(5 * time.Second)
		if now := r.call(0, 0); now.code != "one" || now.Version == holder.Version {
			r.t.Errorf("%+v serves", now)
		}
		r.want("the stored secrets", fmt.Sprint(r.cache.Keys(api.KindSecret)), "[]")
	})
}
