package fn

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"
	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/cli/internal/command"
	"fission.local/fission/pkg/cli/internal/env"
	"fission.local/fission/pkg/cli/internal/pkg"
	"fission.local/fission/pkg/cli/internal/route"
	"fission.local/fission/pkg/server/api"
)

// Deployment is a function as a user describes it.
type Deployment struct {
	Name string
	// Environment is "" to infer one for a new function, and to keep that of an old one.
	Environment string
	// Package names an existing package to use.
	Package string
	Code    pkg.Code
	// Route is made along with a new function.
	Route route.Match
	// Force changes a package that other functions share.
	Force bool
	// Edit, if set, makes all other changes. It may be called more than once.
	Edit func(*api.Function) error
}

// Deploy creates a function in the cluster, or updates the one that is there.
func Deploy(ctx context.Context, f *command.Factory, d *Deployment) error {
	to, err := f.Cluster(ctx)
	if err != nil {
		return err
	}
	if _, err := to.Get(ctx, api.KindFunction, f.Namespace(), d.Name); apierrors.IsNotFound(err) {
		return d.create(ctx, f, to)
	}
	return d.update(ctx, f, to)
}

func create(f *command.Factory) *cobra.Command {
	d := &Deployment{}
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Create a function from a file, a folder or a package",
		Long: `Create a function, with a package for its code and, given --url, a route.
Without --env the language is inferred, and its environment is made if need be.`,
		Example: `fission fn create hello --code hello.js --url /hello
fission fn create shop --src app --entrypoint index.list --env-var MODE=test --prefix /shop`,
	}
	command.Named(cmd, &d.Name)
	d.Route.AddFlags(cmd)
	return d.complete(f, cmd, d.create)
}

// complete adds what create and update share.
func (d *Deployment) complete(f *command.Factory, cmd *cobra.Command, write func(context.Context, *command.Factory, command.Destination) error) *cobra.Command {
	flags, s := cmd.Flags(), &settings{}
	d.Code.AddFlags(flags)
	flags.StringVar(&d.Environment, "env", "", "The environment that runs it (default: by its language)")
	f.CompleteFlag(cmd, "env", api.KindEnvironment)
	flags.StringVar(&d.Package, "pkgname", "", "An existing package to take the code from")
	command.Alias(flags, "pkgname", "pkg")
	f.CompleteFlag(cmd, "pkgname", api.KindPackage)
	s.addCodeFlags(cmd)
	s.addCommonFlags(f, cmd)
	destination := f.Destination(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var edited *api.Function
		d.Edit = func(fn *api.Function) error {
			edited = fn
			return s.apply(fn)
		}
		to, err := destination(cmd.Context())
		if err := cmp.Or(d.Code.Check(), s.check(), err); err != nil {
			return err
		}
		if err := write(cmd.Context(), f, to); err != nil {
			return err
		}
		s.warn(f.IO, edited)
		return nil
	}
	return cmd
}

func (d *Deployment) edit(fn *api.Function) error {
	if d.Edit == nil {
		return nil
	}
	return d.Edit(fn)
}

func (d *Deployment) create(ctx context.Context, f *command.Factory, to command.Destination) error {
	fn := &api.Function{ObjectMeta: metav1.ObjectMeta{Name: d.Name}}
	if err := cmp.Or(d.checkNew(), d.edit(fn)); err != nil {
		return err
	}
	if err := checkName(ctx, f, to, d.Name); err != nil {
		return err
	}
	p, creations, err := d.packageForNew(ctx, f, to)
	if err != nil {
		return err
	}
	use(fn, p)
	trigger, last := withRoute(f, to, fn, &d.Route)
	if err := to.Create(ctx, append(creations, last...)...); err != nil || !to.Live() {
		return err
	}
	if err := d.Code.Await(ctx, f, p); errors.Is(err, pkg.ErrBuildFailed) {
		return fmt.Errorf("%w\nThe function exists. Mend its code, and give it again with: fission fn update %s", err, d.Name)
	} else if err != nil {
		return err
	}
	if trigger != nil {
		route.Announce(ctx, f, &trigger.Spec)
	}
	return nil
}

