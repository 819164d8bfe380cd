package source

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/pkg/cli/internal/backup/snapshot"
	"fission.local/fission/pkg/server/api"
)

// Get reads one Secret or ConfigMap of a source.
type Get func(ctx context.Context, id snapshot.ID) (api.Object, error)

// ErrNoSettings is what a Get returns if its source serves no Secrets or ConfigMaps.
var ErrNoSettings = errors.New("only fission dump --from-cluster can save it")

// AddSettings adds the ConfigMaps that the snapshot's objects use and, if asked, their Secrets.
// It warns of all else that they use and that the dump will lack.
func AddSettings(ctx context.Context, s *snapshot.Snapshot, get Get, secrets bool) error {
	held, seen := s.Objects(), map[snapshot.ID]bool{}
	var withheld []string
	for _, user := range s.Entries {
		if user.Object == nil {
			continue
		}
		if pkg, ok := user.Object.(*api.Package); ok && pkg.Spec.Deployment.OCI != nil {
			s.Warn("%s uses the image %s, which stays in its registry", user.ID, pkg.Spec.Deployment.OCI.Image)
		}
		for _, id := range snapshot.Needs(user.Object) {
			if held[id] != nil || seen[id] {
				continue
			}
			seen[id] = snapshot.IsSetting(id.Kind)
			switch {
			case id.Kind == api.KindSecret && !secrets:
				withheld = append(withheld, fmt.Sprintf("%q", id.Namespace+"/"+id.Name))
			case snapshot.IsSetting(id.Kind):
				if err := addSetting(ctx, s, get, id, user.ID); err != nil {
					return err
				}
			case user.Kind != api.KindFunctionRevision:
				s.Warn("%s uses %s, which is not in the dump", user.ID, id)
			}
		}
	}
	if len(withheld) > 0 {
		s.Warn("these Secrets are in use, and are not in the dump without --secrets: %s", strings.Join(withheld, ", "))
	}
	return addEarlierEnvFiles(ctx, s, get)
}

func addSetting(ctx context.Context, s *snapshot.Snapshot, get Get, id, user snapshot.ID) error {
	switch obj, err := get(ctx, id); {
	case apierrors.IsNotFound(err):
		s.Warn("%s uses %s, which does not exist", user, id)
	case errors.Is(err, ErrNoSettings):
		s.Warn("%s uses %s, which is not in the dump: %v", user, id, err)
	case err != nil:
		return fmt.Errorf("reading %s: %w", id, err)
	default:
		s.Entries = append(s.Entries, snapshot.NewEntry(obj))
	}
	return nil
}
