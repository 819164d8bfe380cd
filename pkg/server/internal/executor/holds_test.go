package executor_test

import (
	"testing"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/store"
)

func TestAHeldFunctionIgnoresWritesUntilReleaseOrTheEndOfTheLease(t *testing.T) {
	onEachType(t, func(t *testing.T, r *rig, spec api.FunctionSpec) {
		r.deploy(spec)
		code := "one"
		for next, end := range map[string]func() error{
			"released": func() error { return r.executor.Release(t.Context(), "id", nil) },
			"expired":  func() error { time.Sleep(2 * time.Minute); return nil },
		} {
			keys := []store.Key{{Kind: api.KindPackage, Namespace: "default", Name: "pkg"}}
			if err := r.executor.Hold("id", keys, time.Minute); err != nil {
				t.Fatal(err)
			}
			r.setCode(next)
			if got := r.call(0, 0).code; got != code {
				t.Errorf("%q answered during the hold", got)
			}
			if err := end(); err != nil {
				t.Fatal(err)
			}
			time.Sleep(time.Second)
			if code = r.call(0, 0).code; code != next {
				t.Errorf("%q answered after the hold was %s", code, next)
			}
		}
	})
}
