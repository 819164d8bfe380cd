package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"

	metainternal "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"fission.local/fission/internal/notify"
	"fission.local/fission/pkg/server/api"
)

// Cache mirrors every kind of a Store in memory, through informers. Its objects have been
// through api.Default but may be invalid, and they are shared: copy one before changing it.
type Cache struct {
	informers map[api.Kind]cache.SharedIndexInformer
	changed   notify.Signal
	values    *values // Nil unless the store is Shared.

	mu   sync.Mutex
	seen map[api.Kind]uint64 // The highest resourceVersion that each informer has applied.
}

const (
	referenceIndex = "references"
	patternIndex   = "pattern"
	pausedIndex    = "paused"
)

// NewCache returns once the cache is full. It follows the store until ctx ends.
func NewCache(ctx context.Context, s Store) (*Cache, error) {
	c := &Cache{informers: map[api.Kind]cache.SharedIndexInformer{}, seen: map[api.Kind]uint64{}}
	if shared, ok := s.(Shared); ok {
		c.values, s = &values{ctx: ctx, store: s, byKey: map[api.Key]heldValue{}}, shared.MetadataOnly()
	}
	var filled []cache.DoneChecker
	for _, kind := range api.Kinds() {
		informer := cache.NewSharedIndexInformer(listWatch{s, kind}.build(), kind.New(), 0, indexers(kind))
		if err := informer.SetTransform(withDefaults); err != nil {
			return nil, err
		}
		c.informers[kind] = informer
		filled = append(filled, informer.HasSyncedChecker())
		go informer.RunWithContext(ctx)
	}
	if !cache.WaitFor(ctx, "", filled...) {
		return nil, fmt.Errorf("reading the store: %w", context.Cause(ctx))
	}
	for kind := range c.informers {
		c.OnChange(ctx, kind, func(old, latest api.Object) { c.saw(kind, cmp.Or(latest, old).GetResourceVersion()) })
	}
	if c.values != nil {
		c.values.fill(c)
		go c.values.forgetUnused(c)
	}
	return c, nil
}

func withDefaults(item any) (any, error) {
	if obj, ok := item.(api.Object); ok {
		obj.SetManagedFields(nil)
		api.Default(obj)
	}
	return item, nil
}

func indexers(kind api.Kind) cache.Indexers {
	all := cache.Indexers{referenceIndex: func(item any) (keys []string, _ error) {
		for _, key := range References(item.(api.Object)) {
			keys = append(keys, key.Path())
		}
		return keys, nil
	}}
	if kind == api.KindHTTPTrigger {
		all[patternIndex] = func(item any) ([]string, error) {
			return []string{item.(*api.HTTPTrigger).Spec.Pattern()}, nil
		}
	}
	if kind.Pauses() {
		all[pausedIndex] = func(item any) ([]string, error) {
			if api.PauseOf(item.(api.Object)) == api.NotPaused {
				return nil, nil
			}
			return []string{pausedIndex}, nil
		}
	}
	return all
}

type listWatch struct {
	store Store
	kind  api.Kind
}

// IsWatchListSemanticsUnSupported makes the informer list first, as Store.Watch sends no initial events.
func (listWatch) IsWatchListSemanticsUnSupported() bool { return true }

func (l listWatch) build() cache.ListerWatcher {
	return cache.ToListWatcherWithWatchListSemantics(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
			objects, version, err := l.store.List(ctx, l.kind, "")
			list := &metainternal.List{ListMeta: metav1.ListMeta{ResourceVersion: version}}
			for _, obj := range objects {
				list.Items = append(list.Items, obj)
			}
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return l.store.Watch(ctx, l.kind, "", options.ResourceVersion)
		},
	}, l)
}

// OnChange calls handle for each object of a kind, and then for each change until ctx
// ends, one call at a time. Old is nil for a new object, and latest for a deleted one.
func (c *Cache) OnChange(ctx context.Context, kind api.Kind, handle func(old, latest api.Object)) {
	c.follow(ctx, kind, true, handle)
}

// OnLaterChange is OnChange for a caller that goes on to read for itself what exists.
func (c *Cache) OnLaterChange(ctx context.Context, kind api.Kind, handle func(old, latest api.Object)) {
	c.follow(ctx, kind, false, handle)
}

func (c *Cache) follow(ctx context.Context, kind api.Kind, withExisting bool, handle func(old, latest api.Object)) {
	informer := c.informers[kind]
	registration, err := informer.AddEventHandler(cache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(latest any, existed bool) {
			if withExisting || !existed {
				handle(nil, latest.(api.Object))
			}
		},
		UpdateFunc: func(old, latest any) { handle(old.(api.Object), latest.(api.Object)) },
		DeleteFunc: func(old any) {
			if missed, ok := old.(cache.DeletedFinalStateUnknown); ok {
				old = missed.Obj
			}
			handle(old.(api.Object), nil)
		},
	})
	if err != nil {
		return // The informer has stopped, so nothing will change any more.
	}
	context.AfterFunc(ctx, func() { _ = informer.RemoveEventHandler(registration) })
}

