// Package executor decides which instances each function has, and keeps the table that
// the routers serve from.
//
// One goroutine owns all its state. Watches, the driver and the routers only post work to
// that goroutine, which then reconciles what they touched and publishes the differences.
package executor

import (
	"cmp"
	"context"
	"maps"
	"runtime"
	"slices"
	"time"

	"k8s.io/client-go/util/workqueue"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/observe/metrics"
	"fission.local/fission/pkg/server/internal/storage/store"
	"fission.local/fission/pkg/server/internal/table"
	"fission.local/fission/pkg/server/internal/workload"
)

// Config configures an Executor.
type Config struct {
	Store  store.Store
	Cache  *store.Cache
	Driver driver.Driver
	// PoolIdle is how long an unused pool keeps its generic instances, and how long anything unused is in the budget.
	PoolIdle time.Duration
	// KeptBytes is the budget for what is kept only to spare later starts.
	KeptBytes int64
	// KeepNamedPools never empties the pool of an environment that some function names.
	KeepNamedPools bool
	// Variables, if set, gives the functions of a namespace more environment variables.
	// Only built-in runtimes get them.
	Variables func(namespace string) []api.EnvVar
	// State, if set, gives a function with keyed state the way to it.
	State func(*api.Function) *workload.StateAccess
	// LoginSecret, if set, holds the account of the router's login.
	LoginSecret api.Reference
	Metrics     *metrics.Registry
	// Check defaults to a request over HTTP.
	Check Check
	// Token is the components' own. The keys that control tasks are derived from it.
	Token string
	// Dial defaults to a WebSocket.
	Dial Dial
}

// Executor serves while Run runs.
type Executor struct {
	config     Config
	loop       loop
	resolver   resolver
	conditions *conditions
	statuses   *statuses

	// The rest belongs to the goroutine of Run.
	functions functions
	routes    *routes
	pools     pools
	keeping   keeping
	routers   routers
	waiters   waiters
	batches   []*batch
	proposals map[string]*proposal
	holds     holds
	events    events
}

// New returns an executor that knows nothing yet.
func New(config Config) *Executor {
	if config.Check == nil {
		config.Check = checkOverHTTP
	}
	if config.Dial == nil {
		config.Dial = dialOverHTTP
	}
	conditions := newConditions(config.Store, config.Cache)
	e := &Executor{
		config:     config,
		loop:       loop{ready: make(chan struct{}), posted: make(chan struct{}, 1), stopped: make(chan struct{})},
		resolver:   resolver{config},
		conditions: conditions,
		statuses:   newStatuses(config.Store, config.Cache),
		functions:  newFunctions(),
		routes:     newRoutes(config.Cache, conditions, config.LoginSecret),
		pools:      pools{config, map[driver.Key]*pool{}},
		routers:    routers{byName: map[string]*router{}, listeners: map[chan api.Request]struct{}{}, seq: 1},
		waiters:    waiters{},
		holds:      holds{},
		proposals:  map[string]*proposal{},
	}
	registerMetrics(e)
	return e
}

// Ready is closed once the executor has adopted what exists and has a whole table.
func (e *Executor) Ready() <-chan struct{} { return e.loop.ready }

// tick is how often deadlines are checked, while there are any.
const tick = 250 * time.Millisecond

// Run works until ctx ends. It leaves the instances to the driver.
func (e *Executor) Run(ctx context.Context) error {
	defer close(e.loop.stopped)
	defer e.loop.background.Wait()
	e.loop.ctx = ctx
	if err := e.adopt(ctx); err != nil {
		return err
	}
	e.loop.background.Go(func() { e.conditions.run(ctx) })
	e.loop.background.Go(func() { e.statuses.run(ctx) })
	close(e.loop.ready)

	var ticks <-chan time.Time
	for heartbeats := time.Tick(table.Heartbeat); ; {
		if ticks == nil && len(e.functions.active) > 0 {
			ticks = time.After(tick)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-e.loop.posted:
		case <-ticks:
			ticks = nil
			e.functions.touchActive(func(*function) bool { return true })
		case now := <-heartbeats:
			e.routers.announce = true
			e.pools.emptyUnused(now)
			e.reviewKept()
			e.changed(e.holds.expire(now)...)
			e.expireProposals(now)
		}
		e.pass()
	}
}

// adopt builds the first table from the store and from what the driver finds running.
func (e *Executor) adopt(ctx context.Context) error {
	leftovers, err := e.config.Driver.Start(ctx, observer{e})
	if err != nil {
		return err
	}
	cache := e.config.Cache
	for _, kind := range api.Kinds() {
		cache.OnLaterChange(ctx, kind, func(old, latest api.Object) {
			if !onlyStatusChanged(old, latest) {
				e.loop.post(func() { e.changed(dependents(cache, api.KeyOf(cmp.Or(latest, old)), old)...) })
			}
		})
	}
	for _, key := range leftovers.Pools {
		e.pools.byEnvironment[key] = &pool{}
		e.pools.fill(key)
	}
	e.changed(cache.Keys(api.KindEnvironment)...)
	e.changed(cache.Keys(api.KindHTTPTrigger)...)
	for _, key := range cache.Keys(api.KindFunction) {
		e.changed(dependents(cache, key, nil)...)
	}
	for key, count := range leftovers.Replicas {
		f := e.functions.invalidate(key)
		f.replicas = &driver.Replicas{Count: count}
		f.need(count, time.Now())
	}
	e.loop.runPosted() // The driver has reported its instances, which tell what version a function served.
	e.resolveAll(ctx)
	e.pass()
	return nil
}

// resolveAll reads every function from the store on all processors, as that is most of a start.
func (e *Executor) resolveAll(ctx context.Context) {
	all := slices.Collect(maps.Values(e.functions.byKey))
	workqueue.ParallelizeUntil(ctx, runtime.GOMAXPROCS(0), len(all), func(i int) {
		f := all[i]
		takeLatest(f, e.resolver, e.resolver.resolve(f.key, f.exposed(), e.config.Cache.Lookup))
		f.outdated = false
	})
}

// changed has functions, routes and pools brought up to date with the store, and returns the functions.
func (e *Executor) changed(keys ...api.Key) (affected []*function) {
	for _, key := range keys {
		switch key.Kind {
		case api.KindEnvironment:
			e.pools.fill(nameOf(key))
		case api.KindPackage:
			e.wakeProposals()
		case api.KindHTTPTrigger:
			e.routes.touch(key)
		case api.KindFunction:
			affected = append(affected, e.functions.invalidate(nameOf(key)))
		}
	}
	return affected
}

// pass does the posted work, reconciles what that touched, and publishes one update.
func (e *Executor) pass() {
	e.loop.runPosted()
	now := time.Now()
	for again := true; again; again = len(e.functions.dirty) > 0 {
		dirty := e.functions.dirty
		e.functions.dirty = map[*function]struct{}{}
		for f := range dirty {
			reconcile(e, f, now)
		}
		e.decideProposals()
		e.batches = slices.DeleteFunc(e.batches, func(b *batch) bool { return b.advance(&e.functions) })
	}
	if e.routes.readLogin() {
		e.routers.login, e.routers.announce = e.routes.login, true
	}
	e.routes.publish(&e.routers.next, e.holds.has)
	e.routers.publish()
	e.waiters.advance(e.config.Cache, &e.routers)
}
