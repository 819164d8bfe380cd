package deploy

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/pkg/cli/internal/plan"
	"fission.local/fission/pkg/cli/internal/session"
	"fission.local/fission/pkg/server/api"
)

// History returns a function with its revisions, oldest first.
func History(ctx context.Context, s *session.Session, name string) (*api.Function, []*api.FunctionRevision, error) {
	client, err := s.Client(ctx)
	if err != nil {
		return nil, nil, err
	}
	fn, err := api.Of[*api.Function](client).Get(ctx, s.Namespace(), name)
	if err != nil {
		return nil, nil, err
	}
	all, err := api.Of[*api.FunctionRevision](client).Using(ctx, fn)
	slices.SortFunc(all, func(a, b *api.FunctionRevision) int { return cmp.Compare(a.Spec.Revision, b.Spec.Revision) })
	return fn, all, err
}

// Rollback takes a function back to a revision, or for zero by one step, and returns the revision.
func Rollback(ctx context.Context, s *session.Session, name string, to int) (int, error) {
	d, err := InCluster(ctx, s)
	if err != nil {
		return 0, err
	}
	steps, err := d.write(ctx, func() ([]*plan.Step, error) {
		fn, all, err := History(ctx, s, name)
		if err != nil {
			return nil, err
		}
		var current *api.Package
		if fn.Spec.Executor() != api.Container {
			current, err = get[*api.Package](ctx, d, fn.Spec.Package.PackageRef.Reference)
			if err != nil && !apierrors.IsNotFound(err) {
				return nil, err
			}
		}
		revision, err := chooseRevision(fn, current, all, to)
		if err != nil {
			return nil, err
		}
		to = revision.Revision
		steps, err := d.planRollback(ctx, fn, current, revision)
		return d.withRollout(steps, &Function{Name: name}, nil), err
	})
	if err != nil {
		return 0, err
	}
	return to, d.finish(ctx, &Code{}, steps, false)
}

func chooseRevision(
	fn *api.Function, current *api.Package, all []*api.FunctionRevision, to int,
) (*api.FunctionRevisionSpec, error) {
	if to != 0 {
		if at := slices.IndexFunc(all, func(r *api.FunctionRevision) bool { return r.Spec.Revision == to }); at >= 0 {
			return &all[at].Spec, nil
		}
		return nil, fmt.Errorf("function %q has no revision %d\nList them with: fission fn revisions %[1]s", fn.Name, to)
	}
	// Code that is not built is no revision yet, so one step back from it is the latest.
	steps := 1
	if fn.Spec.Executor() != api.Container && (current == nil || !current.Deployable()) {
		steps = 0
	}
	for _, revision := range slices.Backward(all[:max(len(all)-steps, 0)]) {
		if revision.Annotations[api.FailedAnnotation] == "" {
			return &revision.Spec, nil
		}
	}
	return nil, fmt.Errorf("function %q has no earlier revision that has worked", fn.Name)
}

// planRollback puts the code in a package of the function's own, so that those it shared one with stay as they are.
func (d Deployer) planRollback(
	ctx context.Context, fn *api.Function, p *api.Package, revision *api.FunctionRevisionSpec,
) (_ []*plan.Step, err error) {
	public := fn.Spec.Tool != nil && fn.Spec.Tool.Public
	fn.Spec = revision.Function
	if tool := fn.Spec.Tool; tool != nil { // Going back must not open what has been closed since.
		tool.Public = public
	}
	if fn.Spec.Debug = (api.Debug{}); fn.Spec.Executor() == api.Container {
		return []*plan.Step{plan.Updating(fn, "")}, nil
	}
	own, write := p != nil && p.Annotations[api.OwnerAnnotation] == fn.Name, plan.Updating
	if own {
		others, err := d.otherUsers(ctx, p, fn.Name)
		if own = len(others) == 0; err != nil {
			return nil, err
		}
	}
	if !own {
		p, write = &api.Package{}, plan.Creating
		p.ObjectMeta, err = d.madeFor(ctx, api.KindPackage, fn.Name)
	}
	p.Spec, p.Status = revision.Package, api.PackageStatus{BuildStatus: api.BuildSucceeded}
	use(fn, p)
	fn.Spec.Environment = revision.Function.Environment
	return []*plan.Step{write(p, ""), plan.Updating(fn, "")}, err
}
