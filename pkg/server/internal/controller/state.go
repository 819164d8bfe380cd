package controller

import (
	"context"
	"fmt"
	"log/slog"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/keyed"
)

// withState returns obj if it is a function with keyed state, and otherwise nil.
func withState(obj api.Object) *api.Function {
	if fn, _ := obj.(*api.Function); fn != nil && fn.Spec.State != nil {
		return fn
	}
	return nil
}

// proposeState opens their keyspaces to the functions of a change, under the UIDs that the executor tries them with.
func (c *Controller) proposeState(ch *change) (withdraw func()) {
	var withdrawals []func()
	for _, w := range ch.writes {
		fn := withState(w.Object)
		if fn == nil || w.Action == api.Delete || w.Refusal != nil {
			continue
		}
		meta := metav1.ObjectMeta{Namespace: fn.Namespace, Name: fn.Name, UID: types.UID(ch.id + "-" + fn.Name)}
		stored := c.Cache.Metadata(w.key)
		if stored != nil {
			meta.UID = stored.GetUID()
		}
		proposed := &api.Function{ObjectMeta: meta, Spec: api.FunctionSpec{State: fn.Spec.State.DeepCopy()}}
		withdrawals = append(withdrawals, c.State.Propose(proposed, stored != nil))
	}
	return func() {
		for _, one := range withdrawals {
			one()
		}
	}
}

// settleState follows a change that is stored, and so can no longer be undone. It purges the keyspaces of deleted
// functions before the next change can make one of the same name, and says what has become of each keyspace.
func (c *Controller) settleState(ch *change) {
	var deleted []*api.Function
	for _, w := range ch.writes {
		if fn := withState(w.Object); fn != nil && w.Action != api.Delete && fn.Spec.State.Backend != "" && w.attempted {
			w.Warnings = append(w.Warnings, "state.backend has no effect, as an installation has one store")
		}
		old := withState(w.old)
		if old == nil || w.stored == nil {
			continue
		}
		keyspace := api.Reference{Namespace: old.Namespace, Name: old.Spec.State.KeyspaceOf(old.Name)}
		if w.Action == api.Delete {
			deleted = append(deleted, old)
		} else if w.Object.(*api.Function).Spec.State.KeyspaceOf(old.Name) != keyspace.Name {
			w.Warnings = append(w.Warnings, fmt.Sprintf("function %q no longer has keyspace %q, whose keys stay; %s",
				old.Name, keyspace.Name, keyed.PurgeAdvice(keyspace)))
		}
	}
	if len(deleted) == 0 {
		return
	}
	for fn, note := range c.State.Purge(deleted) {
		w := ch.byKey[api.KeyOf(fn)]
		w.Warnings = append(w.Warnings, note)
	}
}

// noteDeletion keeps PurgeState off a function that the controller deletes itself, perhaps only to undo a change.
func (c *Controller) noteDeletion(obj api.Object) {
	if withState(obj) != nil && len(obj.GetFinalizers()) == 0 {
		c.ownDeletions.Store(obj.GetUID(), nil)
	}
}

// PurgeState purges the keyspaces of the functions that others delete, such as kubectl, until ctx ends.
func (c *Controller) PurgeState(ctx context.Context) {
	c.Cache.OnLaterChange(ctx, api.KindFunction, func(old, latest api.Object) {
		if latest != nil || withState(old) == nil {
			return
		}
		if _, own := c.ownDeletions.LoadAndDelete(old.GetUID()); own {
			return
		}
		unlock, err := c.lock(ctx)
		if err != nil {
			slog.Warn("the keyspace of a deleted function stays", "function", api.KeyOf(old).Path(), "error", err)
			return
		}
		defer unlock()
		for _, note := range c.State.Purge([]*api.Function{withState(old)}) {
			slog.Info(note, "function", api.KeyOf(old).Path())
		}
	})
}
