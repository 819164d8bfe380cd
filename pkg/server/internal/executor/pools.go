package executor

import (
	"reflect"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/storage/store"
)

// pools keeps each environment's generic instances.
type pools struct {
	Config
	byEnvironment map[driver.Key]*pool
}

// pool is what the driver was last asked to keep for an environment.
type pool struct {
	environment *api.Environment
	size        int
	lastUsed    time.Time
	peak        peak
	spare       driver.Spare // As last measured.
}

// fill has an environment's pool full and starts its idle time anew or, if the
// environment is gone or invalid, drops the pool.
func (ps pools) fill(key driver.Key) {
	p, environment := ps.byEnvironment[key], store.Get[*api.Environment](ps.Cache, key.Namespace, key.Name)
	switch {
	case p != nil && environment != nil && p.environment == environment && p.size >= environment.Spec.GenericInstances():
		p.lastUsed = time.Now()
	case environment != nil && api.Validate(environment) == nil:
		next := &pool{environment: environment, size: environment.Spec.GenericInstances(), lastUsed: time.Now()}
		if p != nil && p.grows() && reflect.DeepEqual(p.environment.Spec, environment.Spec) {
			next.size, next.peak, next.spare = p.size, p.peak, p.spare
		}
		ps.byEnvironment[key] = next
		ps.Driver.KeepPool(environment, next.size)
	case p != nil:
		delete(ps.byEnvironment, key)
		ps.Driver.DropPool(key)
	}
}

// use has a pool for an environment that a load names, which may be the copy of one that has changed.
func (ps pools) use(environment *api.Environment) {
	key := nameOf(api.KeyOf(environment))
	if !isCopy(environment) {
		ps.fill(key)
		return
	}
	if ps.byEnvironment[key] == nil {
		ps.Driver.KeepPool(environment, environment.Spec.GenericInstances())
	}
	ps.byEnvironment[key] = &pool{environment: environment, lastUsed: time.Now()}
}

// copyPoolIdle is how long the pool for the copy of an environment stays after its last load began.
const copyPoolIdle = 15 * time.Minute

func (ps pools) emptyUnused(now time.Time) {
	for key, p := range ps.byEnvironment {
		switch {
		case isCopy(p.environment) && now.Sub(p.lastUsed) > copyPoolIdle:
			ps.fill(key) // The store has no such environment, so this drops the pool.
		case p.size == 0 || now.Sub(p.lastUsed) < ps.PoolIdle:
		case ps.KeepNamedPools && len(store.Referrers[*api.Function](ps.Cache, api.KeyOf(p.environment))) > 0:
			p.lastUsed = now
		default:
			p.size = 0
			ps.Driver.KeepPool(p.environment, 0)
		}
	}
}
