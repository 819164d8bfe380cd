package executor

import (
	"cmp"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/executor/rollout"
)

// versions has what it takes to load each version that a function's rollout names.
type versions struct {
	serving, proposed, latest, refreshed resolution
	// fallbacks are in the order of the rollout's.
	fallbacks []fallback
	takenBack takenBack
	// suspended is set while the last good version waits for a Secret or an environment that was deleted.
	suspended bool
	bar       bar
	// withNewData is the version that refreshed would have, as last seen.
	withNewData string
	// commanded is set until the change of a command that names the function has been read.
	commanded bool
}

// find returns a version by its ID, or the zero value. What is stored comes first, as it reads no copies.
func (v *versions) find(id string) resolution {
	back := v.fallbackOf(id)
	for _, r := range [...]*resolution{&v.latest, &v.serving, &v.refreshed, &back.resolution, &v.proposed} {
		if id != "" && r.version() == id {
			return *r
		}
	}
	return resolution{}
}

func (v *versions) wanted() rollout.Wanted {
	refreshed := versionOf(v.refreshed)
	refreshed.Check = "" // The function's check may be for newer code.
	if refreshed.ID == "" {
		refreshed = rollout.Version{}
	}
	return rollout.Wanted{Proposed: v.unreleased(v.proposed), Latest: v.unreleased(v.latest), Refreshed: refreshed}
}

// unreleased is versionOf with the release that must come first, unless that is the one that serves.
func (v *versions) unreleased(r resolution) rollout.Version {
	version := versionOf(r)
	if r.load != nil && r.release != v.serving.release {
		version.Release = r.release
	}
	return version
}

func versionOf(r resolution) rollout.Version {
	if r.load == nil {
		return rollout.Version{Blocked: r.blocked}
	}
	spec := &r.load.Function.Spec
	if isSite(r.load) {
		return rollout.Version{ID: r.version(), Check: cmp.Or(spec.Check, "/")}
	}
	if spec.Kind == api.Worker {
		return rollout.Version{ID: r.version(), Exclusive: spec.KeepsData(), Background: true}
	}
	// Under a debugger, a request could stop at a breakpoint.
	app := (spec.Kind == api.App || spec.Command != "") && spec.Debug.Port == 0
	return rollout.Version{ID: r.version(), Check: spec.Check, App: app, Exclusive: spec.KeepsData()}
}

// serve has requests go to the version that the rollout says serves.
func serve(f *function, version resolution) {
	if version.version() != f.serving.version() || version.load == nil {
		f.cancelStarts()
		f.health, f.callHealth, f.workers = health{}, callHealth{}, nil
	}
	f.serving, f.refreshed, f.withNewData, f.suspended = version, resolution{}, version.version(), false
	if version.revision == f.takenBack.revision {
		f.takenBack = takenBack{}
	}
	if version.load != nil {
		f.grace = version.load.Grace()
	} else {
		f.needed = nil
	}
}

func (f *function) cancelStarts() {
	if f.starts.cancel != nil {
		f.starts.cancel()
	}
	f.starts = starts{}
}

// replace serves a version, or none, that the rollout has not chosen.
func replace(f *function, version resolution, suspend bool) {
	replaced := rollout.Replaced{Version: version.version()}
	if suspend {
		replaced.Health = rollout.Withheld
	} else if version.load != nil {
		replaced.Health = rollout.Untried
	}
	f.handle(replaced)
	serve(f, version)
	f.suspended = suspend
}

// takeLatest takes up what the store now says. The serving version keeps all that it was loaded with.
func takeLatest(f *function, rs resolver, latest resolution) {
	if f.object != nil && (latest.object == nil || latest.object.UID != f.object.UID) {
		f.handle(rollout.Deleted{})
		serve(f, resolution{})
		f.bar, f.fallbacks, f.takenBack = bar{}, nil, takenBack{}
	} else if f.object == nil && latest.object != nil {
		recoverState(f, rs, latest)
	} else if verdict, rejected := f.rollout.Verdicts[f.latest.version()]; rejected && verdict.RetryAt.IsZero() {
		f.barIfHarmful(f.latest, verdict.Cause)
	}
	switch {
	case f.suspended:
		resume(f, rs, latest)
	case f.serving.load == nil:
	case latest.version() == f.serving.version():
		revision := cmp.Or(latest.revision, f.serving.revision) // A new revision is recorded a moment after its change.
		f.serving, f.refreshed, f.withNewData = latest, resolution{}, latest.version()
		f.serving.revision = revision
	case latest.lacksEnvironment() && latest.object.Spec.Environment == f.serving.spec.Environment:
		// Only --force deletes an environment that is in use.
		serveWhatIsLeft(f, rs.build(f.key, latest.object, f.serving.source, rs.Cache.Lookup))
	default:
		keepLastGood(f, rs, latest)
	}
	reloadFallbacks(f, rs, latest.object)
	f.object, f.latest, f.commanded = latest.object, latest, false
	enforceBar(f)
}

// keepLastGood is for a serving version that is not the latest.
func keepLastGood(f *function, rs resolver, latest resolution) {
	kept, revoked := rs.keep(f.serving, latest.object)
	if revoked {
		f.revoked = time.Now()
		serveWhatIsLeft(f, kept)
		return
	}
	f.serving = kept
	fresh := rs.build(f.key, latest.object, kept.source, rs.Cache.Lookup)
	switch {
	case fresh.version() == f.withNewData:
	case f.commanded: // The data belongs to the same change as the latest code.
		f.refreshed = resolution{}
	default:
		f.refreshed = fresh
	}
	f.withNewData = fresh.version()
}

// withPresentData is the version that a source has with the Secrets, ConfigMaps and environment as they are now.
func withPresentData(f *function, rs resolver, fn *api.Function, from source) string {
	fresh := rs.build(f.key, fn, from, rs.Cache.Lookup)
	return fresh.version()
}
