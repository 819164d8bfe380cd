// Package workflow runs workflows. Package machine decides what a run does next, and package durable keeps its facts
// and its timer. This one joins the two, makes the calls, and serves the runs' part of the API.
package workflow

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"fission.local/fission/internal/brokers/nats"
	"fission.local/fission/internal/limits"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/durable"
	"fission.local/fission/pkg/server/internal/controller/revision"
	"fission.local/fission/pkg/server/internal/storage/store"
	"fission.local/fission/pkg/server/internal/web"
)

const (
	// StreamName names the runs' place in NATS.
	StreamName = "runs"
	// workflowShare is the part of all the space that one workflow may take: a quarter.
	workflowShare = 4
	// headroom is the part of the space that new runs leave, so that those which have begun can end.
	headroom = 0.25
	// maxHistory bounds one run's history, and so ends a run that loops for ever.
	maxHistory = 64 << 20
	// maxWorkers bounds the runs of one workflow that are awake, and maxCalls their calls.
	maxWorkers, maxCalls = 256, 64
)

// Engine holds the runs of an installation.
type Engine struct {
	// Store must be set before a run is started or retried.
	Store store.Store

	queue        *durable.Queue[record]
	cache        *store.Cache
	historyLimit int64

	// pinning keeps a revision from being found unused between a run's choice of it and that run's being counted.
	pinning sync.RWMutex

	sessions shared[string, session]
	slots    shared[durable.Owner, semaphore.Weighted]
}

// New keeps the runs in a file. They go on while Run does.
func New(path string, bounds limits.Limits, cache *store.Cache) *Engine {
	return newEngine(durable.File(path), bounds.WithDefaults().RunBytes, cache)
}

// NewInCluster is New for runs that outlast this machine. Only one process at a time may use them.
func NewInCluster(cluster nats.Cluster, bounds limits.Limits, cache *store.Cache) *Engine {
	bytes := bounds.WithDefaults().RunBytes
	return newEngine(durable.Stream(cluster, StreamName, bytes), bytes, cache)
}

func newEngine(place durable.Place, bytes int64, cache *store.Cache) *Engine {
	const forever = 100 * 365 * 24 * time.Hour
	config := durable.Config{
		Bytes: bytes, OwnerBytes: bytes / workflowShare, Headroom: headroom, Keep: forever,
		Workers: func(durable.Group) int { return maxWorkers },
	}
	return &Engine{
		queue: durable.New[record](place, config), cache: cache, historyLimit: min(maxHistory, config.OwnerBytes/2),
	}
}

// Close is for when Run has returned, and nothing starts runs any more.
func (e *Engine) Close() {
	_ = e.queue.Close() // Whoever needed a write to be on disk has been told its outcome.
}

// explain words an error of the queue for users.
func explain(err error, run identity) error {
	full, isFull := errors.AsType[*durable.FullError](err)
	switch {
	case errors.Is(err, durable.ErrGone):
		return notFound(run.Namespace, run.Name)
	case errors.Is(err, durable.ErrNotStored):
		return web.Errorf(http.StatusServiceUnavailable, "the runs cannot be written: %v", err)
	case !isFull:
		return err
	case full.TooLarge:
		return web.Errorf(http.StatusRequestEntityTooLarge,
			"the run is larger than the %d bytes that one workflow's runs may take (see --max-runs-size)", full.Limit)
	}
	whose, which := "all workflows", "NAME"
	if !full.Shared {
		whose, which = "workflow "+run.Workflow, run.Workflow+" -n "+run.Namespace
	}
	return web.Errorf(http.StatusTooManyRequests, "the unfinished and failed runs of %s have reached their limit of "+
		"%d bytes (see --max-runs-size); cancel or retry some, or run: fission workflow runs delete --failed --workflow %s",
		whose, full.Limit, which)
}

func notFound(namespace, name string) error {
	err := web.Errorf(http.StatusNotFound, "%s %q not found in namespace %q", "workflow run", name, namespace)
	err.ErrStatus.Reason = "NotFound"
	return err
}

func conflict(format string, args ...any) error {
	return web.Errorf(http.StatusConflict, format, args...)
}

// now is a time as it is after being stored, so that a replay decides the same.
func now() time.Time { return time.Now().UTC().Truncate(time.Microsecond) }

// pin returns the revisions of a workflow's functions that serve now, with 0 for a function that has none.
func (e *Engine) pin(namespace string, spec *api.WorkflowSpec) map[string]int {
	revisions := map[string]int{}
	for _, name := range spec.Functions() {
		revisions[name] = 0
		// Only the revision that serves may hold an app's data.
		if fn := store.Get[*api.Function](e.cache, namespace, name); fn != nil && !fn.Spec.KeepsData() {
			revisions[name] = e.servingRevision(fn)
		}
	}
	return revisions
}

// servingRevision asks the store if a deploy may have ended whose status has not reached the cache.
func (e *Engine) servingRevision(fn *api.Function) int {
	cached := fn.Status.Rollout.ServingRevision
	if latest := revision.Latest(e.cache, fn); latest == nil || latest.Spec.Revision == cached || latest.Failed() {
		return cached
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	stored, err := e.Store.Get(ctx, api.KindFunction, fn.Namespace, fn.Name)
	if err != nil { // Runs go on while the store is down, as requests do.
		return cached
	}
	return api.StatusOf(stored).Rollout.ServingRevision
}

// shared has a value for each key that is in use, and forgets it when its last user is done.
type shared[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]*V
	users  map[K]int
}

func (s *shared[K, V]) use(key K, create func() *V) (_ *V, done func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.values == nil {
		s.values, s.users = map[K]*V{}, map[K]int{}
	}
	if s.users[key]++; s.users[key] == 1 {
		s.values[key] = create()
	}
	return s.values[key], func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.users[key]--; s.users[key] == 0 {
			delete(s.values, key)
			delete(s.users, key)
		}
	}
}
