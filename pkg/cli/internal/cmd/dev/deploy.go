package dev

import (
	"context"
	"errors"
	"strings"

	"fission.local/fission/pkg/cli/internal/filewatch"
	"fission.local/fission/pkg/cli/internal/plan"
	"fission.local/fission/pkg/cli/internal/project"
	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/server/api"
)

// deploy publishes a save if it loads, and reports the result. Latest ends with the next save.
func (s *session) deploy(ctx, latest context.Context, save filewatch.Save) {
	began := s.Now()
	s.warnOnce(save.Directory.Warnings)
	var planned *plan.Plan
	err, serving := save.Err, func() {}
	if err == nil && s.debugPorts != nil {
		serving, err = s.enableDebugging(ctx, save.Directory)
	}
	if err == nil {
		planned, err = s.publish(latest, save.Directory)
	}
	switch {
	case err != nil && latest.Err() != nil:
		return
	case errors.As(err, new(lacksObject)):
		s.fail("not deployed, and not serving; make what is missing, then deploy again", err)
		return
	case err != nil && len(s.endpoints()) > 0:
		s.fail("not deployed; the last good code is still serving", err)
		return
	case err != nil:
		s.fail("not deployed; save again to retry", err)
		return
	}
	serving()
	changed := s.setEndpoints(endpointsOf(save.Directory, s.router))
	if len(planned.Steps) == 0 {
		s.say("%s up to date", term.Green("✓"))
	} else {
		s.say("%s deployed %s %s", term.Green("✓"), summary(planned), term.Dim("in "+milliseconds(s.Now().Sub(began))))
	}
	s.followLogs(ctx, save.Directory)
	if changed {
		s.showEndpoints()
	}
}

// lacksObject is the failure of a function that cannot serve until an object such as a Secret exists.
type lacksObject struct{ error }

func (s *session) publish(ctx context.Context, directory *specdir.Directory) (*plan.Plan, error) {
	end := func(error) {}
	publisher := project.Publisher{Session: s.Session, Options: s.reach, Rollout: api.Rollout{Quick: true}}
	publisher.Loading = func() {
		end(nil)
		end = s.beginAttempt().end
	}
	var err error
	if publisher.Secret, err = s.envFileStep(ctx, directory.DevSecret); err != nil {
		return nil, err
	}
	planned, err := publisher.Publish(ctx, directory)
	end(err)
	if s.app != nil && s.app.LearnFrom(err) {
		s.deployAgain()
		<-ctx.Done() // The next deployment ends this one, which then reports nothing.
	}
	// The session says itself what goes on serving.
	if failures, _ := errors.AsType[plan.Failures](err); len(failures) == 1 && len(project.Affected(planned)) <= 1 {
		err = errors.New(failures[0].Message)
		if failures[0].AwaitsObject() {
			err = lacksObject{err}
		}
	}
	return planned, err
}

// warnOnce shows the warnings that the last save did not have.
func (s *session) warnOnce(warnings specdir.Problems) {
	earlier := s.warned
	s.warned = map[specdir.Problem]bool{}
	for _, warning := range warnings.Sorted() {
		if !earlier[warning] {
			s.IO.Warnf("%s", warning)
		}
		s.warned[warning] = true
	}
}

// summary names the functions and workflows that have changed or, if none has, the other objects.
func summary(planned *plan.Plan) string {
	const mostNamed = 5
	var names []string
	for _, function := range project.Affected(planned) {
		names = append(names, function.Name)
	}
	for _, workflow := range planned.Workflows() {
		names = append(names, "workflow "+workflow)
	}
	if len(names) == 0 {
		for _, step := range planned.Steps {
			names = append(names, step.Key().Kind.Noun()+" "+step.Key().Name)
		}
	}
	if len(names) > mostNamed {
		names = append(names[:mostNamed], "…")
	}
	return strings.Join(names, ", ")
}
