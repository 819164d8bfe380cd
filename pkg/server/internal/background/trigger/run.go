package trigger

import (
	"context"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/store"
)

// Run is how a Runner calls its trigger's function, and reports its status.
type Run struct {
	trigger api.Object
	record  *record
	host    Host
	current context.Context // Ends when another run takes over.
	calls   context.Context
}

// Up says that the trigger works.
func (r *Run) Up(message string) {
	r.setReady(store.Condition(api.ConditionReady, true, "Running", message))
}

// Down says why the trigger does not work at present.
func (r *Run) Down(reason string, cause error) {
	r.setReady(store.Condition(api.ConditionReady, false, reason, cause.Error()))
}

func (r *Run) setReady(ready metav1.Condition) {
	ready.ObservedGeneration = r.trigger.GetGeneration()
	r.record.change(func(status *api.TriggerStatus) bool {
		return r.current.Err() == nil && meta.SetStatusCondition(&status.Conditions, ready)
	})
}

// UpdateStatus changes the status, which is stored within a few seconds.
func (r *Run) UpdateStatus(apply func(status *api.TriggerStatus)) {
	r.record.change(func(status *api.TriggerStatus) bool {
		apply(status)
		return false
	})
}

// Claim reports whether this replica may act for a moment in time, which no other then does. The Lease alone does
// not ensure that, as a leader that was frozen acts once more before it notices, and two nodes' clocks may differ.
func (r *Run) Claim(ctx context.Context, moment time.Time) (claimed bool, _ error) {
	if !r.host.Replicated {
		return true, nil
	}
	err := store.ChangeStatus(ctx, r.host.Store, r.trigger, func(latest api.Object) bool {
		status := api.TriggerStatusOf(latest)
		claimed = status.LastRun == nil || status.LastRun.Before(Stamp(moment))
		if claimed {
			status.LastRun = Stamp(moment)
		}
		return claimed
	})
	return claimed && err == nil, err
}

// Failed records the trigger's last error.
func (r *Run) Failed(cause error) {
	r.UpdateStatus(func(status *api.TriggerStatus) { status.LastError = Brief(cause.Error()) })
}

// Brief makes text of any origin into one short line, suitable for a status or a header.
func Brief(text string) string {
	const limit = 1000
	if len(text) > limit {
		text = text[:limit] + "..."
	}
	return strings.Join(strings.FieldsFunc(strings.ToValidUTF8(text, "?"), func(r rune) bool {
		return r <= ' ' ||
			r == 0x7f
	}), " ")
}
