package source

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/pkg/cli/internal/backup/snapshot"
	"fission.local/fission/pkg/server/api"
)

// addEarlierEnvFiles adds the values that a rollback to the snapshot's revisions would bring back.
func addEarlierEnvFiles(ctx context.Context, s *snapshot.Snapshot, get Get) error {
	held, seen := s.Objects(), map[snapshot.ID]bool{}
	for _, entry := range s.Entries {
		revision, ok := entry.Object.(*api.FunctionRevision)
		if !ok {
			continue
		}
		for _, id := range snapshot.Needs(revision) {
			if id.Kind != api.KindSecret || held[id] == nil {
				continue
			}
			_, isEnvFile := held[id].GetAnnotations()[api.EnvFileVersionAnnotation]
			id.Name = api.EarlierEnvFile(id.Name, revision.Spec.Function.EnvFileVersion)
			if !isEnvFile || seen[id] || held[id] != nil {
				continue
			}
			seen[id] = true
			if earlier, err := get(ctx, id); err == nil {
				s.Entries = append(s.Entries, snapshot.NewEntry(earlier))
			} else if !apierrors.IsNotFound(err) { // The present values have no copy.
				return fmt.Errorf("reading %s: %w", id, err)
			}
		}
	}
	return nil
}
