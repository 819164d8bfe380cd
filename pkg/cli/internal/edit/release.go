package edit

import (
	"strings"

	"fission.local/fission/pkg/cli/internal/session"
	"fission.local/fission/pkg/server/api"
)

// releaseLog shows the output of release commands.
type releaseLog struct {
	*session.Session
	// last is the function whose output was shown last.
	last api.Reference
}

// ShowReleases returns what follows a change, to show the output of its release commands.
func ShowReleases(s *session.Session) func(api.BuildProgress) { return (&releaseLog{Session: s}).show }

func (l *releaseLog) show(progress api.BuildProgress) {
	if progress.Release.Name == "" {
		return
	}
	if progress.Release != l.last {
		l.last = progress.Release
		l.IO.Notef("• Running the release command of %s", l.last.Name)
	}
	showOutput(l.Session, progress.Output)
}

// shorten takes from a failure the output that the user has just seen.
func (l *releaseLog) shorten(failures []api.RolloutFailure) {
	for i, failure := range failures {
		headline, _, cut := strings.Cut(failure.Message, ":\n")
		if cut && failure.Reason == api.ReasonReleaseFailed && failure.Function == l.last && l.IO.Verbosity > 0 {
			failures[i].Message = headline + ", as shown above"
		}
	}
}
