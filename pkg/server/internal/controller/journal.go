package controller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/store"
)

// Journal is the path of a file. While a change is being stored, it holds the writes that would undo it.
type Journal string

func (j Journal) write(undo []api.Write) error {
	file, err := os.OpenFile(string(j), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if len(undo) > 0 {
		err = json.NewEncoder(file).Encode(undo)
	}
	return errors.Join(err, file.Sync(), file.Close())
}

func (j Journal) read() (undo []api.Write, err error) {
	text, err := os.ReadFile(string(j))
	// A journal that was not written to its end belongs to a change that had stored nothing yet.
	if errors.Is(err, fs.ErrNotExist) || err == nil && !json.Valid(text) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	err = json.Unmarshal(text, &undo)
	return undo, err
}

// lock lets one change at a time be checked and stored. It first undoes one that was interrupted.
func (c *Controller) lock(ctx context.Context) (unlock func(), err error) {
	if err := c.changing.Acquire(ctx, 1); err != nil {
		return nil, fmt.Errorf("waiting for another change to be stored: %w", err)
	}
	unlock = func() { c.changing.Release(1) }
	if c.recovered {
		return unlock, nil
	}
	undo, err := c.Journal.read()
	if err == nil {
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
		err = c.Journal.write(nil)
	}
	if err != nil {
		return fmt.Errorf("undoing an unfinished change: %w", err)
	}
	c.recovered = true
	// An executor that does not answer is restarting, and a new one holds nothing.
	_, _ = c.Publisher.Release(ctx, "all", storedOf(writes), api.Rollout{})
	return nil
}
