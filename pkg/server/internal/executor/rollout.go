package executor

import (
	"cmp"
	"context"
	"maps"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
)

// The reasons of conditions that the code tells apart.
const (
	reasonBuilding    = "Building"
	reasonBuildFailed = "BuildFailed"
	reasonStartFailed = "StartFailed"
	reasonCheckFailed = "CheckFailed"
	reasonHeldBack    = "HeldBack"
)

const (
	// maxForcedWait bounds how long the old version serves while a forced one loads.
	maxForcedWait = 30 * time.Second
	// fallbackAfter is how long the call that starts a new version waits for it, before the old one starts too.
	fallbackAfter = 5 * time.Second
	// retryAfter is when a failed version is tried again, unless a command has reported the failure.
	retryAfter = 5 * time.Minute
)

// rollout is a function's way from the version that serves to the one that the store asks for.
type rollout struct {
	latest resolution
	// loaded is set once an instance of the serving version has started.
	loaded bool
	// suspended is set while the last good version, which is not the latest, waits for a Secret that was deleted.
	suspended bool
	// failure is why the serving version last failed to start, until an instance of it does.
	failure *note
	// failedCheck is how the serving version failed a check, for the command that asked.
	failedCheck *note

	// rotated is the serving code with a Secret, ConfigMap or environment that has changed since. It is
	// tried when the latest cannot be, so that a new password reaches a function whose last release failed.
	rotated resolution
	// withNewData is the version that rotated would have, as last seen.
	withNewData string

	rejected map[string]*note // By version.
	retryAt  time.Time
	proof    *proof

	// asked has the next version loaded although the function is idle, and verify has the serving
	// one loaded if it never has been. With discard, the instance is stopped afterwards.
	asked, verify, discard bool
}

// terms are what a command has demanded of one generation of a function.
type terms struct {
	generation int64
	check      string
	force      bool
	group      *batch // The functions that must move together.
	heldBack   *note  // Set once the group has failed.
	justSet    bool   // The change that came with them has yet to be read.
}

// proof is the loading, and then the check, of one instance that gets no requests meanwhile.
type proof struct {
	resolution
	began time.Time
	// onCall is set if no command waits for it.
	onCall                    bool
	ctx                       context.Context
	cancel                    context.CancelFunc
	started, checking, passed bool
	// stopped is set once a version that has passed, and waits for its group, has given up its instance.
	stopped bool
}

func (r *resolution) version() string {
	if r.load == nil {
		return ""
	}
	return r.load.Version
}

func (r *resolution) building() bool { return r.note != nil && r.note.reason == reasonBuilding }

func upToDate(f *function) bool { return f.load != nil && f.version() == f.latest.version() }

// hasFallback reports whether the serving version is worth keeping when a new one fails.
func hasFallback(f *function) bool { return f.load != nil && (f.loaded || f.failure == nil) }

// candidate is the version that should serve next, or nil.
func candidate(f *function) *resolution {
	for _, next := range []*resolution{&f.latest, &f.rotated} {
		held := next == &f.latest && f.terms.heldBack != nil
		if next.load != nil && next.version() != f.version() && f.rejected[next.version()] == nil && !held {
			return next
		}
	}
	return nil
}

// unproved is the version that needs a proof, or nil.
func unproved(f *function) *resolution {
	if next := candidate(f); next != nil {
		return next
	}
	if f.verify && upToDate(f) && (f.terms.check != "" || !f.loaded && f.failure == nil) {
		return &f.resolution
	}
	return nil
}

// whyNotLatest is what keeps the latest version from serving, or nil if it serves or is yet to be tried.
func whyNotLatest(f *function) *note {
	if upToDate(f) {
		return nil
	}
	if f.latest.building() {
		return cmp.Or(f.terms.heldBack, f.latest.note)
	}
	return cmp.Or(f.latest.note, f.rejected[f.latest.version()], f.terms.heldBack)
}

// serve makes a version the one that requests go to.
func serve(f *function, version resolution) {
	if version.version() != f.version() || version.load == nil {
		if f.starts.cancel != nil {
			f.starts.cancel()
		}
		f.health, f.starts, f.callHealth = health{}, starts{}, callHealth{}
		f.loaded, f.failure, f.failedCheck = false, nil, nil
	}
	f.resolution, f.withNewData, f.suspended = version, version.version(), false
	if f.load != nil {
		f.grace = f.load.Grace()
	} else {
		f.needed = nil
	}
}

