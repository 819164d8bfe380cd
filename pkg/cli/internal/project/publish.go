package project

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"fission.local/fission/pkg/cli/internal/edit"
	"fission.local/fission/pkg/cli/internal/plan"
	"fission.local/fission/pkg/cli/internal/session"
	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/server/api"
)

// Publisher brings a cluster to what a directory states, as one rollout.
type Publisher struct {
	*session.Session
	Options plan.Options
	// Rollout needs no functions. They are those of the directory.
	Rollout api.Rollout
	// Secret, if set, writes a Secret that the functions read, in the same change as their code.
	Secret *plan.Step
	// Loading, if set, is called whenever the functions may be about to load.
	Loading func()
}

// Publish returns its plan once the functions serve it, and also beside most errors.
func (p Publisher) Publish(ctx context.Context, directory *specdir.Directory) (*plan.Plan, error) {
	client, err := p.Client(ctx)
	if err != nil {
		return nil, err
	}
	planned, err := plan.Make(ctx, client, directory, p.Options)
	if err != nil {
		return planned, err
	}
	if p.Secret != nil {
		planned.Steps = append(planned.Steps, p.Secret)
	}
	for _, obj := range directory.Dropped {
		planned.Steps = append(planned.Steps, plan.Deleting(obj))
	}
	for _, warning := range planned.Warnings {
		p.IO.Warnf("%s", warning)
	}
	// A single write needs no check beforehand, and most saves are one.
	if len(planned.Steps) > 1 {
		if err := planned.Check(ctx); err != nil {
			return planned, err
		}
	}
	if err := planned.Upload(ctx, p.IO, func(*specdir.Upload, bool) {}); err != nil {
		return planned, err
	}
	if p.Loading == nil {
		p.Loading = func() {}
	}
	p.Rollout.Strict = true
	planned.RollTogether(p.Rollout)
	if err := edit.Apply(ctx, p.Session, planned, p.Loading); err != nil {
		return planned, err
	}
	if err := p.followBuilds(ctx, planned); err != nil {
		return planned, err
	}
	if err := edit.AwaitRollout(ctx, p.Session, planned.Rollout, nil); err != nil {
		return planned, err
	}
	edit.WarnOfWorkers(ctx, p.Session, Affected(planned))
	return planned, nil
}

// followBuilds is for packages that were stored before they were built, as those of a first deploy are.
func (p Publisher) followBuilds(ctx context.Context, planned *plan.Plan) error {
	for _, stated := range specdir.Objects[*api.Package](planned.Directory) {
		if !planned.StillBuilding(api.KeyOf(stated)) {
			continue
		}
		if err := edit.FollowBuild(ctx, p.Session, stated); errors.Is(err, edit.ErrBuildFailed) {
			return fmt.Errorf("the build of package %q failed, as shown above", stated.Name)
		} else if err != nil {
			return err
		}
		p.Loading()
	}
	return nil
}

// Affected returns the functions that a plan loads anew, if only for their code or environment.
func Affected(planned *plan.Plan) []*api.Function {
	written := map[api.Key]bool{}
	for _, step := range planned.Steps {
		written[step.Key()] = true
	}
	return slices.DeleteFunc(specdir.Objects[*api.Function](planned.Directory), func(function *api.Function) bool {
		return !written[api.KeyOf(function)] &&
			!slices.ContainsFunc(specdir.Links(function), func(link specdir.Link) bool { return written[link.To] })
	})
}
