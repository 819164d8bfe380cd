// Package executor decides which instances each function has, and keeps the table that
// the routers serve from.
//
// One goroutine owns all its state. Watches, the driver and the routers only post work to
// that goroutine, which then reconciles what they touched and publishes the differences.
package executor

import (
	"cmp"
	"context"
	"sync"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/metrics"
	"fission.local/fission/pkg/server/internal/notify"
	"fission.local/fission/pkg/server/internal/store"
	"fission.local/fission/pkg/server/internal/table"
)

// Config configures an Executor.
type Config struct {
	Store  store.Store
	Cache  *store.Cache
	Driver driver.Driver
	// PoolIdle is how long an unused pool keeps its generic instances.
	PoolIdle time.Duration
	// KeepNamedPools never empties the pool of an environment that some function names.
	KeepNamedPools bool
	// Variables, if set, gives the functions of a namespace more environment variables.
	// Only built-in runtimes get them.
	Variables func(namespace string) []api.EnvVar
	Metrics   *metrics.Registry
}

// Executor serves while Run runs.
type Executor struct {
	config     Config
	conditions *conditions
	changed    notify.Signal // What Live returns may have changed.
	ready      chan struct{}
	stopped    chan struct{}

	inboxMutex sync.Mutex
	inbox      []func()
	posted     chan struct{}

	// The rest belongs to the goroutine of Run.
	ctx         context.Context
	starts      sync.WaitGroup
	functions   map[driver.Key]*function
	instances   map[string]*instance
	dirty       map[*function]struct{} // To be reconciled in this pass.
	active      map[*function]struct{} // With instances or deadlines, and so reconciled at each tick.
	routes      map[table.Key]knownRoute
	dirtyRoutes map[store.Key]struct{} // To be published in this pass.
	pools       map[driver.Key]*pool
	routers     routers
	barriers    map[*barrier]struct{}
	trials      map[string]time.Time // Until when each version is on trial.
	events      []api.Event
	listeners   map[chan api.Request]struct{}
}

// New returns an executor that knows nothing yet.
func New(config Config) *Executor {
	e := &Executor{
		config:      config,
		conditions:  newConditions(config.Store, config.Cache),
		ready:       make(chan struct{}),
		stopped:     make(chan struct{}),
		posted:      make(chan struct{}, 1),
		functions:   map[driver.Key]*function{},
		instances:   map[string]*instance{},
		dirty:       map[*function]struct{}{},
		active:      map[*function]struct{}{},
		routes:      map[table.Key]knownRoute{},
		dirtyRoutes: map[store.Key]struct{}{},
		pools:       map[driver.Key]*pool{},
		routers:     routers{byName: map[string]*router{}, seq: 1},
		barriers:    map[*barrier]struct{}{},
		trials:      map[string]time.Time{},
		listeners:   map[chan api.Request]struct{}{},
	}
	e.register(config.Metrics)
	return e
}

// Ready is closed once the executor has adopted what exists and has a whole table.
func (e *Executor) Ready() <-chan struct{} { return e.ready }

// tick is how often deadlines are looked at, while there are any.
const tick = 250 * time.Millisecond

// Run works until ctx ends. It leaves the instances to the driver.
func (e *Executor) Run(ctx context.Context) error {
	defer close(e.stopped)
	defer e.starts.Wait()
	e.ctx = ctx
	if err := e.adopt(); err != nil {
		return err
	}
	e.starts.Go(func() { e.conditions.run(ctx) })
	close(e.ready)

	var ticks <-chan time.Time
	for heartbeats := time.Tick(table.Heartbeat); ; {
		if ticks == nil && len(e.active) > 0 {
			ticks = time.After(tick)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-e.posted:
		case <-ticks:
			ticks = nil
			for f := range e.active {
				e.touch(f)
			}
		case <-heartbeats:
			e.routers.announce = true
			e.emptyUnusedPools()
		}
		e.pass()
	}
}

// adopt builds the first table from the store and from what the driver finds running.
func (e *Executor) adopt() error {
	leftovers, err := e.config.Driver.Start(e.ctx, observer{e})
	if err != nil {
		return err
	}
	cache := e.config.Cache
	for _, kind := range api.Kinds() {
		cache.OnLaterChange(e.ctx, kind, func(old, latest api.Object) {
			if !onlyStatusChanged(old, latest) {
				e.post(func() { e.objectChanged(store.KeyOf(cmp.Or(latest, old)), old) })
			}
		})
	}
	for _, key := range leftovers.Pools {
		e.pools[key] = &pool{}
		e.fillPool(key)
	}
	for _, environment := range store.All[*api.Environment](cache) {
		e.fillPool(driver.Key{Namespace: environment.Namespace, Name: environment.Name})
	}
	for _, fn := range store.All[*api.Function](cache) {
		e.objectChanged(store.KeyOf(fn), nil)
	}
	for _, key := range cache.Keys(api.KindHTTPTrigger) {
		e.dirtyRoutes[key] = struct{}{}
	}
	for key, count := range leftovers.Replicas {
		f := e.invalidate(key)
		f.replicas = &driver.Replicas{Count: count}
		f.need(count, time.Now())
	}
	e.pass()
	return nil
}

// post has Run's goroutine do some work. It never blocks.
func (e *Executor) post(work func()) {
	e.inboxMutex.Lock()
	e.inbox = append(e.inbox, work)
	e.inboxMutex.Unlock()
	select {
	case e.posted <- struct{}{}:
	default:
	}
}

// do is post that waits for the work. It returns false if the executor has stopped.
func (e *Executor) do(work func()) bool {
	done := make(chan struct{})
	e.post(func() {
		defer close(done)
		work()
	})
	select {
	case <-done:
		return true
	case <-e.stopped:
		return false
	}
}

func (e *Executor) pass() {
	e.inboxMutex.Lock()
	inbox := e.inbox
	e.inbox = nil
	e.inboxMutex.Unlock()
	for _, work := range inbox {
		work()
	}
	now := time.Now()
	for f := range e.dirty {
		e.reconcile(f, now)
	}
	if len(e.dirty) > 0 {
		e.dirty = map[*function]struct{}{} // A cleared map would stay as slow to walk as at its largest.
	}
	e.publishRoutes()
	e.routers.publish(len(e.listeners) > 0)
	e.passBarriers()
}

func (e *Executor) touch(f *function) { e.dirty[f] = struct{}{} }