func (d *Deployment) checkNew() error {
	switch {
	case d.Package == "" && !d.Code.HasFiles():
		return command.Usagef("give the code with --code, --deploy or --src, or name a package with --pkg")
	case d.Package != "" && d.Code.Given():
		return command.Usagef("--pkg brings its own code; to change that, use: fission pkg update %s", d.Package)
	}
	return d.Route.Check()
}

// checkName refuses a name before anything is packed for it or named after it.
func checkName(ctx context.Context, f *command.Factory, to command.Destination, name string) error {
	sample := &api.Function{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: f.Namespace()}}
	use(sample, &api.Package{ObjectMeta: metav1.ObjectMeta{Name: "any"}, Spec: api.PackageSpec{Environment: api.Reference{Name: "any"}}})
	if err := api.Validate(sample); err != nil || !to.Live() {
		return err
	}
	switch _, err := to.Get(ctx, api.KindFunction, f.Namespace(), name); {
	case err == nil:
		return fmt.Errorf("function %q already exists in namespace %q\nChange it with: fission fn update %[1]s", name, f.Namespace())
	case !apierrors.IsNotFound(err):
		return err
	}
	return nil
}

func (d *Deployment) packageForNew(ctx context.Context, f *command.Factory, to command.Destination) (*api.Package, []command.Creation, error) {
	if d.Package != "" {
		found, err := to.Get(ctx, api.KindPackage, f.Namespace(), d.Package)
		if apierrors.IsNotFound(err) && !to.Live() && d.Environment != "" {
			found, err = &api.Package{ObjectMeta: metav1.ObjectMeta{Name: d.Package}, Spec: api.PackageSpec{Environment: api.Reference{Name: d.Environment}}}, nil
		}
		if err != nil {
			return nil, nil, err
		}
		p := found.(*api.Package)
		if d.Environment != "" && d.Environment != p.Spec.Environment.Name {
			f.IO.Warnf("--env has no effect: the function takes its package's environment, %q", p.Spec.Environment.Name)
		}
		return p, nil, nil
	}
	environment, creations, err := env.Choose(ctx, to, f.Namespace(), d.Environment, d.Code.Main())
	if err != nil {
		return nil, nil, err
	}
	change, err := d.Code.Prepare(ctx, to, environment)
	if err != nil {
		return nil, nil, err
	}
	p := newPackage(d.Name)
	_, err = change.Apply(p)
	return p, append(creations, command.Creation{Object: p, Done: fmt.Sprintf("Package '%s' created", p.Name)}), err
}

func madeFor(function, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Annotations: map[string]string{api.OwnerAnnotation: function}}
}

// newPackage cuts the function's name so that, with a dash and a UUID, it fits 63 characters.
func newPackage(function string) *api.Package {
	return &api.Package{ObjectMeta: madeFor(function, fmt.Sprintf("%.26s-%s", function, uuid.NewString()))}
}

func use(fn *api.Function, p *api.Package) {
	fn.Spec.Package.PackageRef, fn.Spec.Environment = api.PackageRef{Reference: pkg.Reference(p)}, p.Spec.Environment
}

// withRoute returns the creations of a function and, if the match has a path, of its route.
func withRoute(f *command.Factory, to command.Destination, fn *api.Function, match *route.Match) (*api.HTTPTrigger, []command.Creation) {
	created := fmt.Sprintf("function '%s' created", fn.Name)
	if !match.Given() {
		return nil, []command.Creation{{Object: fn, Done: created}}
	}
	trigger := &api.HTTPTrigger{ObjectMeta: madeFor(fn.Name, uuid.NewString())}
	trigger.Spec.FunctionReference.Name = fn.Name
	match.Apply(f.IO, &trigger.Spec)
	api.Default(trigger)
	trigger.Namespace = "" // That is for the destination to choose.
	if !to.Live() {
		return trigger, []command.Creation{{Object: fn}, {Object: trigger}}
	}
	// The function is written last, so a command that is killed has either finished or can be run again.
	done := fmt.Sprintf("%s\nroute created: %v %s -> %s", created, trigger.Spec.AllMethods(), trigger.Spec.Path(), fn.Name)
	return trigger, []command.Creation{{Object: trigger}, {Object: fn, Done: done}}
}
