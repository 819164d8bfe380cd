package trigger

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/store"
)

// saveInterval keeps a busy trigger from writing its status at each call.
const saveInterval = 2 * time.Second

// record is a trigger's status as it is in memory, across all its runs.
type record struct {
	uid  types.UID
	wake func()

	// Only the worker that holds the trigger's key uses these.
	inputs   string
	stop     context.CancelFunc
	nextSave time.Time

	mu     sync.Mutex
	status api.TriggerStatus // Its only condition is Ready, once a run has set that.
	woken  bool
}

func newRecord(trigger api.Object, wake func()) *record {
	r := &record{uid: trigger.GetUID(), wake: wake, stop: func() {}, status: *api.TriggerStatusOf(trigger).DeepCopy()}
	r.status.Conditions = nil
	return r
}

// change wakes the supervisor once between two saves, and for each change of readiness.
func (r *record) change(apply func(status *api.TriggerStatus) (urgent bool)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if urgent := apply(&r.status); urgent || !r.woken {
		r.woken = true
		r.wake()
	}
}

// untilDue is how long the next save must wait. A change of readiness never does.
func (r *record) untilDue(stored api.Object) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.status.Conditions) > 0 && !store.HasCondition(stored, r.status.Conditions[0]) {
		return 0
	}
	return time.Until(r.nextSave)
}

func (r *record) save(ctx context.Context, s store.Store, stored api.Object) error {
	r.mu.Lock()
	status := r.status.DeepCopy()
	r.woken = false
	r.mu.Unlock()

	if !merge(api.TriggerStatusOf(stored).DeepCopy(), status) {
		return nil
	}
	r.nextSave = time.Now().Add(saveInterval)
	return store.ChangeStatus(ctx, s, stored, func(latest api.Object) bool {
		return merge(api.TriggerStatusOf(latest), status)
	})
}

// merge keeps the conditions that others own, and reports whether it changed anything.
func merge(into, from *api.TriggerStatus) bool {
	before := into.DeepCopy()
	conditions := into.Conditions
	for _, condition := range from.Conditions {
		meta.SetStatusCondition(&conditions, condition)
	}
	*into = *from
	into.Conditions = conditions
	into.Positions = before.Positions // A restore writes them too, so a run stores them by itself.
	if before.LastRun != nil && (into.LastRun == nil || into.LastRun.Before(before.LastRun)) {
		into.LastRun = before.LastRun // Claim relies on its never going back.
	}
	return !equality.Semantic.DeepEqual(before, into)
}

// Stamp is a time as a status stores it.
func Stamp(t time.Time) *metav1.Time { return &metav1.Time{Time: t.Truncate(time.Second)} }
