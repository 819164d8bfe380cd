package revision

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"fission.local/fission/pkg/server/api"
)

func TestOnlyAReleasePushesOutAnother(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var stored, deploys []*api.FunctionRevision
		number := 0
		add := func(origin api.Origin, failed bool) {
			number++
			revision := &api.FunctionRevision{Spec: api.FunctionRevisionSpec{Revision: number}}
			origin.At = int64(number)
			origin.Mark(revision)
			if failed {
				revision.Annotations[api.FailedAnnotation] = "StartFailed"
			}
			stored = append(stored, revision)
			old := expired(stored)
			stored = slices.DeleteFunc(stored, func(r *api.FunctionRevision) bool { return slices.Contains(old, r) })
			if len(stored) > 2*kept || !slices.Contains(stored, revision) {
				t.Fatalf("%d revisions stay after number %d, or not the latest", len(stored), number)
			}
		}
		// The last of a run of saves and the last of a run of rollbacks each count as a release.
		for range kept - 2 {
			add(api.Origin{}, false)
			deploys = append(deploys, stored[len(stored)-1])
		}
		for range rapid.IntRange(0, 40).Draw(t, "saves") {
			add(api.Origin{Deploy: 1, Save: true}, rapid.Bool().Draw(t, "failed"))
		}
		for range rapid.IntRange(0, 40).Draw(t, "rollbacks") {
			add(api.Origin{Restores: 1}, false)
		}
		for range rapid.IntRange(0, 40).Draw(t, "failures") {
			add(api.Origin{}, true)
		}
		if len(stored) < len(deploys) || !slices.Equal(stored[:len(deploys)], deploys) {
			t.Fatalf("the oldest revision left is %d", stored[0].Spec.Revision)
		}
	})
}
