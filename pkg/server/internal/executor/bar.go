package executor

import (
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/executor/rollout"
)

// A new Secret, ConfigMap or environment may mend rejected code, so that is tried again. For two kinds the try
// itself does harm: one that crashed after it had passed would go live again, and a release command would work on the
// data of the version that serves. These are barred until a command names the function.

// bar is the rejection of a source, whatever data it is loaded with. The zero value bars none.
type bar struct {
	source string
	cause  rollout.Cause
}

// barIfHarmful is for a version that was rejected.
func (v *versions) barIfHarmful(rejected resolution, why rollout.Cause) {
	if rejected.spec == nil || v.serving.spec == nil {
		return
	}
	if why.Reason == api.ReasonCrashLoop || rejected.spec.Release != "" {
		v.bar = bar{rejected.digest(), why}
	}
}

// enforceBar gives the latest version the verdict of its source, if that is barred. The source that serves never is,
// since it was then the data that failed.
func enforceBar(f *function) {
	_, judged := f.rollout.Verdicts[f.latest.version()]
	switch {
	case f.bar == bar{}:
	case f.latest.spec == nil: // It is being built, and may turn out the same.
	case f.latest.digest() != f.bar.source, f.serving.digest() == f.bar.source:
		f.bar = bar{}
	case !judged:
		verdict := rollout.Verdict{Cause: f.bar.cause, Inherited: true}
		f.handle(rollout.Recalled{Version: f.latest.version(), Verdict: verdict})
	}
}
