package controller

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/store"
	"fission.local/fission/pkg/server/internal/web"
)

// commit stores a checked change. Kubernetes has no transactions, so several writes are made one by two means.
// The executor holds what it serves until all are stored, and the journal undoes them if not all can be.
// The caller releases the hold that commit returns, if it is not "".
func (c *Controller) commit(ctx context.Context, ch *change) (hold string, err error) {
	var keys []api.Key
	var undo []api.Write
	for _, w := range ch.writes {
		if w.alters() {
			keys, undo = append(keys, w.key), append(undo, w.journalEntry())
		}
	}
	if len(keys) < 2 && len(ch.rollout.Functions) == 0 && ch.base == nil {
		return "", c.storeAll(ctx, ch.writes)
	}
	defer c.Revisions.Pause()() // A revision of half a change would be wrong.
	c.unfinished = ch.id
	err = c.Publisher.Hold(ctx, ch.id, append(keys, functionKeys(ch.rollout)...), ch.timeout())
	if apierrors.IsConflict(err) {
		return "", ch.supersede()
	} else if err != nil {
		return "", err
	}
	journaled := len(keys) > 1
	if journaled {
		err = c.Journal.Write(undo)
	}
	if err == nil {
		err = c.storeAll(ctx, ch.writes)
	}
	if err == nil && journaled {
		err = c.Journal.Write(nil)
	}
	if err == nil {
		c.unfinished = ""
		return ch.id, nil
	}
	// A write that the store has refused needs no undoing, and its object may be somebody else's.
	undo = nil
	for _, w := range ch.writes {
		if w.attempted && w.Refusal == nil {
			undo = append(undo, w.inverse())
		}
	}
	return "", errors.Join(err, c.rollBack(ctx, undo))
}

// alters is false for an object that is sent as it was read, to make sure that it has not changed.
func (w *write) alters() bool {
	if w.Action == api.Delete {
		return w.old != nil
	}
	return !equality.Semantic.DeepEqual(w.Object, w.old)
}

func (w *write) inverse() api.Write {
	if w.Action == api.Create {
		named := w.key.Kind.New()
		named.SetNamespace(w.key.Namespace)
		named.SetName(w.key.Name)
		return api.Write{Action: api.Delete, Object: named}
	}
	old := w.old.DeepCopyObject().(api.Object)
	old.SetResourceVersion("")
	if w.Action == api.Delete {
		return api.Write{Action: api.Create, Object: old}
	}
	return api.Write{Action: api.Update, Object: old}
}

// storeAll writes each kind after those that it depends on, and then deletes in the opposite order.
func (c *Controller) storeAll(ctx context.Context, writes []*write) error {
	kinds := api.Kinds()
	for _, deleting := range []bool{false, true} {
		for _, kind := range kinds {
			phase := where(writes, func(w *write) bool { return w.key.Kind == kind && (w.Action == api.Delete) == deleting })
			if err := inParallel(writesAtOnce, phase, func(w *write) error { return c.store(ctx, w) }); err != nil {
				return err
			}
		}
		slices.Reverse(kinds)
	}
	return nil
}

// store returns once the cache has the write, so that the next change is checked against it.
func (c *Controller) store(ctx context.Context, w *write) (err error) {
	w.attempted = w.alters()
	obj, identify := w.old, store.Wrote
	switch {
	case !w.attempted:
	case w.Action == api.Create:
		if obj, err = c.Store.Create(ctx, w.Object); apierrors.IsAlreadyExists(err) {
			err = alreadyExists(w.key)
		}
	case w.Action == api.Update:
		obj, err = c.replace(ctx, w.Object)
	default:
		c.noteDeletion(obj)
		if err = c.Store.Delete(ctx, w.key.Kind, w.key.Namespace, w.key.Name); apierrors.IsNotFound(err) {
			err = nil
		}
		identify = store.Deleted
		if len(obj.GetFinalizers()) > 0 {
			return err // It stays until whoever set them removes them.
		}
	}
	if err != nil && web.StatusOf(err).Code < http.StatusInternalServerError {
		w.refuse(err)
	}
	if err != nil || obj == nil {
		return err
	}
	w.Object, w.stored = obj, new(identify(obj))
	return c.Cache.Await(ctx, *w.stored)
}

// replace updates an object. Without a resourceVersion, it replaces whatever is stored.
func (c *Controller) replace(ctx context.Context, obj api.Object) (updated api.Object, err error) {
	if obj.GetResourceVersion() != "" {
		return c.Store.Update(ctx, obj)
	}
	err = retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		stored, err := c.Store.Get(ctx, api.KindOf(obj), obj.GetNamespace(), obj.GetName())
		if err != nil {
			return err
		}
		obj.SetResourceVersion(stored.GetResourceVersion())
		obj.SetUID(stored.GetUID())
		updated, err = c.Store.Update(ctx, obj)
		return err
	})
	return updated, err
}
