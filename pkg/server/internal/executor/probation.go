package executor

import (
	"slices"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/executor/rollout"
)

// fallback is a version to go back to, should the one on probation keep crashing.
type fallback struct {
	resolution
	// withData is the version that its source had with the data of the moment at which it was replaced.
	withData string
	// sourceDigest is kept, as every look at the function compares it.
	sourceDigest string
}

// usableFallbacks leaves out the serving code with earlier data: its crashes count against the code, and a replaced
// password must not return. The code of the oldest fallback has passed its probation, and so is never left out.
func (v *versions) usableFallbacks() (ids []string) {
	unproven := ""
	if len(v.fallbacks) > 1 {
		if code := v.serving.digest(); code != v.fallbacks[len(v.fallbacks)-1].sourceDigest {
			unproven = code
		}
	}
	for i := range v.fallbacks {
		if back := &v.fallbacks[i]; back.sourceDigest != unproven {
			ids = append(ids, back.version())
		}
	}
	return ids
}

// fallbackOf returns the fallback with an ID, or the zero value.
func (v *versions) fallbackOf(id string) fallback {
	for i := range v.fallbacks {
		if id != "" && v.fallbacks[i].version() == id {
			return v.fallbacks[i]
		}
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

// keepFallbacks keeps those that the rollout names, and during probation those that wait for a Secret. The
// rollout's first may be the version that was just replaced.
func keepFallbacks(f *function, rs resolver, replaced resolution) {
	if f.suspended {
		return // Its probation goes on once it serves again.
	}
	named := f.rollout.Fallbacks
	f.fallbacks = slices.DeleteFunc(f.fallbacks, func(back fallback) bool {
		waits := back.load == nil && f.rollout.Health == rollout.Probation
		return !waits && !slices.Contains(named, back.version())
	})
	if len(named) > 0 && f.fallbackOf(named[0]).load == nil {
		back := fallback{replaced, withPresentData(f, rs, f.object, replaced.source), replaced.digest()}
		f.fallbacks = slices.Insert(f.fallbacks, 0, back)
	}
}

// fallBack is for a fallback that has begun to serve again. Data that came with the version which it follows goes
// with that. What has changed since is tried.
func fallBack(f *function, rs resolver, to fallback, from resolution, rejected bool) {
	if rejected && from.revision != to.revision {
		f.takenBack = takenBack{from.revision, f.rollout.LastRejection.Reason}
	}
	f.withNewData = to.withData
	keepLastGood(f, rs, f.latest)
}

// takenBack is a revision that must be marked as failed, although it may not be the latest.
type takenBack struct {
	revision int
	reason   string
}