// Lookup returns the object with a key, or nil.
func (c *Cache) Lookup(key api.Key) api.Object {
	obj := c.Metadata(key)
	if obj != nil && c.values != nil && hasValues(key.Kind) {
		return c.values.of(obj)
	}
	return obj
}

// Metadata is Lookup for a caller that needs no values of a Secret or a ConfigMap, nor its annotations.
// OnChange and All give no more than this either.
func (c *Cache) Metadata(key api.Key) api.Object {
	item, _, _ := c.informers[key.Kind].GetIndexer().GetByKey(key.Namespace + "/" + key.Name)
	obj, _ := item.(api.Object)
	return obj
}

// Keys lists the objects of a kind, by namespace and name.
func (c *Cache) Keys(kind api.Kind) (keys []api.Key) {
	for _, obj := range sorted[api.Object](c.informers[kind].GetIndexer().List()) {
		keys = append(keys, api.Key{Kind: kind, Namespace: obj.GetNamespace(), Name: obj.GetName()})
	}
	return keys
}

// Get returns one object, or nil.
func Get[T api.Object](c *Cache, namespace, name string) T {
	var none T
	obj, _ := c.Lookup(api.Key{Kind: api.KindOf(none), Namespace: namespace, Name: name}).(T)
	return obj
}

// All returns every object of a kind, by namespace and name.
func All[T api.Object](c *Cache) []T {
	var none T
	return sorted[T](c.informers[api.KindOf(none)].GetIndexer().List())
}

// Referrers returns the objects of type T whose References include key, by namespace and name.
func Referrers[T api.Object](c *Cache, key api.Key) []T {
	var none T
	return indexed[T](c, api.KindOf(none), referenceIndex, key.Path())
}

// Referrers is the function of that name, for a kind that is only known when the program runs.
func (c *Cache) Referrers(kind api.Kind, key api.Key) []api.Object {
	return indexed[api.Object](c, kind, referenceIndex, key.Path())
}

// AllReferrers is Referrers for every kind at once.
func (c *Cache) AllReferrers(key api.Key) (referrers []api.Object) {
	for _, kind := range api.Kinds() {
		referrers = append(referrers, c.Referrers(kind, key)...)
	}
	return referrers
}

// RoutesLike returns the routes that match the same hosts and paths as route does.
func (c *Cache) RoutesLike(route *api.HTTPTrigger) []*api.HTTPTrigger {
	return indexed[*api.HTTPTrigger](c, api.KindHTTPTrigger, patternIndex, route.Spec.Pattern())
}

// Paused returns the objects of a kind that are paused, by namespace and name.
func (c *Cache) Paused(kind api.Kind) []api.Object {
	return indexed[api.Object](c, kind, pausedIndex, pausedIndex)
}

func indexed[T api.Object](c *Cache, kind api.Kind, index, value string) []T {
	items, _ := c.informers[kind].GetIndexer().ByIndex(index, value) // Only an unknown index fails.
	return sorted[T](items)
}

func sorted[T api.Object](items []any) []T {
	objects := make([]T, len(items))
	for i, item := range items {
		objects[i] = item.(T)
	}
	slices.SortFunc(objects, func(a, b T) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
	return objects
}

// Write identifies a finished write, so that others can wait until they have seen it.
type Write struct {
	api.Key
	ResourceVersion string `json:"resourceVersion"`
	// Deleted is the UID of the object, if the write deleted it.
	Deleted types.UID `json:"deleted,omitempty"`
	// Incidental marks a write that no command has asked for, and that changes nothing which is loaded.
	Incidental bool `json:"incidental,omitempty"`
}

// Wrote identifies the create or update that returned obj.
func Wrote(obj api.Object) Write {
	return Write{Key: api.KeyOf(obj), ResourceVersion: obj.GetResourceVersion()}
}

// Deleted identifies the deletion of obj.
func Deleted(obj api.Object) Write {
	return Write{Key: api.KeyOf(obj), ResourceVersion: obj.GetResourceVersion(), Deleted: obj.GetUID()}
}

// Await returns once the cache reflects a write.
func (c *Cache) Await(ctx context.Context, write Write) error {
	for {
		changed := c.changed.Next()
		if c.reflects(write) {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (c *Cache) reflects(write Write) bool {
	obj := c.Metadata(write.Key)
	if write.Deleted != "" {
		return obj == nil || obj.GetUID() != write.Deleted
	}
	if obj != nil {
		return ordinal(obj.GetResourceVersion()) >= ordinal(write.ResourceVersion)
	}
	// The object is absent either because its creation is still to come, or because it is gone again.
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.seen[write.Kind] >= ordinal(write.ResourceVersion)
}

func (c *Cache) saw(kind api.Kind, resourceVersion string) {
	c.mu.Lock()
	c.seen[kind] = max(c.seen[kind], ordinal(resourceVersion))
	c.mu.Unlock()
	c.changed.Raise()
}

// ordinal relies on what Kubernetes guarantees: within a kind, versions are rising integers.
func ordinal(resourceVersion string) uint64 {
	number, _ := strconv.ParseUint(resourceVersion, 10, 64)
	return number
}
