package executor

import (
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/store"
)

// pool is what the driver was last asked to keep for an environment.
type pool struct {
	environment *api.Environment
	size        int
	lastUsed    time.Time
}

// fillPool has an environment's pool full and starts its idle time anew or, if the
// environment is gone or invalid, drops the pool.
func (e *Executor) fillPool(key driver.Key) {
	p, environment := e.pools[key], store.Get[*api.Environment](e.config.Cache, key.Namespace, key.Name)
	switch {
	case p != nil && environment != nil && p.environment == environment && p.size == environment.Spec.GenericInstances():
		p.lastUsed = time.Now()
	case environment != nil && api.Validate(environment) == nil:
		e.pools[key] = &pool{environment, environment.Spec.GenericInstances(), time.Now()}
		e.config.Driver.KeepPool(environment, environment.Spec.GenericInstances())
	case p != nil:
		delete(e.pools, key)
		e.config.Driver.DropPool(key)
	}
}

func (e *Executor) emptyUnusedPools() {
	for _, p := range e.pools {
		if p.size == 0 || time.Since(p.lastUsed) < e.config.PoolIdle {
			continue
		}
		if e.config.KeepNamedPools && len(store.Referrers[*api.Function](e.config.Cache, store.KeyOf(p.environment))) > 0 {
			p.lastUsed = time.Now()
			continue
		}
		p.size = 0
		e.config.Driver.KeepPool(p.environment, 0)
	}
}
