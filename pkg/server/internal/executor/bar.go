package executor

import (
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/executor/rollout"
)

// A new Secret, ConfigMap or environment may mend a rejected revision, so that is tried again. For two kinds the try
// itself does harm: one that crashed after it had passed would go live again, and a release command would work on the
// data of the version that serves. These are barred until a command names the function.

// bar is the rejection of a revision, whatever it is loaded with. The zero value bars none.
type bar struct {
	revision int
	cause    rollout.Cause
}

// barIfHarmful is for a version that was rejected.
func (v *versions) barIfHarmful(rejected resolution, why rollout.Cause) {
	ownCode := rejected.revision != 0 && v.serving.revision != 0 && rejected.revision != v.serving.revision
	if ownCode && (why.Reason == api.ReasonCrashLoop || rejected.spec.Release != "") {
		v.bar = bar{rejected.revision, why}
	}
}

// enforceBar gives the latest version the verdict of its revision, if that is barred.
func enforceBar(f *function) {
	_, judged := f.rollout.Verdicts[f.latest.version()]
	switch {
	case f.latest.revision == 0: // It is being built or recorded, and may turn out the same.
	case f.latest.revision != f.bar.revision, f.serving.revision == f.bar.revision:
		f.bar = bar{}
	case !judged:
		f.handle(rollout.Recalled{Version: f.latest.version(), Verdict: rollout.Verdict{Cause: f.bar.cause, Inherited: true}})
	}
}
