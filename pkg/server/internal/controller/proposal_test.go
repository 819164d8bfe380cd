package controller_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/controller"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/storage/store"
)

// instantBuilder is for packages that ask for no build.
type instantBuilder struct{}

func (instantBuilder) BuildUnstored(context.Context, driver.Build, func(api.BuildStatus, string)) error {
	return nil
}

var helloName = api.Reference{Namespace: "default", Name: "hello"}

// newServingRig has the first state, and says that it serves.
func newServingRig(t *testing.T) (*rig, *publisher) {
	executor := &publisher{}
	var cache *store.Cache
	r := newRig(t, func(config *controller.Config) {
		config.Publisher, config.Builder, cache = executor, instantBuilder{}, config.Cache
	})
	r.writeFirst()
	err := store.ChangeStatus(t.Context(), r.store, r.hello(), func(fn *api.Function) bool {
		fn.Status.Rollout.ServingRevision = 1
		return true
	})
	if err != nil || cache.Await(t.Context(), store.Wrote(r.hello())) != nil {
		t.Fatal(err)
	}
	executor.calls()
	return r, executor
}

func (r *rig) hello() *api.Function {
	fn, err := api.Of[*api.Function](r.Client).Get(r.Context(), "default", "hello")
	if err != nil {
		r.Fatal(err)
	}
	return fn
}

func (r *rig) proposeSecond(more ...api.Write) error {
	_, err := r.ApplyRollout(r.Context(), slices.Concat(more, writes(api.Update, version("two")...),
		writes(api.Create, route(named("new"), "/hello", hello)), writes(api.Delete, route(named("old"), "/hello", hello))),
		api.Rollout{Functions: []api.Reference{helloName}, Together: true, Check: "/health"})
	return err
}

func TestAProposalIsStoredOnlyOnceItHasPassed(t *testing.T) {
	r, executor := newServingRig(t)
	executor.verdict = func() []api.RolloutFailure {
		return []api.RolloutFailure{
			{Function: helloName, Reason: api.ReasonCheckFailed},
			{Function: api.Reference{Namespace: "default", Name: "new"}, Reason: api.ReasonStartFailed},
		}
	}
	r.want(r.proposeSecond(), "the change is not stored")
	r.want(r.state()+" "+r.hello().Spec.Check, firstState+" /health")

	added := writes(api.Create, packageOf(named("q"), "new"), function("new", "q"), function("sound", "q"))
	r.want(r.proposeSecond(added...), "the change is not stored")
	r.want(r.state(), "p=one q=new hello:one new: [old] [hello.v1 new.v1]")

	executor.verdict = nil
	r.want(fmt.Sprint(r.proposeSecond(), " ", r.state()), "<nil> p=two q=new hello:two new: [new]")
}

func TestAChangeThatIsOvertakenSaysSo(t *testing.T) {
	r, executor := newServingRig(t)
	executor.verdict = func() []api.RolloutFailure {
		_, err := r.apply(writes(api.Update, version("three")...))
		r.want(fmt.Sprint(err), "<nil>")
		return nil
	}
	r.want(r.proposeSecond(), "Superseded")
	r.want(r.state(), "p=three hello:three [old]")

	update := func(name string) api.Rollout {
		rollout := api.Rollout{Functions: []api.Reference{helloName}}
		result, err := r.Submit(t.Context(), api.ChangeSet{Writes: writes(api.Update, version(name)...), Rollout: rollout})
		r.want(fmt.Sprint(err), "<nil>")
		rollout.Digests = result.Digests
		return rollout
	}
	earlier, later := update("four"), update("five")
	r.want(fmt.Sprint(r.AwaitChange(t.Context(), earlier, nil)), "Superseded")
	r.want(fmt.Sprint(r.AwaitChange(t.Context(), later, nil)), "[] <nil>")
}

func TestUndoingAChangeSparesOtherHoldsAndOthersObjects(t *testing.T) {
	for _, crashes := range []bool{false, true} {
		failing, executor := &failingStore{crashes: crashes}, &publisher{}
		var config controller.Config
		r := newRig(t, func(c *controller.Config) {
			failing.Store, c.Store, c.Publisher = c.Store, failing, executor
			config = *c
		})
		failing.left.Store(100)
		r.writeFirst()
		failing.left.Store(1)
		r.want(r.writeSecond(), "the store has failed")
		failing.left.Store(100)
		if executor.released.Load() == "all" {
			t.Error("the holds of other changes were ended")
		}
		byKubectl := route(named("new"), "/other", hello)
		api.Default(byKubectl)
		created, err := r.store.Create(t.Context(), byKubectl)
		if err != nil || config.Cache.Await(t.Context(), store.Wrote(created)) != nil {
			t.Fatal(err)
		}
		controller.New(config).Recover(t.Context())
		r.want(r.state(), "p=one hello:one [new old]")
	}
}
