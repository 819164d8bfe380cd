package revision

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"k8s.io/utils/keymutex"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/store"
)

// orphanAge is how long revisions stay that have never had a function, as a client may write them first.
const orphanAge = time.Hour

// Recorder writes revisions: at once for changes through the controller, and from
// watches for builds and for changes by kubectl.
type Recorder struct {
	// InUse, if set, reports whether stored work is for a revision, which then stays.
	InUse func(revision *api.FunctionRevision) bool

	store store.Store
	cache *store.Cache
	queue store.Queue
	locks keymutex.KeyMutex // A function's revisions are written under its key.
	pause sync.RWMutex
	// saving has the keys of the functions whose latest save has yet to serve.
	saving sync.Map
	// authors has the *api.Author of a function's next revision, by the function's key.
	authors sync.Map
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
			function := api.Key{Kind: api.KindFunction, Namespace: revision.Namespace, Name: revision.Spec.FunctionName}
			if ownerOf(revision) == "" || r.cache.Lookup(function) == nil {
				r.queue.AddAfter(function, orphanAge+time.Minute)
			}
		}
	})
	r.queue.Run(ctx, 2, func(ctx context.Context, function api.Key) error {
		defer r.lock(function)()
		if fn, ok := r.cache.Lookup(function).(*api.Function); ok {
			return errors.Join(r.record(ctx, fn), r.setOwner(ctx, Of(r.cache, function), string(fn.UID)))
		}
		r.saving.Delete(function)
		return r.remove(ctx, slices.DeleteFunc(Of(r.cache, function), func(revision *api.FunctionRevision) bool {
			return ownerOf(revision) == "" && time.Since(revision.CreationTimestamp.Time) < orphanAge
		}))
	})
}

// Record brings a function's revisions up to date with the cache. If the function is gone, so are they.
func (r *Recorder) Record(ctx context.Context, function api.Key) error {
	defer r.lock(function)()
	if fn, ok := r.cache.Lookup(function).(*api.Function); ok {
		return r.record(ctx, fn)
	}
	return r.remove(ctx, Of(r.cache, function))
}

// Pause keeps the recorder from looking at any function until resume is called.
func (r *Recorder) Pause() (resume func()) {
	r.pause.Lock()
	return r.pause.Unlock
}

func (r *Recorder) lock(function api.Key) (unlock func()) {
	r.pause.RLock()
	r.locks.LockKey(function.Path())
	return func() {
		_ = r.locks.UnlockKey(function.Path())
		r.pause.RUnlock()
	}
}
