package edit

import (
	"context"
	"errors"
	"slices"
	"strings"

	"fission.local/fission/pkg/cli/internal/plan"
	"fission.local/fission/pkg/cli/internal/session"
	"fission.local/fission/pkg/server/api"
)

// releaseLog shows the output of release commands.
type releaseLog struct {
	*session.Session
	// last is the function whose output was shown last.
	last api.Reference
	// ran names the functions whose commands have begun.
	ran []string
}

// ShowReleases submits a change, with a follow that shows the output of its release commands.
func ShowReleases(
	ctx context.Context, s *session.Session, submit func(ctx context.Context, follow func(api.BuildProgress)) error,
) error {
	releases := releaseLog{Session: s}
	err := submit(ctx, releases.show)
	rejected, _ := errors.AsType[plan.Rejected](err)
	releases.conclude(rejected.Failures)
	return err
}

func (l *releaseLog) show(progress api.BuildProgress) {
	if progress.Release.Name == "" {
		return
	}
	if progress.Release != l.last {
		l.last, l.ran = progress.Release, append(l.ran, progress.Release.Name)
		l.IO.Notef("• Running the release command of %s", l.last.Name)
	}
	showOutput(l.Session, progress.Output)
}

// conclude takes from a failure the output that the user has just seen. It also says what the failure does not undo,
// as the error says that all is as it was.
func (l *releaseLog) conclude(failures []api.RolloutFailure) {
	if slices.ContainsFunc(failures, func(failure api.RolloutFailure) bool { return failure.Kept }) {
		for _, name := range slices.Compact(slices.Sorted(slices.Values(l.ran))) {
			l.IO.Warnf("what the release command of %q has changed is not undone, and the old code now runs on that", name)
		}
	}
	for i, failure := range failures {
		headline, _, cut := strings.Cut(failure.Message, ":\n")
		if cut && failure.Reason == api.ReasonReleaseFailed && failure.Function == l.last && l.IO.Verbosity > 0 {
			failures[i].Message = headline + ", as shown above"
		}
	}
}
