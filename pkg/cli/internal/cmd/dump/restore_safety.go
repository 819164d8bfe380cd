package dump

import (
	"context"
	"fmt"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"fission.local/fission/pkg/cli/internal/backup/restore"
	"fission.local/fission/pkg/cli/internal/backup/snapshot"
	"fission.local/fission/pkg/cli/internal/plan"
	"fission.local/fission/pkg/local"
	"fission.local/fission/pkg/server/api"
)

// checkTarget refuses a plan that would open what was closed.
func (o *restoreOptions) checkTarget(ctx context.Context, planned *restore.Plan) error {
	if causes := planned.Unprotects(); len(causes) > 0 && !o.public {
		return fmt.Errorf("nothing was written, as that would open what is protected: %s\n"+
			"To restore it open, add --public", strings.Join(causes[:min(len(causes), 3)], "; "))
	}
	var causes, flags []string
	for _, opening := range planned.Openings(o.target.Exposure) {
		causes = append(causes, opening.What)
		flags = append(flags, opening.Flags...)
	}
	if len(causes) == 0 || o.public {
		return nil
	}
	return fmt.Errorf("nothing was written, as the dumped installation was more closed than this one: %s\n"+
		"Close this one first with: fission %s %s\nTo restore it open instead, add --public",
		strings.Join(causes, "; "), o.settingsCommand(ctx), shellescape.QuoteCommand(flags))
}

// settingsCommand is the command that changes the target's settings.
func (o *restoreOptions) settingsCommand(ctx context.Context) string {
	if status, _ := o.Status(ctx); status.Driver == local.Installed {
		return "install"
	}
	return "up"
}

// warnOfPlainHTTP does not refuse, since a copy on a laptop can have no certificates.
func (o *restoreOptions) warnOfPlainHTTP(ctx context.Context, planned *restore.Plan) {
	hosts := planned.LosesHTTPS(o.target.Exposure)
	if len(hosts) == 0 {
		return
	}
	named := strings.Join(hosts[:min(len(hosts), 3)], ", ")
	if len(hosts) > 3 {
		named += fmt.Sprintf(" and %d more", len(hosts)-3)
	}
	o.IO.Warnf("the dumped installation served %s over HTTPS, and this one has only plain HTTP; "+
		"before callers come here, run: fission %s --https --acme-email you@example.com", named, o.settingsCommand(ctx))
}

// importWork stores the dump's calls, runs and messages once its objects are there.
func (o *restoreOptions) importWork(ctx context.Context, planned *restore.Plan, s *snapshot.Snapshot) error {
	if len(workSummary(s)) == 0 {
		return nil
	}
	var added int
	err := o.IO.Step("Restoring the unfinished work", func() (err error) {
		added, err = planned.ImportWork(ctx)
		return err
	})
	if err != nil {
		return fmt.Errorf("%w\nThe objects are restored, and nothing is resumed. Restore again to add the rest", err)
	}
	o.IO.Notef("The dump has %s, of which %d were new here", strings.Join(workSummary(s), " and "), added)
	if s.Queues.Count() > 0 {
		o.IO.Notef("Messages on built-in topics are not paused: their triggers take them at once")
	}
	return nil
}

// settlePause resumes the dump's work if it is asked to, and says what stays paused.
func (o *restoreOptions) settlePause(ctx context.Context, client *api.Client, planned *restore.Plan) error {
	return plan.Retry(func() error {
		work, err := planned.Paused(ctx)
		if err != nil {
			return err
		}
		if o.resume {
			if err := work.Only(api.PausedByRestore).Resume(ctx, client); err != nil {
				return err
			}
			work = work.Only(api.PausedInPreview, api.PausedByUser)
		}
		work.Note(o.IO)
		return nil
	})
}

// notePlannedWork ends a dry run.
func (o *restoreOptions) notePlannedWork(planned *restore.Plan, s *snapshot.Snapshot) {
	if work := workSummary(s); len(work) > 0 {
		o.IO.Notef("It would also restore %s", strings.Join(work, " and "))
	}
	if counts := planned.WouldPause().Counts(); counts != "" && !o.resume {
		o.IO.Notef("It would leave %s paused", counts)
	}
}
