package store

import (
	"context"
	"log/slog"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/internal/retry"
	"fission.local/fission/pkg/server/api"
)

// Shared is a Store in which other programs keep Secrets and ConfigMaps too, perhaps by the thousand.
// A Cache of it holds only their metadata, and reads the values of those that are looked up.
type Shared interface {
	// MetadataOnly is the same store, whose lists and watches have no more than the metadata of those kinds.
	MetadataOnly() Store
}

func hasValues(kind api.Kind) bool { return kind == api.KindSecret || kind == api.KindConfigMap }

// keepUnused is how long the values of an object stay after its last lookup, if nothing refers to it.
const keepUnused = 10 * time.Minute

// values holds the whole of the Secrets and ConfigMaps that are in use.
type values struct {
	ctx   context.Context
	store Store

	mu    sync.Mutex
	byKey map[api.Key]heldValue
}

type heldValue struct {
	whole api.Object
	used  time.Time
}

// of returns an object whole, in that version or a later one, or nil if it has gone. Only the first lookup of a version
// reads the store. That waits out a failure, since any answer would be taken for the truth about the object.
func (v *values) of(metadata api.Object) (whole api.Object) {
	key := api.KeyOf(metadata)
	retry.Until(v.ctx, time.Second, func() bool {
		whole = v.held(key, metadata)
		if whole != nil {
			return true
		}
		ctx, cancel := context.WithTimeout(v.ctx, 10*time.Second)
		defer cancel()
		stored, err := v.store.Get(ctx, key.Kind, key.Namespace, key.Name)
		if apierrors.IsNotFound(err) || err != nil && v.ctx.Err() != nil {
			return true
		} else if err != nil {
			slog.Warn("will try again", "object", key.Path(), "error", err)
			return false
		}
		whole = stored
		api.Default(whole)
		v.mu.Lock()
		defer v.mu.Unlock()
		v.byKey[key] = heldValue{whole, time.Now()}
		return true
	})
	return whole
}

func (v *values) held(key api.Key, metadata api.Object) api.Object {
	v.mu.Lock()
	defer v.mu.Unlock()
	whole := v.byKey[key].whole
	if whole == nil || ordinal(whole.GetResourceVersion()) < ordinal(metadata.GetResourceVersion()) {
		return nil
	}
	v.byKey[key] = heldValue{whole, time.Now()}
	return whole
}

// fill reads what is referred to side by side. The executor would read it one after another.
func (v *values) fill(c *Cache) {
	var group errgroup.Group
	group.SetLimit(16)
	for _, key := range append(c.Keys(api.KindSecret), c.Keys(api.KindConfigMap)...) {
		if len(c.AllReferrers(key)) > 0 {
			group.Go(func() error { c.Lookup(key); return nil })
		}
	}
	_ = group.Wait()
}

func (v *values) forgetUnused(c *Cache) {
	for ticks := time.Tick(time.Minute); ; {
		select {
		case <-ticks:
		case <-v.ctx.Done():
			return
		}
		v.mu.Lock()
		maps.DeleteFunc(v.byKey, func(key api.Key, held heldValue) bool {
			return c.Metadata(key) == nil || time.Since(held.used) > keepUnused && len(c.AllReferrers(key)) == 0
		})
		v.mu.Unlock()
	}
}
