package edit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/pkg/cli/internal/plan"
	"fission.local/fission/pkg/cli/internal/session"
	"fission.local/fission/pkg/server/api"
)

// Update changes a function and its package as one, and waits for it to build and load.
func (d Deployer) Update(ctx context.Context, f *Function) error {
	steps, err := d.write(ctx, func() ([]*plan.Step, error) { return d.planUpdate(ctx, f) })
	if err != nil || !d.To.Live() {
		return err
	}
	if err = d.finish(ctx, &f.Code, steps, false); errors.Is(err, ErrBuildFailed) {
		return fmt.Errorf("%w\nThe last code that was built, if there is any, goes on serving", err)
	}
	return err
}

func (d Deployer) planUpdate(ctx context.Context, f *Function) (steps []*plan.Step, err error) {
	fn, err := get[*api.Function](ctx, d, api.Reference{Name: f.Name})
	if err != nil {
		return nil, err
	}
	if fn.Spec.Executor() == api.Container {
		if !f.Code.HasFiles() && f.Package == "" {
			return nil, fmt.Errorf("function %q runs an image\nChange it with: fission fn update-container %[1]s", f.Name)
		}
		fn.Spec.PodSpec = nil
	}
	if err := f.edit(fn); err != nil {
		return nil, err
	}
	if f.Code.Given() || f.Environment != "" || f.Package != "" {
		steps, err = d.updatePackageOf(ctx, f, fn)
	}
	steps = append(steps, plan.Updating(fn, fmt.Sprintf("Function '%s' updated", f.Name)))
	if len(plan.RolloutOf(steps).Functions) == 0 {
		steps = d.withRollout(steps, f, nil)
	}
	return steps, err
}

func (d Deployer) updatePackageOf(ctx context.Context, f *Function, fn *api.Function) ([]*plan.Step, error) {
	if fn.Spec.Executor() == api.Container {
		return nil, session.Usagef(
			"to run code in place of its image, the function needs --executortype poolmgr or newdeploy")
	}
	p, err := d.currentPackage(ctx, f, fn)
	switch {
	case err != nil:
		return nil, err
	case p == nil:
		own := *f
		own.Environment = cmp.Or(f.Environment, fn.Spec.Environment.Name)
		return d.ownPackage(ctx, &own, fn)
	case !f.Code.Given() && cmp.Or(f.Environment, p.Spec.Environment.Name) == p.Spec.Environment.Name:
		use(fn, p)
		return d.unchanged(p), nil
	}
	others, err := d.otherUsers(ctx, p, f.Name)
	if err != nil {
		return nil, err
	} else if len(others) > 0 && !f.Force {
		return nil, fmt.Errorf("package %q is shared with %s\nTo change the code of them all, add --force",
			p.Name, someNames(others))
	}
	steps, err := d.changePackage(ctx, p, &f.Code, f.Environment, others)
	use(fn, p)
	return d.withRollout(steps, f, others), err
}

// currentPackage returns nil if the function has none, and there is code to make one of.
func (d Deployer) currentPackage(ctx context.Context, f *Function, fn *api.Function) (*api.Package, error) {
	if f.Package != "" {
		return get[*api.Package](ctx, d, api.Reference{Name: f.Package})
	}
	reference, replaceable := fn.Spec.Package.PackageRef.Reference, f.Code.HasFiles() && d.To.Live()
	if reference.Name == "" && replaceable {
		if f.Environment == "" {
			return nil, session.Usagef("name the environment that is to run the code, with --env")
		}
		return nil, nil
	}
	p, err := get[*api.Package](ctx, d, reference)
	if apierrors.IsNotFound(err) && replaceable {
		return nil, nil
	}
	return p, err
}

// otherUsers returns the functions that use a package, but for the one that is named.
func (d Deployer) otherUsers(ctx context.Context, p *api.Package, except string) (others []*api.Function, _ error) {
	if !d.To.Live() {
		return nil, nil
	}
	client, err := d.Client(ctx)
	if err != nil {
		return nil, err
	}
	users, err := api.Of[*api.Function](client).Using(ctx, p)
	for _, fn := range users {
		if fn.Name != except || fn.Namespace != d.Namespace() {
			others = append(others, fn)
		}
	}
	return others, err
}

func someNames(functions []*api.Function) string {
	var names []string
	for _, fn := range functions[:min(len(functions), 5)] {
		names = append(names, fn.Name)
	}
	return strings.Join(names, ", ")
}
