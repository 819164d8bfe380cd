package controller

import (
	"context"
	"fmt"
	"log/slog"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/pkg/server/api"
)

// writtenAnnotation is on an object in the journal. It has the digest of what the change was to write in its place.
const writtenAnnotation = "fission.io/written"

// journalEntry undoes a write after a crash, when it is no longer known whether the store took it.
func (w *write) journalEntry() api.Write {
	inverse := w.inverse()
	if w.Action != api.Delete {
		annotations := map[string]string{writtenAnnotation: writtenDigest(w.Object)}
		maps.Copy(annotations, inverse.Object.GetAnnotations())
		inverse.Object.SetAnnotations(annotations)
	}
	return inverse
}

// writtenDigest tells an object that kubectl has made from one of the same content that we have.
func writtenDigest(obj api.Object) string {
	marks := obj.GetAnnotations()
	return digestOf(contentDigest(obj), marks[api.OwnerAnnotation], marks[corev1.LastAppliedConfigAnnotation] != "")
}

// takeMark removes writtenAnnotation, and reports whether what is stored may be the interrupted change's.
func (w *write) takeMark() bool {
	written, marked := w.Object.GetAnnotations()[writtenAnnotation]
	delete(w.Object.GetAnnotations(), writtenAnnotation)
	return !marked || w.old != nil && writtenDigest(w.old) == written
}

// lock lets one change at a time be checked and stored. It first undoes one that was interrupted.
func (c *Controller) lock(ctx context.Context) (unlock func(), err error) {
	if err := c.changing.Acquire(ctx, 1); err != nil {
		return nil, fmt.Errorf("waiting for another change to be stored: %w", err)
	}
	unlock = func() { c.changing.Release(1) }
	if c.unfinished == "" {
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
		w := &write{Write: inverse, key: api.KeyOf(inverse.Object)}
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
		if w.takeMark() && (w.Action == api.Create) == (w.old == nil) {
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
	// An executor that does not answer is restarting, and a new one holds nothing.
	_, _ = c.Publisher.Release(ctx, c.unfinished, storedOf(writes), api.Rollout{})
	c.unfinished = ""
	return nil
}
