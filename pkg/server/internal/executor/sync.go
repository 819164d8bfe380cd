package executor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"fission.local/fission/pkg/server/internal/store"
)

// Sync returns once every router serves a write. If ctx ends first, it names what is behind.
func (e *Executor) Sync(ctx context.Context, write store.Write) error {
	return e.Release(ctx, "", []store.Write{write})
}

// Hold keeps the functions and routes that depend on some objects as they are, until Release
// or the end of the lease. The objects can then be written one by one, and take effect as one.
func (e *Executor) Hold(id string, keys []store.Key, lease time.Duration) error {
	h := hold{keys: map[store.Key]struct{}{}, until: time.Now().Add(lease)}
	for _, key := range keys {
		for _, dependent := range dependents(e.config.Cache, key, nil) {
			h.keys[dependent] = struct{}{}
		}
	}
	return e.loop.do(func() { e.holds[id] = h })
}

// Release ends a hold, if there is one with this id, and is Sync for the writes made during it.
func (e *Executor) Release(ctx context.Context, id string, writes []store.Write) error {
	var keys []store.Key
	for _, write := range writes {
		if err := e.config.Cache.Await(ctx, write); err != nil {
			return fmt.Errorf("the executor's watch has not seen it: %w", err)
		}
	}
	for _, write := range writes { // The watch's own notices may still be on their way.
		keys = append(keys, dependents(e.config.Cache, write.Key, nil)...)
	}
	b := &barrier{passed: make(chan struct{})}
	e.loop.post(func() {
		e.changed(e.holds.end(id)...)
		b.affected, e.barriers[b] = e.changed(keys...), struct{}{}
	})
	select {
	case <-b.passed:
		return nil
	case <-e.loop.stopped:
		return errStopped
	case <-ctx.Done():
	}
	var behind []string
	_ = e.loop.do(func() {
		delete(e.barriers, b)
		behind = e.routers.behind(b.seq)
	})
	if len(behind) == 0 {
		return errors.New("the new version is still starting")
	}
	return fmt.Errorf("router %s has not acknowledged it", strings.Join(behind, ", "))
}

// barrier waits for a write to be served.
type barrier struct {
	affected []*function
	seq      uint64 // The update that completes the write, once that is known.
	passed   chan struct{}
}

type barriers map[*barrier]struct{}

func (all barriers) pass(routers *routers) {
	for b := range all {
		if b.seq == 0 && !slices.ContainsFunc(b.affected, func(f *function) bool { return !f.handoverEnds.IsZero() }) {
			b.seq = routers.seq
		}
		if b.seq != 0 && routers.acknowledged() >= b.seq {
			close(b.passed)
			delete(all, b)
		}
	}
}
