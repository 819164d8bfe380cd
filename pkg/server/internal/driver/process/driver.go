// Package process is the driver of an embedded cluster: its instances are child processes.
package process

import (
	"context"
	"sync"
	"time"

	"fission.local/fission/internal/confine"
	"fission.local/fission/internal/limits"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/agent"
	"fission.local/fission/pkg/server/internal/driver"
)

// Config configures a Driver.
type Config struct {
	// Dir is the driver's alone. Nothing in it need last.
	Dir string
	// DataDir holds what must last: the folders of functions that keep their writes.
	DataDir     string
	OpenArchive driver.OpenArchive
	Logs        driver.Logs
	Limits      limits.Limits
	// Confinement is nil on a system that has none.
	Confinement *confine.Policy
	// Protected is as in agent.Config.
	Protected func(*api.Function) bool
}

// Driver implements driver.Driver.
type Driver struct {
	Policy
	config  Config
	created time.Time
	running sync.WaitGroup

	// Start sets these.
	ctx      context.Context
	observer driver.Observer
	host     *agent.Host

	mu        sync.Mutex
	pools     map[driver.Key]*pool
	replicas  map[driver.Key]*replicaSet
	instances map[string]*instance
	builds    []*build
}

// New returns a driver that runs nothing until it is started.
func New(config Config) *Driver {
	return &Driver{
		config: config, created: time.Now(),
		pools: map[driver.Key]*pool{}, replicas: map[driver.Key]*replicaSet{}, instances: map[string]*instance{},
	}
}

// Start adopts nothing: instances end with their server, and any that did not are ended now.
func (d *Driver) Start(ctx context.Context, observer driver.Observer) (driver.Leftovers, error) {
	host, err := agent.NewHost(agent.Config{
		Dir: d.config.Dir, OpenArchive: d.config.OpenArchive, Logs: d.config.Logs,
		DataDir: d.config.DataDir, Limits: d.config.Limits, Changed: observer.PodsChanged,
		Confinement: d.config.Confinement, Protected: d.config.Protected,
	})
	if err != nil {
		return driver.Leftovers{}, err
	}
	d.mu.Lock()
	d.ctx, d.observer, d.host = ctx, observer, host
	d.mu.Unlock()
	d.running.Go(func() {
		<-ctx.Done()
		host.Close()
	})
	return driver.Leftovers{}, nil
}

// Wait returns once Start's context has ended, and every process with it.
func (d *Driver) Wait() { d.running.Wait() }
