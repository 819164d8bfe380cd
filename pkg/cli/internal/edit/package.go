package edit

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/cli/internal/plan"
	"fission.local/fission/pkg/server/api"
)

// Package is a package as a user describes it.
type Package struct {
	Name, Environment string
	Code              Code
	// Force changes it although several functions use it.
	Force bool
}

// CreatePackage writes a new package, with its environment if need be, and waits for its build.
func (d Deployer) CreatePackage(ctx context.Context, stated *Package) error {
	return d.writePackage(ctx, stated, func() ([]*plan.Step, error) {
		environment, steps, err := d.ChooseEnvironment(ctx, stated.Environment, stated.Code.Main())
		if apierrors.IsNotFound(err) && stated.Code.NoWait {
			environment, err = NewEnvironment(stated.Environment, ""), nil // The build waits for it, and the server warns.
		}
		if err != nil {
			return nil, err
		}
		p := &api.Package{ObjectMeta: metav1.ObjectMeta{Name: stated.Name}}
		_, err = d.fill(ctx, p, &stated.Code, environment)
		return append(steps, plan.Creating(p, fmt.Sprintf("Package '%s' created", p.Name))), err
	})
}

// UpdatePackage changes a package, and waits for its build.
func (d Deployer) UpdatePackage(ctx context.Context, stated *Package) error {
	return d.writePackage(ctx, stated, func() ([]*plan.Step, error) {
		p, users, err := d.packageAndUsers(ctx, stated.Name)
		if err != nil {
			return nil, err
		} else if len(users) > 1 && !stated.Force {
			return nil, fmt.Errorf("package %q is used by %d functions, such as %q and %q\nTo change them all, add --force",
				p.Name, len(users), users[0].Name, users[1].Name)
		}
		steps, err := d.changePackage(ctx, p, &stated.Code, stated.Environment, users)
		if err == nil {
			steps[len(steps)-1].Done = fmt.Sprintf("Package '%s' updated", p.Name)
		}
		return d.withRollout(steps, &Function{}, users), err
	})
}

func (d Deployer) packageAndUsers(ctx context.Context, name string) (*api.Package, []*api.Function, error) {
	p, err := get[*api.Package](ctx, d, api.Reference{Name: name})
	if err != nil {
		return nil, nil, err
	}
	users, err := d.otherUsers(ctx, p, "")
	return p, users, err
}

func (d Deployer) writePackage(ctx context.Context, stated *Package, makePlan func() ([]*plan.Step, error)) error {
	steps, err := d.write(ctx, makePlan)
	if err != nil || !d.To.Live() {
		return err
	}
	return d.finish(ctx, &stated.Code, steps, false)
}

// changePackage gives p new code or, if one is named, another environment. Its users move to that too.
// The package's step is the last.
func (d Deployer) changePackage(
	ctx context.Context, p *api.Package, c *Code, environmentName string, users []*api.Function,
) ([]*plan.Step, error) {
	environment, steps, err := d.environmentFor(ctx, p, environmentName)
	if err != nil {
		return nil, err
	}
	changed, err := d.fill(ctx, p, c, environment)
	for _, fn := range users {
		if environmentName != "" {
			fn.Spec.Environment = p.Spec.Environment
			steps = append(steps, plan.Updating(fn, ""))
		}
	}
	if !changed {
		return append(steps, d.unchanged(p)...), err
	}
	return append(steps, plan.Updating(p, fmt.Sprintf("Package '%s' updated", p.Name))), err
}
