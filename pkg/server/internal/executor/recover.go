package executor

import (
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/controller/revision"
	"fission.local/fission/pkg/server/internal/executor/rollout"
)

// reasonHeldBack is for a function that an earlier release stored with an apply that failed.
const reasonHeldBack = "HeldBack"

// recoverState takes up what an earlier executor stored about a function, here or in the installation of a dump.
func recoverState(f *function, rs resolver, latest resolution) {
	fn := latest.object
	if f.key.Name != fn.Name {
		return // Nothing is stored about a pinned revision.
	}
	status, revisions := fn.Status.Rollout, revision.Of(rs.Cache, api.KeyOf(fn))
	rev, r := lastServing(revisions, latest)
	failed := status.FailedVersion != "" && status.FailedVersion == latest.version()
	switch {
	case r.Serving:
		serveRevision(f, rs, latest, rev, r)
		// The latest is marked only for its release command. In a new installation, it has yet to show that it starts.
		if id := f.serving.version(); id != "" && (id == status.ServingVersion || isMarked(rev) && id != latest.version()) {
			f.handle(rollout.Started{Version: id})
		}
	case rev != nil:
		f.handle(rollout.Replaced{Health: rollout.Withheld})
	case failed:
		why := causeIn(fn, api.ConditionReady)
		f.handle(rollout.Replaced{Version: latest.version(), Health: rollout.Broken, StartFailure: why})
		serve(f, latest)
	}
	marked := markedFailure(revisions, latest)
	if marked != nil {
		f.barIfHarmful(latest, *marked)
	}
	var why *rollout.Cause
	switch {
	case failed:
		why = causeIn(fn, api.ConditionUpToDate)
	case r.Together:
		why = rollout.Causef(reasonHeldBack, "it belongs to an apply that did not succeed; apply again")
	case len(fn.Status.Conditions) > 0: // The rest is for a dump, which has no status.
	case r.DataCrashed && rev.Spec.Revision == latest.revision:
		why = rollout.Causef(api.ReasonCrashLoop,
			"it kept crashing with the latest Secrets, ConfigMaps or environment before a restore")
	case rev != nil:
		why = marked
	}
	if why != nil {
		f.handle(rollout.Recalled{Version: latest.version(), Verdict: rollout.Verdict{Cause: *why, Check: r.Check}})
	}
}

func isMarked(rev *api.FunctionRevision) bool { return rev.Annotations[api.ServingAnnotation] != "" }

func causeIn(fn *api.Function, condition string) *rollout.Cause {
	if c := meta.FindStatusCondition(fn.Status.Conditions, condition); c != nil {
		return &rollout.Cause{Reason: c.Reason, Message: c.Message}
	}
	return rollout.Causef(api.ReasonStartFailed, "it has failed before")
}

// isVerdict reports whether a failure is the outcome of a try. What a version lacked may be there now, and is none.
func isVerdict(reason string) bool {
	return slices.Contains([]string{
		api.ReasonStartFailed, api.ReasonCheckFailed, api.ReasonCrashLoop, api.ReasonReleaseFailed, reasonHeldBack,
	}, reason)
}

// markedFailure is the verdict that the latest revision has, or nil.
func markedFailure(revisions []*api.FunctionRevision, latest resolution) *rollout.Cause {
	for _, rev := range revisions {
		reason := rev.Annotations[api.FailedAnnotation]
		if rev.Spec.Revision == latest.revision && isVerdict(reason) {
			return rollout.Causef(reason, "revision %d was rejected before a restart or a restore", latest.revision)
		}
	}
	return nil
}

// lastServing finds the revision that served before a restart or a dump. It may be nil.
func lastServing(revisions []*api.FunctionRevision, latest resolution) (found *api.FunctionRevision, r record) {
	number := latest.object.Status.Rollout.ServingRevision
	for _, rev := range slices.Backward(revisions) {
		if number == rev.Spec.Revision || number == 0 && isMarked(rev) {
			r.Serving = true
			// There is no record if the latest version served.
			_ = json.Unmarshal([]byte(rev.Annotations[api.ServingAnnotation]), &r)
			return rev, r
		}
	}
	// The first release marked nothing, and served the latest revision while there was no newer code.
	if len(revisions) > 0 && versionOf(latest).Unbuilt() {
		return revisions[len(revisions)-1], record{Serving: true}
	}
	return nil, r
}

// serveRevision serves what a revision ran with, as far as its record has kept that.
func serveRevision(f *function, rs resolver, latest resolution, rev *api.FunctionRevision, r record) {
	fn, served := latest.object, latest.object.Status.Rollout.ServingVersion
	// If a Secret changed while no executor ran, only the running instances still have the old values.
	running := slices.ContainsFunc(f.instances, func(i *instance) bool { return i.Version == served })
	if latest.revision == rev.Spec.Revision && r.Copies == nil && r.Environment == nil && !running {
		serveOrSuspend(f, latest) // It is the same, and a start would take much longer if each were resolved again.
		return
	}
	old := rs.build(f.key, fn, source{&rev.Spec.Function, &rev.Spec.Package, rev.Spec.Revision}, r.lookup(rs.Cache))
	if old.load != nil && running && !old.lacksSecret() {
		old.load.Version = served
	}
	serveOrSuspend(f, old)
	f.withNewData = withPresentData(f, rs, fn, old.source) // It may be the data that was rejected.
}
