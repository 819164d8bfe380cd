package executor

import (
	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/pkg/server/api"
)

// Deleting a Secret takes it from every version at once, with no check and no copy. A version that cannot do without
// it stops serving.

// isRevoked reports whether a Secret that a version has read was deleted since, even if there is a new one of its name.
func isRevoked(was, is api.Object) bool {
	if _, isSecret := was.(*corev1.Secret); !isSecret {
		return false
	}
	return is == nil || !isCopy(was) && was.GetUID() != is.GetUID()
}

// lacksSecret reports whether the version names a Secret that does not exist.
func (r *resolution) lacksSecret() bool {
	for key, obj := range r.reads {
		if key.Kind == api.KindSecret && obj == nil {
			return true
		}
	}
	return false
}

func (r *resolution) lacksEnvironment() bool {
	return r.blocked != nil && r.blocked.Reason == string(api.KindEnvironment)+"Missing"
}

// serveOrSuspend serves the last good version. One that lacks a Secret or its environment is remembered until that is
// back, or else a change that was rejected, or could not be tried meanwhile, would take its place.
func serveOrSuspend(f *function, lastGood resolution) {
	replace(f, lastGood, lastGood.load == nil && (lastGood.lacksSecret() || lastGood.lacksEnvironment()))
}

// serveWhatIsLeft replaces the serving version with what is left of it without an object that was deleted.
func serveWhatIsLeft(f *function, left resolution) {
	if f.rollout.HasFallback() {
		serveOrSuspend(f, left)
	} else {
		replace(f, left, false)
	}
}

// resume serves a suspended version again if it has all that it needs.
func resume(f *function, rs resolver, latest resolution) {
	lastGood := rs.build(f.key, latest.object, f.serving.source, rs.Cache.Lookup)
	replace(f, lastGood, lastGood.load == nil)
}
