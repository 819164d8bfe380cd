package revision

import (
	"context"
	"slices"
	"time"

	"k8s.io/utils/keymutex"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/store"
)

// shelter is how long revisions stay without their function, as a restore writes them first.
const shelter = time.Hour

// Recorder writes revisions: at once for changes through the controller, and from
// watches for builds and for changes by kubectl.
type Recorder struct {
	store store.Store
	cache *store.Cache
	queue store.Queue
	locks keymutex.KeyMutex // A function's revisions are written under its key.
}

// NewRecorder returns a recorder. Its watches need Run.
func NewRecorder(s store.Store, cache *store.Cache) *Recorder {
	return &Recorder{store: s, cache: cache, queue: store.NewQueue(), locks: keymutex.NewHashed(64)}
}

// Run follows functions and their packages until ctx ends.
func (r *Recorder) Run(ctx context.Context) {
	r.queue.Follow(ctx, r.cache, api.KindFunction, api.KindPackage)
	r.cache.OnChange(ctx, api.KindFunctionRevision, func(_, latest api.Object) {
		if revision, ok := latest.(*api.FunctionRevision); ok {
			r.queue.AddAfter(store.Key{Kind: api.KindFunction, Namespace: revision.Namespace, Name: revision.Spec.FunctionName}, shelter+time.Minute)
		}
	})
	r.queue.Run(ctx, 2, func(ctx context.Context, function store.Key) error {
		defer r.lock(function)()
		if fn, ok := r.cache.Lookup(function).(*api.Function); ok {
			return r.record(ctx, fn)
		}
		return r.remove(ctx, slices.DeleteFunc(of(r.cache, function), func(revision *api.FunctionRevision) bool {
			return time.Since(revision.CreationTimestamp.Time) < shelter
		}))
	})
}

// Record brings a function's revisions up to date with the cache. If the function is gone, so are they.
func (r *Recorder) Record(ctx context.Context, function store.Key) error {
	defer r.lock(function)()
	if fn, ok := r.cache.Lookup(function).(*api.Function); ok {
		return r.record(ctx, fn)
	}
	return r.remove(ctx, of(r.cache, function))
}

func (r *Recorder) lock(function store.Key) (unlock func()) {
	r.locks.LockKey(function.String())
	return func() { _ = r.locks.UnlockKey(function.String()) }
}
