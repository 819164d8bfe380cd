package executor

import (
	"time"

	"fission.local/fission/pkg/server/internal/driver"
)

// replicaSet keeps a newdeploy or container function between its scales.
type replicaSet struct{ *Executor }

func (replicaSet) keep(f *function, recently int) int {
	strategy := &f.load.Function.Spec.InvokeStrategy.ExecutionStrategy
	keep := min(max(recently, strategy.MinScale), strategy.MaxScale)
	if f.load.Autoscaled && keep > 0 {
		return strategy.MaxScale // How many there are is the autoscaler's choice.
	}
	return keep
}

func (r replicaSet) provide(f *function, keep int, _ usage, drained []*instance, _ time.Time) {
	wish := driver.Replicas{Load: f.load, Count: keep}
	if f.load.Autoscaled {
		wish.Count = min(keep, 1)
	}
	if f.replicas != nil {
		// The count falls only as instances drain, or the driver could choose a busy one to go.
		wish.Count = max(wish.Count, min(f.replicas.Count, len(f.current(serving, resting))))
	}
	for _, i := range drained {
		if i.state == resting {
			wish.Shed = append(wish.Shed, i.ID)
		}
	}
	if wish.Count == 0 {
		f.health = health{} // Nothing is trying any more, so the next request tries afresh.
	}
	if f.replicas == nil || f.replicas.Load != wish.Load || f.replicas.Count != wish.Count || len(wish.Shed) > 0 {
		f.replicas = &wish
		r.config.Driver.KeepReplicas(wish)
	}
}
