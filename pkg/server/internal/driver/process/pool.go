package process

import (
	"context"
	"reflect"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/agent"
	"fission.local/fission/pkg/server/internal/driver"
)

type pool struct {
	environment *api.Environment
	agent       *agent.Agent
}

func (p *pool) suits(environment *api.Environment) bool {
	return p != nil && reflect.DeepEqual(p.environment.Spec.Runtime, environment.Spec.Runtime)
}

func keyOf(environment *api.Environment) driver.Key {
	return driver.Key{Namespace: environment.Namespace, Name: environment.Name}
}

// KeepPool need not grow a pool for a burst, since a load that finds no spare starts its own process.
func (d *Driver) KeepPool(environment *api.Environment, size int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	key, builtin := keyOf(environment), d.Builtin(environment)
	if !d.pools[key].suits(environment) {
		d.dropPool(key)
		if builtin == "" {
			return
		}
		d.pools[key] = &pool{environment, d.host.NewAgent(environment, builtin)}
	}
	d.pools[key].agent.KeepSpares(min(size, maxPoolsize))
	d.observer.PodsChanged()
}

// DropPool implements driver.Driver.
func (d *Driver) DropPool(environment driver.Key) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.dropPool(environment)
}

func (d *Driver) dropPool(key driver.Key) {
	if pool := d.pools[key]; pool != nil {
		pool.agent.Close()
		delete(d.pools, key)
		d.observer.PodsChanged()
	}
}

// Specialize implements driver.Driver.
func (d *Driver) Specialize(ctx context.Context, load *driver.Load) error {
	started, err := d.load(ctx, load, api.PoolManager)
	if err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.announce(started)
	return nil
}

// agentFor returns the pool's agent or, for an environment that has none, one without spares.
func (d *Driver) agentFor(environment *api.Environment) *agent.Agent {
	d.mu.Lock()
	defer d.mu.Unlock()
	if pool := d.pools[keyOf(environment)]; pool.suits(environment) {
		return pool.agent
	}
	single := d.host.NewAgent(environment, d.Builtin(environment))
	single.Close()
	return single
}
