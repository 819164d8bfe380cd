package source

import (
	"context"
	"fmt"
	"slices"

	"fission.local/fission/pkg/cli/internal/backup/snapshot"
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

// AddTeam adds the history of a namespace, or of all if it is "", and the users if the dump is whole and has secrets.
// It warns of what the dump lacks because of who makes it.
func AddTeam(ctx context.Context, client *api.Client, s *snapshot.Snapshot, namespace string, secrets bool) error {
	user, err := client.OwnUser(ctx)
	if err != nil {
		return err
	}
	if s.Team.History, err = client.History(ctx, namespace, 0); err != nil {
		return fmt.Errorf("reading the history: %w", err)
	}
	if slices.ContainsFunc(s.Entries, lacksValues) {
		s.Warn("the values of variables are hidden from a viewer, so a restore will leave out the objects that have some")
	}
	if namespace != "" {
		return nil
	}
	if user.Role != api.Admin {
		s.Warn("user %q is %s, and the dump has nothing else", user.Name, user.Scope())
		return nil
	}
	users, err := client.ExportUsers(ctx)
	if secrets {
		s.Team.Users = users
	} else if len(users) > 0 {
		s.Warn("without --secrets, the dump lacks the installation's %s", view.Plural(len(users), "user"))
	}
	return err
}

func lacksValues(entry *snapshot.Entry) bool {
	return entry.Object != nil && entry.Object.GetAnnotations()[api.HiddenAnnotation] != ""
}
