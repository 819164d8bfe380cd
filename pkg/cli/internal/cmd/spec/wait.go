package spec

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/edit"
	"fission.local/fission/pkg/cli/internal/plan"
	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

// await waits for the builds if it is asked to, and for the functions to load unless a build goes on.
func (o *applyOptions) await(ctx context.Context, planned *plan.Plan) error {
	building := slices.ContainsFunc(specdir.Objects[*api.Package](planned.Directory), func(p *api.Package) bool {
		return planned.StillBuilding(api.KeyOf(p))
	})
	if building && !o.wait {
		o.IO.Notef("The builds go on. To follow them, run this again with --wait")
		return nil
	}
	if err := o.awaitBuilds(ctx, planned); err != nil {
		return err
	}
	return edit.AwaitRollout(ctx, o.Session, planned.Rollout, func(failure api.RolloutFailure) bool {
		tolerated := !o.wait && failure.AwaitsObject()
		writes := func(step *plan.Step) bool { return step.Key() == failure.Function.Key(api.KindFunction) }
		if tolerated && !slices.ContainsFunc(planned.Steps, writes) { // A write has a warning of its own.
			o.IO.Warnf("%v", failure)
		}
		return tolerated
	})
}

// awaitBuilds also waits for the builds that an earlier apply has started.
func (o *applyOptions) awaitBuilds(ctx context.Context, planned *plan.Plan) (failures error) {
	for _, stated := range specdir.Objects[*api.Package](planned.Directory) {
		if !planned.Building(api.KeyOf(stated)) {
			continue
		}
		stop := o.IO.Busy("Building " + stated.Name)
		err := edit.AwaitBuild(ctx, o.Session, stated)
		stop()
		if errors.Is(err, edit.ErrBuildFailed) {
			failures = errors.Join(failures, fmt.Errorf("the build of package %q failed", stated.Name))
		} else if err != nil {
			return errors.Join(failures, err)
		}
		if err := o.printBuild(ctx, stated); err != nil {
			return errors.Join(failures, err)
		}
	}
	return failures
}

func (o *applyOptions) printBuild(ctx context.Context, stated *api.Package) error {
	packages, err := cmdutil.Objects[*api.Package](ctx, o.Factory)
	if err != nil {
		return err
	}
	built, err := packages.Get(ctx, stated.Namespace, stated.Name)
	if err != nil {
		return err
	}
	o.IO.Linef("------")
	view.PrintBuild(o.IO, built)
	o.IO.Linef("------")
	return nil
}
