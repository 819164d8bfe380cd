package dump

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"fission.local/fission/pkg/cli/internal/backup/snapshot"
	"fission.local/fission/pkg/server/api"
)

// teamPlan is what a restore does about a dump's users and history.
type teamPlan struct {
	snapshot.Team
	// isAdmin is needed for either.
	isAdmin bool
	// addsUsers is false if the users would gain something that they did not have in the dumped installation.
	addsUsers bool
}

// planTeam looks at the installation before anything is written to it.
func (o *restoreOptions) planTeam(ctx context.Context, client *api.Client, s *snapshot.Snapshot) (teamPlan, error) {
	user, err := client.OwnUser(ctx)
	plan := teamPlan{Team: s.Team, isAdmin: user.Role == api.Admin, addsUsers: o.users}
	switch {
	case err != nil:
		return plan, err
	case o.users && !plan.isAdmin:
		return plan, fmt.Errorf("user %q is %s, and may not restore users", user.Name, user.Scope())
	case o.users && len(plan.Users) == 0:
		return plan, errors.New("there are no users to restore: they are only in a dump made with --secrets, " +
			"and neither that nor the restore may name a namespace")
	case len(plan.Users) == 0 || !plan.isAdmin:
		return plan, nil
	}
	present, err := client.ExportUsers(ctx)
	if err != nil {
		return plan, err
	}
	plan.Users = slices.DeleteFunc(slices.Clone(plan.Users), func(saved api.SavedUser) bool {
		return saved.Expired(o.Now()) ||
			slices.ContainsFunc(present, func(other api.SavedUser) bool { return other.Digest == saved.Digest })
	})
	if !o.users && len(present) == 0 {
		plan.addsUsers, err = isUnused(ctx, client)
	}
	return plan, err
}

// isUnused reports whether an installation has no function and has had no change, such as the removal of a user.
// Restoring into it moves an installation, and gives nobody anything new.
func isUnused(ctx context.Context, client *api.Client) (bool, error) {
	functions, err := client.Objects(api.KindFunction).List(ctx, "")
	if err != nil {
		return false, err
	}
	history, err := client.History(ctx, "", 1)
	return len(functions)+len(history) == 0, err
}

// restoreTeam follows the objects, or ends a dry run.
func (o *restoreOptions) restoreTeam(ctx context.Context, client *api.Client, plan teamPlan) error {
	if len(plan.History) > 0 && !plan.isAdmin {
		o.IO.Notef("The dump's history is left out, as only an admin may restore that")
	} else if len(plan.History) > 0 && !o.dryRun {
		if err := client.ImportHistory(ctx, plan.History); err != nil {
			return fmt.Errorf("restoring the history: %w", err)
		}
	}
	switch count := counted(len(plan.Users), "user"); {
	case len(plan.Users) == 0:
		return nil
	case !plan.addsUsers:
		o.IO.Warnf("the dump has %s that this installation lacks; to let in those too, an admin restores with --users", count)
		return nil
	case o.dryRun:
		o.IO.Notef("It would also restore %s", count)
		return nil
	}
	added, err := client.ImportUsers(ctx, plan.Users)
	if err != nil {
		return fmt.Errorf("restoring the users: %w\nThe objects are restored. Restore again with --users", err)
	}
	for _, saved := range plan.Users {
		if slices.ContainsFunc(added, func(user api.User) bool { return user.Name == saved.Name }) {
			o.IO.Notef("Restored user %s, %s, with the token that it had", saved.Name, saved.Scope())
		} else {
			o.IO.Warnf("user %s is left out, as this installation has another of that name", saved.Name)
		}
	}
	return nil
}
