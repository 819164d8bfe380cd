package controller

import (
	"context"
	"fmt"
	"log/slog"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/store"
)

// lock lets one change at a time be checked and stored. It first undoes one that was interrupted.
func (c *Controller) lock(ctx context.Context) (unlock func(), err error) {
	if err := c.changing.Acquire(ctx, 1); err != nil {
		return nil, fmt.Errorf("waiting for another change to be stored: %w", err)
	}
	unlock = func() { c.changing.Release(1) }
	if c.recovered {
		return unlock, nil
	}
	var undo []api.Write
	if err = c.Journal.Read(&undo); err == nil {
		err = c.rollBack(ctx, undo)
	}
	if err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

// Recover undoes the change that the last controller was storing when it was killed, if there is one.
// Should that fail, the next change tries again.
func (c *Controller) Recover(ctx context.Context) {
	if unlock, err := c.lock(ctx); err == nil {
		unlock()
	} else if ctx.Err() == nil {
		slog.Warn("recovering", "error", err)
	}
}

// rollBack can be repeated, and does not mind that some of the writes never happened.
func (c *Controller) rollBack(ctx context.Context, undo []api.Write) error {
	var writes []*write
	for _, inverse := range undo {
		w := &write{Write: inverse, key: store.KeyOf(inverse.Object)}
		old, err := c.Store.Get(ctx, w.key.Kind, w.key.Namespace, w.key.Name)
		if err == nil {
			w.old = old
		} else if !apierrors.IsNotFound(err) {
			return fmt.Errorf("undoing an unfinished change: %w", err)
		}
		if w.Action == api.Create && w.old == nil && w.key.Kind == api.KindFunction {
			if err := c.Revisions.Disown(ctx, w.key); err != nil {
				return fmt.Errorf("undoing an unfinished change: %w", err)
			}
		}
		if (w.Action == api.Create) == (w.old == nil) {
			writes = append(writes, w)
		}
	}
	err := c.storeAll(ctx, writes)
	if err == nil {
		err = c.Journal.Write(nil)
	}
	if err != nil {
		return fmt.Errorf("undoing an unfinished change: %w", err)
	}
	c.recovered = true
	// An executor that does not answer is restarting, and a new one holds nothing.
	_, _ = c.Publisher.Release(ctx, "all", storedOf(writes), api.Rollout{})
	return nil
}
