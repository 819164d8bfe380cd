package fn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/pkg/cli/internal/command"
	"fission.local/fission/pkg/cli/internal/pkg"
	"fission.local/fission/pkg/server/api"
)

func update(f *command.Factory) *cobra.Command {
	d := &Deployment{}
	cmd := &cobra.Command{
		Use:   "update NAME",
		Short: "Change a function's code or settings",
		Long: `Change what the flags name. Once this returns, every request gets the new code.
While source is being built, or if that fails, the old code goes on serving.`,
		Example: "fission fn update hello --code hello.js\nfission fn update hello --env-var MODE=live --fntimeout 120",
	}
	f.Existing(cmd, api.KindFunction, &d.Name)
	command.RequireChange(cmd)
	d.complete(f, cmd, d.update)
	cmd.Flags().BoolVarP(&d.Force, "force", "f", false, "Change its package although other functions share it")
	return cmd
}

// updating is one update of a function that exists.
type updating struct {
	*Deployment
	*command.Factory
	to command.Destination
	// before is the function as it was, and after as it would be with the same package.
	before, after *api.Function
}

func (d *Deployment) update(ctx context.Context, f *command.Factory, to command.Destination) error {
	found, err := to.Get(ctx, api.KindFunction, f.Namespace(), d.Name)
	if err != nil {
		return err
	}
	u := &updating{d, f, to, found.(*api.Function), found.(*api.Function).DeepCopy()}
	if u.before.Spec.Executor() == api.Container && !d.Code.HasFiles() && d.Package == "" {
		return fmt.Errorf("function %q runs an image\nChange it with: fission fn update-container %[1]s", d.Name)
	}
	if err := d.edit(u.after); err != nil {
		return err
	}
	p, err := u.write(ctx)
	if err != nil || !to.Live() {
		return err
	}
	f.IO.Linef("Function '%s' updated", d.Name)
	if p == nil {
		return nil
	}
	if err = d.Code.Await(ctx, f, p); errors.Is(err, pkg.ErrBuildFailed) {
		return fmt.Errorf("%w\nThe last code that was built, if there is any, goes on serving", err)
	}
	return err
}

// write returns the function's package if it looked at that.
func (u *updating) write(ctx context.Context) (*api.Package, error) {
	if !u.Code.Given() && u.Environment == "" && u.Package == "" {
		return nil, u.modify(ctx, nil)
	}
	if u.after.Spec.Executor() == api.Container {
		return nil, command.Usagef("to run code in place of its image, the function needs --executortype poolmgr or newdeploy")
	}
	p, err := u.currentPackage(ctx)
	if err != nil {
		return nil, err
	}
	if !u.Code.Given() && cmp.Or(u.Environment, p.Spec.Environment.Name) == p.Spec.Environment.Name {
		return p, u.modify(ctx, p)
	}
	return u.changePackage(ctx, p)
}

func (u *updating) changePackage(ctx context.Context, p *api.Package) (*api.Package, error) {
	shared, err := u.checkSharing(ctx, p)
	if err != nil {
		return nil, err
	}
	change, err := u.Code.PrepareUpdate(ctx, u.to, u.Namespace(), u.Environment, p)
	if err != nil {
		return nil, err
	}
	if changed, err := change.Apply(p); err != nil {
		return nil, err
	} else if !changed {
		return p, u.modify(ctx, p)
	}
	if own := p.UID == "" || p.Annotations[api.OwnerAnnotation] == u.Name && !shared; own && u.to.Live() {
		p, err = replacePackage(ctx, u.Factory, u.Name, p, func(p *api.Package) error { return u.modify(ctx, p) })
	} else {
		err = u.rewritePackage(ctx, p, change)
	}
	if err == nil && u.to.Live() {
		u.IO.Linef("Package '%s' updated", p.Name)
	}
	return p, err
}

