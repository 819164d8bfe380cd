package canary

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"fission.local/fission/pkg/server/api"
)

// tally counts requests to one target through one route.
type tally struct{ requests, failures int64 }

func tallyOf(live api.Live, canary *api.CanaryConfig, target string) (t tally) {
	for _, calls := range live.Calls {
		if calls.Namespace == canary.Namespace && calls.Route == canary.Spec.Trigger && calls.Function == target {
			t.requests += calls.Requests
			t.failures += calls.ServerErrors // A 4xx may be any caller's doing.
		}
	}
	return t
}

// meter adds up what a cumulative tally gains.
type meter struct{ last, gained tally }

func (m *meter) read(now tally) {
	if now.requests < m.last.requests || now.failures < m.last.failures {
		m.last = tally{} // The executor has restarted, and counts from zero.
	}
	m.gained.requests += now.requests - m.last.requests
	m.gained.failures += now.failures - m.last.failures
	m.last = now
}

// window is the traffic since a canary's last step. A restart loses it, which only delays the next step.
type window struct {
	uid        types.UID
	generation int64
	opened     time.Time
	old, new   meter
}

func openWindow(canary *api.CanaryConfig, live api.Live, now time.Time) *window {
	return &window{
		uid: canary.UID, generation: canary.Generation, opened: now,
		old: meter{last: tallyOf(live, canary, canary.Spec.OldFunction)},
		new: meter{last: tallyOf(live, canary, canary.Spec.NewFunction)},
	}
}

type verdict int

const (
	tooEarly verdict = iota
	noTraffic
	advance
	rollBack
)

// earlyRollbackFailures is how many failures cause a rollback without waiting for the interval to end.
// Fewer could be bad luck that the rest of the interval would even out.
const earlyRollbackFailures = 20

// judge decides on a canary whose new function has the given weight.
func (w *window) judge(spec *api.CanaryConfigSpec, weight int, now time.Time) verdict {
	seen := w.new.gained
	due := now.Sub(w.opened) >= spec.Interval()
	switch {
	case seen.failures*100 > seen.requests*int64(spec.Threshold()) && (due || seen.failures >= earlyRollbackFailures):
		return rollBack
	case !due:
		return tooEarly
	// With no weight the new function can have no requests, so the route's are enough.
	case seen.requests > 0 || weight == 0 && w.old.gained.requests > 0:
		return advance
	}
	return noTraffic
}
