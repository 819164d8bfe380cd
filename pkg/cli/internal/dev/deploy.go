package dev

import (
	"context"
	"slices"
	"strings"

	"fission.local/fission/pkg/cli/internal/plan"
	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/cli/internal/watch"
	"fission.local/fission/pkg/server/api"
)

// deploy publishes a save if it loads, and says what came of it. Latest ends with the next save.
func (s *session) deploy(ctx, latest context.Context, save watch.Save) {
	began := s.Now()
	s.warnOnce(save.Directory.Warnings)
	planned, err := s.publish(ctx, latest, save)
	switch {
	case err != nil && latest.Err() != nil:
		return
	case err != nil && len(s.endpoints()) > 0:
		s.fail("not deployed; the last good code is still serving", err)
		return
	case err != nil:
		s.fail("not deployed; save again to retry", err)
		return
	}
	changed := s.setEndpoints(endpointsOf(save.Directory))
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

// warnOnce shows the warnings that the last save did not draw.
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

// publish carries its writes through: one that is cut short could land after those of the next save.
func (s *session) publish(ctx, latest context.Context, save watch.Save) (*plan.Plan, error) {
	if save.Err != nil {
		return nil, save.Err
	}
	client, err := s.Client(latest)
	if err != nil {
		return nil, err
	}
	planned, err := plan.Make(latest, client, save.Directory, s.reach)
	if err != nil {
		return nil, err
	}
	for _, warning := range planned.Warnings {
		s.IO.Warnf("%s", warning)
	}
	// A single write needs no check beforehand, and most saves are one.
	if len(planned.Steps) > 1 {
		if err := planned.Check(latest); err != nil {
			return nil, err
		}
	}
	if err := planned.Upload(latest, s.IO, func(*specdir.Upload, bool) {}); err != nil {
		return nil, err
	}
	return planned, planned.Apply(ctx, func() error { return trial{s, client, planned}.run(latest) })
}

// summary names the functions that have changed or, if none has, the other objects.
func summary(planned *plan.Plan) string {
	const mostNamed = 5
	var names []string
	for _, function := range affected(planned) {
		names = append(names, function.Name)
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

// affected returns the functions that will be loaded anew, if only for their code or environment.
func affected(planned *plan.Plan) []*api.Function {
	written := map[specdir.Key]bool{}
	for _, step := range planned.Steps {
		written[step.Key()] = true
	}
	return slices.DeleteFunc(specdir.Objects[*api.Function](planned.Directory), func(function *api.Function) bool {
		return !written[specdir.KeyOf(function)] && !slices.ContainsFunc(specdir.Links(function), func(link specdir.Link) bool { return written[link.To] })
	})
}
