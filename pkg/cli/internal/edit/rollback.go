package edit

import (
	"context"
	"fmt"

	"fission.local/fission/pkg/cli/internal/plan"
	"fission.local/fission/pkg/cli/internal/processes"
	"fission.local/fission/pkg/cli/internal/session"
	"fission.local/fission/pkg/server/api"
)

// Rollback takes a function back to a revision, or for zero by one step, and returns the revision.
func Rollback(ctx context.Context, s *session.Session, name string, to int) (int, error) {
	d, err := InCluster(ctx, s)
	if err != nil {
		return 0, err
	}
	var r reversal
	var warnings []string
	steps, err := d.write(ctx, func() (steps []*plan.Step, err error) {
		if r.history, err = d.history(ctx, name); err != nil {
			return nil, err
		}
		if r.target, err = r.choose(to); err != nil {
			return nil, err
		}
		steps, warnings, err = planReversals(ctx, []reversal{r}, 0)
		return steps, err
	})
	if err != nil {
		return 0, err
	}
	return r.target.Spec.Revision, awaitReversals(ctx, s, steps, warnings)
}

func (h *history) choose(to int) (*api.FunctionRevision, error) {
	if to != 0 {
		if revision := h.numbered(to); revision != nil {
			return revision, nil
		}
		return nil, fmt.Errorf("function %q has no revision %d\nList them with: fission fn revisions %[1]s", h.fn.Name, to)
	}
	if serving := h.inEffect(); serving != h.latest() && h.fn.Status.Rollout.ServingRevision > 0 {
		return serving, nil
	}
	if revision := h.before(h.latest()); revision != nil {
		return revision, nil
	}
	return nil, fmt.Errorf("function %q has no earlier revision that has worked", h.fn.Name)
}

// reversal takes one function to one of its revisions.
type reversal struct {
	*history
	target *api.FunctionRevision
}

// planReversals plans one change, which moves none of the functions unless all load. Undoes is as in api.Origin.
func planReversals(
	ctx context.Context, reversals []reversal, undoes int64,
) (steps []*plan.Step, warnings []string, err error) {
	if steps, warnings, err = planEnvFiles(ctx, reversals, undoes != 0); err != nil {
		return nil, nil, err
	}
	rollout := api.Rollout{Together: true, Rollback: true, Strict: true}
	for _, r := range reversals {
		own, err := r.plan(ctx, undoes)
		if err != nil {
			return nil, nil, err
		}
		steps = append(steps, own...)
		rollout.Functions = append(rollout.Functions, api.Reference{Namespace: r.fn.Namespace, Name: r.fn.Name})
	}
	steps[len(steps)-1].Rollout = rollout
	return steps, warnings, nil
}

func awaitReversals(ctx context.Context, s *session.Session, steps []*plan.Step, warnings []string) error {
	for _, warning := range warnings {
		s.IO.Warnf("%s", warning)
	}
	return AwaitRollout(ctx, s, plan.RolloutOf(steps), nil)
}

// plan puts the code in a package of the function's own, so that those it shared one with stay as they are.
func (r reversal) plan(ctx context.Context, undoes int64) ([]*plan.Step, error) {
	fn, p := r.fn.DeepCopy(), r.pkg.DeepCopy()
	fn.Spec = specFor(r.target, fn.Spec.Tool != nil && fn.Spec.Tool.Public)
	fn.Spec.Check = r.fn.Spec.Check
	if r.fn.Spec.KeepsData() || fn.Spec.KeepsData() { // Only --writes takes data away, or brings it back.
		fn.Spec.Writes, fn.Spec.Data = r.fn.Spec.Writes, r.fn.Spec.Data
	}
	processes.RolledBack(fn, r.fn)
	// With no new revision to take it, the mark would go to that of the next change.
	if newest := r.revisions[len(r.revisions)-1]; !runsAlike(newest, r.target) {
		earlier := []api.Object{newest, fn}
		if p != nil {
			earlier = append(earlier, p)
		}
		api.Origin{
			At: plan.After(earlier...), Deploy: api.OriginOf(r.target).Deploy, Restores: position(r.target), Undoes: undoes,
		}.Mark(fn)
	} else {
		delete(fn.Annotations, api.OriginAnnotation)
	}
	if fn.Spec.Executor() == api.Container {
		return []*plan.Step{plan.Updating(fn, "")}, nil
	}
	own, err := r.deployer.PackageFor(ctx, fn.Name, p)
	if err != nil {
		return nil, err
	}
	write := plan.Updating
	if own != p {
		p, write = own, plan.Creating
		p.Namespace = fn.Namespace
	}
	delete(p.Annotations, api.OriginAnnotation)
	p.Spec, p.Status = r.target.Spec.Package, api.PackageStatus{BuildStatus: api.BuildSucceeded}
	use(fn, p)
	fn.Spec.Environment = r.target.Spec.Function.Environment
	return []*plan.Step{write(p, ""), plan.Updating(fn, "")}, nil
}
