package revision

import (
	"slices"

	"fission.local/fission/pkg/server/api"
)

// kept is how many of a function's latest releases stay, besides those that are pinned, in use or serving.
// As many of its other revisions stay too, so that failures, saves and rollbacks never push a release out.
const kept = 10

// expired returns those of a function's revisions, oldest first, for which there is no more room.
func expired(revisions []*api.FunctionRevision) (old []*api.FunctionRevision) {
	counts := map[bool]int{}
	for i, revision := range slices.Backward(revisions) {
		class := isRelease(revision, revisions[i+1:])
		counts[class]++
		if counts[class] > kept {
			old = append(old, revision)
		}
	}
	return old
}

// isRelease reports whether a rollback from one of the later revisions may stop at this one.
func isRelease(revision *api.FunctionRevision, later []*api.FunctionRevision) bool {
	if revision.Failed() || isReplaced(revision, later) {
		return false
	}
	return !isRollback(revision) || len(later) > 0 && !isRollback(later[0])
}

func isRollback(revision *api.FunctionRevision) bool { return api.OriginOf(revision).Restores != 0 }

func isReplaced(revision *api.FunctionRevision, others []*api.FunctionRevision) bool {
	return slices.ContainsFunc(others, func(other *api.FunctionRevision) bool { return other.Replaces(revision) })
}

// replacedSaves returns the saves of "fission dev" whose place is taken by one that has come to serve.
func replacedSaves(revisions []*api.FunctionRevision, serving int) []*api.FunctionRevision {
	proven := slices.DeleteFunc(slices.Clone(revisions), func(r *api.FunctionRevision) bool {
		return r.Spec.Revision > serving
	})
	return slices.DeleteFunc(slices.Clone(proven), func(r *api.FunctionRevision) bool { return !isReplaced(r, proven) })
}
