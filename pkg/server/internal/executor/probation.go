package executor

import (
	"slices"

	"fission.local/fission/pkg/server/api"
)

// fallback is a version to go back to, should the one on probation keep crashing.
type fallback struct {
	resolution
	// withData is the version that its source had with the data of the moment at which it was replaced.
	withData string
}

func (v *versions) fallbackIDs() (ids []string) {
	for i := range v.fallbacks {
		ids = append(ids, v.fallbacks[i].version())
	}
	return ids
}

// fallbackOf returns the fallback with an ID, or the zero value.
func (v *versions) fallbackOf(id string) fallback {
	if at := slices.Index(v.fallbackIDs(), id); id != "" && at >= 0 {
		return v.fallbacks[at]
	}
	return fallback{}
}

// reloadFallbacks takes up a change in the store. One that has lost a Secret gets the next of that name.
func reloadFallbacks(f *function, rs resolver, fn *api.Function) {
	for i := range f.fallbacks {
		if back := &f.fallbacks[i]; back.load != nil {
			back.resolution, _ = rs.keep(back.resolution, fn)
		} else {
			back.resolution = rs.build(f.key, fn, back.source, rs.Cache.Lookup)
		}
	}
}

// keepFallbacks keeps those that the rollout names. A new one among them is the version that was just replaced.
func keepFallbacks(f *function, rs resolver, replaced resolution) {
	if f.suspended {
		return // Its probation goes on once it serves again.
	}
	var kept []fallback
	for _, id := range f.rollout.Fallbacks {
		back := f.fallbackOf(id)
		if back.load == nil {
			back = fallback{replaced, withPresentData(f, rs, f.object, replaced.source)}
		}
		kept = append(kept, back)
	}
	f.fallbacks = kept
}