// currentPackage stands in an empty package for one that is gone, if there is code to fill it with.
func (u *updating) currentPackage(ctx context.Context) (*api.Package, error) {
	reference := u.before.Spec.Package.PackageRef.Reference
	if u.Package != "" {
		reference = api.Reference{Name: u.Package}
	}
	replaceable := u.Package == "" && u.Code.HasFiles() && u.to.Live()
	empty := &api.Package{Spec: api.PackageSpec{Environment: u.before.Spec.Environment}}
	if reference.Name == "" && replaceable {
		if u.Environment == "" {
			return nil, command.Usagef("name the environment that is to run the code, with --env")
		}
		return empty, nil
	}
	switch found, err := u.to.Get(ctx, api.KindPackage, cmp.Or(reference.Namespace, u.Namespace()), reference.Name); {
	case apierrors.IsNotFound(err) && replaceable:
		return empty, nil
	case err != nil:
		return nil, err
	default:
		return found.(*api.Package), nil
	}
}

func (u *updating) checkSharing(ctx context.Context, p *api.Package) (shared bool, err error) {
	if !u.to.Live() || p.UID == "" {
		return false, nil
	}
	users, err := command.Using[*api.Function](ctx, u.Factory, p)
	var others []string
	for _, fn := range users {
		if fn.Name != u.Name {
			others = append(others, fn.Name)
		}
	}
	if len(others) > 0 && !u.Force {
		return true, fmt.Errorf("package %q is shared with %s\nTo change the code of them all, add --force", p.Name, strings.Join(others[:min(len(others), 5)], ", "))
	}
	return len(others) > 0, err
}

// modify writes the function, on package p unless that is nil.
func (u *updating) modify(ctx context.Context, p *api.Package) error {
	return u.to.Modify(ctx, api.KindFunction, u.Namespace(), u.Name, func(obj api.Object) error {
		fn := obj.(*api.Function)
		if p != nil {
			use(fn, p)
		}
		if u.before.Spec.Executor() == api.Container {
			fn.Spec.PodSpec = nil
		}
		return u.edit(fn)
	})
}

// replacePackage stores content as a new package of the function's own, for switchTo to take up in
// one write with whatever goes with it. The server then deletes the function's old package.
func replacePackage(ctx context.Context, f *command.Factory, function string, content *api.Package, switchTo func(*api.Package) error) (*api.Package, error) {
	packages, err := command.Objects[*api.Package](ctx, f)
	if err != nil {
		return nil, err
	}
	p := newPackage(function)
	p.Namespace, p.Labels, p.Spec, p.Status.BuildStatus = f.Namespace(), content.Labels, content.Spec, content.Status.BuildStatus
	maps.Copy(p.Annotations, content.Annotations)
	if p, err = packages.Create(context.WithoutCancel(ctx), p); err != nil {
		return nil, err
	}
	if err := switchTo(p); err != nil {
		// This is refused if the switch did happen, as the package is then in use.
		_ = packages.Delete(context.WithoutCancel(ctx), p.Namespace, p.Name)
		return nil, err
	}
	return p, nil
}

// rewritePackage changes a package in place. Code and function cannot then change in one write, so
// if they must agree, the package is held in between.
func (u *updating) rewritePackage(ctx context.Context, p *api.Package, change *pkg.Change) error {
	write := func(edit func(*api.Package) error) error {
		return u.to.Modify(ctx, api.KindPackage, cmp.Or(p.Namespace, u.Namespace()), p.Name, func(obj api.Object) error { return edit(obj.(*api.Package)) })
	}
	apply := func(p *api.Package) error {
		_, err := change.Apply(p)
		return err
	}
	use(u.after, p)
	if !u.to.Live() {
		if err := write(apply); err != nil {
			return err
		}
		return u.modify(ctx, p)
	}
	if err := u.tryFunction(ctx); err != nil {
		return err
	}
	hold := u.after.Spec.Package.FunctionName != u.before.Spec.Package.FunctionName || u.after.Spec.Environment != u.before.Spec.Environment
	err := write(func(p *api.Package) error {
		err := apply(p)
		if hold {
			p.Hold("fission fn update")
		}
		return err
	})
	if err == nil {
		err = u.modify(ctx, p)
	}
	if err == nil && hold {
		err = write(apply)
	}
	return err
}

// tryFunction finds out whether the function's change would be refused, before its package changes.
func (u *updating) tryFunction(ctx context.Context) error {
	client, err := u.Client(ctx)
	if err != nil {
		return err
	}
	quiet := *client
	quiet.Warn = nil
	_, err = api.Of[*api.Function](&quiet).Update(ctx, u.after, api.DryRun)
	return err
}
