package executor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"fission.local/fission/pkg/server/internal/store"
)

var errStopped = errors.New("the executor is stopping")

// barrier waits for a write to be served.
type barrier struct {
	affected []*function
	seq      uint64 // The update that completes the write, once that is known.
	passed   chan struct{}
}

// Sync returns once every router serves a write. If ctx ends first, it names what is behind.
func (e *Executor) Sync(ctx context.Context, write store.Write) error {
	if err := e.config.Cache.Await(ctx, write); err != nil {
		return fmt.Errorf("the executor's watch has not seen it: %w", err)
	}
	b := &barrier{passed: make(chan struct{})}
	e.post(func() {
		// The watch's own notice of the write may still be on its way.
		b.affected, e.barriers[b] = e.objectChanged(write.Key, nil), struct{}{}
	})
	select {
	case <-b.passed:
		return nil
	case <-e.stopped:
		return errStopped
	case <-ctx.Done():
	}
	var behind []string
	e.do(func() {
		delete(e.barriers, b)
		for name, r := range e.routers.byName {
			if r.ack < b.seq {
				behind = append(behind, name)
			}
		}
	})
	if len(behind) == 0 {
		return errors.New("the new version is still starting")
	}
	slices.Sort(behind)
	return fmt.Errorf("router %s has not acknowledged it", strings.Join(behind, ", "))
}

func (e *Executor) passBarriers() {
	for b := range e.barriers {
		if b.seq == 0 && !slices.ContainsFunc(b.affected, func(f *function) bool { return !f.handoverEnds.IsZero() }) {
			b.seq = e.routers.seq
		}
		if b.seq != 0 && e.routers.acknowledged() >= b.seq {
			close(b.passed)
			delete(e.barriers, b)
		}
	}
}