// promote moves the traffic to the version that has passed its proof.
func promote(f *function, now time.Time) {
	proved := f.proof.resolution
	endProof(f)
	if proved.version() == f.latest.version() {
		proved, f.terms = f.latest, terms{}
	}
	proved.object = f.object
	serve(f, proved)
	f.loaded, f.failure, f.rotated, f.asked = true, nil, resolution{}, f.asked && f.latest.building()
	if !f.discard && len(f.current(serving, onTrial)) > 0 {
		f.need(1, now)
	}
	f.discard = false
}

// reject ends a proof that has failed.
func reject(f *function, log *events, why *note, now time.Time) {
	version := f.proof.version()
	endProof(f)
	if version == f.version() {
		f.failedCheck, f.verify = why, false
		return
	}
	log.add(f, true, why.reason, why.message)
	if f.rejected == nil {
		f.rejected = map[string]*note{}
	}
	f.rejected[version], f.retryAt = why, now.Add(retryAfter)
}

func endProof(f *function) {
	if f.proof != nil {
		f.proof.cancel()
		f.proof = nil
	}
}

// verifying reports whether the serving version needs an instance for a proof.
func verifying(f *function) bool { return f.proof != nil && f.proof.version() == f.version() }

// trialOf is the load whose instances must be kept out of the table, or nil.
func trialOf(f *function) *driver.Load {
	if p := f.proof; p != nil && !p.stopped && p.version() != f.version() {
		return p.load
	}
	return nil
}

// takeLatest takes up what the store now says. The serving version keeps all that it was loaded with.
func takeLatest(f *function, rs resolver, latest resolution) {
	switch {
	case f.object == nil && latest.object != nil:
		recoverState(f, rs, latest)
	case latest.object == nil || latest.object.UID != f.object.UID:
		endProof(f)
		serve(f, resolution{})
		f.rollout = rollout{}
	}
	if latest.object == nil || latest.object.Generation > f.terms.generation {
		f.terms = terms{}
	}
	switch {
	case f.suspended:
		resume(f, rs, latest)
	case f.load == nil || latest.object == nil:
	case latest.version() == f.version():
		revision := cmp.Or(latest.revision, f.revision) // A new revision is recorded a moment after its change.
		f.resolution, f.rotated, f.withNewData = latest, resolution{}, latest.version()
		f.revision = revision
	case latest.note != nil && latest.note.reason == string(api.KindEnvironment)+"Missing" &&
		latest.object.Spec.Environment == f.spec.Environment:
		serve(f, latest) // Only --force deletes an environment that is in use.
	default:
		kept, revoked := rs.keep(f.resolution, latest.object)
		if revoked {
			revoke(f, kept, latest)
			break
		}
		f.resolution = kept
		fresh := rs.build(f.key, latest.object, f.source, rs.Cache.Lookup)
		if fresh.version() != f.withNewData {
			if f.rotated = fresh; f.terms.justSet {
				f.rotated = resolution{} // The data belongs to the same change as the latest code.
			}
		}
		f.withNewData = fresh.version()
	}
	f.object, f.latest, f.terms.justSet = latest.object, latest, false
	maps.DeleteFunc(f.rejected, func(version string, _ *note) bool {
		return version != latest.version() && version != f.rotated.version()
	})
}

// switchUnproved moves the traffic without a proof: when there is nothing to protect, or by force.
func switchUnproved(f *function) {
	why := whyNotLatest(f)
	unbuilt := why != nil && (why.reason == reasonBuilding || why.reason == reasonBuildFailed)
	switch {
	case upToDate(f), f.suspended && !f.terms.force:
	case f.load == nil && f.latest.load == nil, !hasFallback(f) && f.terms.check == "" && !unbuilt:
		serve(f, f.latest)
		f.rotated, f.terms.heldBack = resolution{}, nil
		clear(f.rejected)
	case f.terms.force && why != nil && !unbuilt:
		serve(f, f.latest)
		if f.rotated, f.terms = (resolution{}), (terms{}); why.reason == reasonCheckFailed {
			f.loaded, f.failedCheck = true, why
		} else if f.load != nil {
			f.failure = why
		}
		clear(f.rejected)
	}
}
