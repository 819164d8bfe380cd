package process

import (
	"context"
	"crypto/rand"
	"strings"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/agent"
	"fission.local/fission/pkg/server/internal/driver"
)

// instance is a process that holds a function.
type instance struct {
	driver.Instance
	process     *agent.Instance
	environment string
	set         *replicaSet // nil for one from a pool
	restarts    int
}

func (d *Driver) load(ctx context.Context, load *driver.Load, executor api.ExecutorType) (*instance, error) {
	if err := d.refuseToRun(load.Function, load.Environment); err != nil {
		return nil, err
	}
	id := strings.ToLower(rand.Text()[:16])
	process, err := d.agentFor(load.Environment).Load(ctx, id, load)
	if err != nil {
		d.observer.PodsChanged()
		return nil, err
	}
	return &instance{
		Instance: driver.Instance{
			ID: id, Function: load.Key, Version: load.Version, Address: process.Address, Pod: process.Name, Executor: executor,
			Requests: process.Requests, Task: load.Task, Startup: process.Startup, Shape: process.Shape,
		},
		process: process, environment: load.Environment.Name,
	}, nil
}

// announce reports an instance, and later its death. The caller holds the mutex.
func (d *Driver) announce(started *instance) {
	d.instances[started.ID] = started
	d.observer.Started(started.Instance)
	d.observer.PodsChanged()
	go func() {
		cause := started.process.Cause()
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.ctx.Err() != nil || !d.forget(started) {
			return
		}
		d.observer.Exited(started.ID, cause)
		if started.set != nil {
			d.replicaDied(started, cause)
		}
	}()
}

// forget reports whether the instance was still known. The caller holds the mutex.
func (d *Driver) forget(i *instance) bool {
	if d.instances[i.ID] == nil {
		return false
	}
	delete(d.instances, i.ID)
	if i.set != nil {
		delete(i.set.running, i)
	}
	d.observer.PodsChanged()
	return true
}

// Stop implements driver.Driver.
func (d *Driver) Stop(id string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if stopped := d.instances[id]; stopped != nil {
		d.stop(stopped)
		if stopped.set != nil {
			d.fill(stopped.set)
		}
	}
}

// stop needs the mutex held.
func (d *Driver) stop(i *instance) {
	if i != nil && d.forget(i) {
		go i.process.Stop()
	}
}
