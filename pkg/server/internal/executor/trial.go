package executor

import (
	"context"
	"errors"
	"maps"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/store"
)

// trialTime is how long an instance that has passed its trial waits for its code to be published.
const trialTime = 5 * time.Second

// Try loads code without publishing it, as api.Client.TryLoad describes.
func (e *Executor) Try(ctx context.Context, trial api.Trial) error {
	fn := trial.Function.DeepCopy()
	if stored := store.Get[*api.Function](e.config.Cache, fn.Namespace, fn.Name); stored != nil {
		fn.UID = stored.UID
	}
	// A pool is the quick way to an instance, whichever executor type the function has.
	fn.Spec.InvokeStrategy.ExecutionStrategy.ExecutorType = api.PoolManager
	from := source{spec: &fn.Spec, code: &api.PackageSpec{Deployment: trial.Code, Directory: trial.Directory}}
	r := e.resolver.build(nameOf(store.KeyOf(fn)), fn, from, e.config.Cache.Lookup)
	if r.load == nil {
		return errors.New(r.note.message)
	}
	proven := false
	if err := e.loop.do(func() {
		now := time.Now()
		maps.DeleteFunc(e.trials, func(_ string, until time.Time) bool { return now.After(until) })
		e.trials[r.load.Version] = now.Add(fn.Spec.StartTimeout())
		e.pools.fill(driver.Key(fn.Spec.Environment))
		f := e.functions.byKey[r.load.Key]
		proven = f != nil && f.load != nil && f.load.Version == r.load.Version && len(f.current(serving)) > 0
	}); err != nil {
		return err
	}
	defer e.loop.post(func() { e.trials[r.load.Version] = time.Now().Add(trialTime) })
	if proven {
		return nil
	}
	return specialize(ctx, e.config.Driver, r.load)
}
