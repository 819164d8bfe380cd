// Package edit writes functions and packages, each with all that it needs, and follows their builds.
package edit

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/cli/internal/plan"
	"fission.local/fission/pkg/cli/internal/session"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/server/api"
)

// Deployer writes to one destination, in the session's namespace.
type Deployer struct {
	*session.Session
	To plan.Destination
}

// InCluster returns the Deployer for a session's cluster.
func InCluster(ctx context.Context, s *session.Session) (Deployer, error) {
	to, err := plan.Cluster(ctx, s)
	return Deployer{s, to}, err
}

// Function is a function as a user describes it.
type Function struct {
	Name string
	// Environment is "" to infer one for a new function, and to keep that of an old one.
	Environment string
	// Package names an existing package to use. With neither this nor Code, a new function runs an image.
	Package string
	Code    Code
	// Route, if set, is made along with a new function.
	Route *api.HTTPTriggerSpec
	// Force changes a package that other functions share, and switches even to a version that fails.
	Force bool
	// Check is as in api.Rollout.
	Check string
	// Edit, if set, makes all other changes. It may be called more than once.
	Edit func(*api.Function) error
}

func (f *Function) edit(fn *api.Function) error {
	api.Rollout{Check: f.Check}.SetCheck(&fn.Spec)
	if f.Edit == nil {
		return nil
	}
	return f.Edit(fn)
}

// Deploy creates a function, or updates the one that is there.
func (d Deployer) Deploy(ctx context.Context, f *Function) error {
	if _, err := d.To.Get(ctx, api.KindFunction, d.Namespace(), f.Name); apierrors.IsNotFound(err) {
		return d.Create(ctx, f)
	}
	return d.Update(ctx, f)
}

// Create writes a new function with its environment, package and route, and waits for it to build and load.
// One that does not work stays, so that it can be looked into.
func (d Deployer) Create(ctx context.Context, f *Function) error {
	steps, err := d.write(ctx, func() ([]*plan.Step, error) {
		steps, err := d.planCreate(ctx, f)
		return d.withRollout(steps, f, nil), err
	})
	if err != nil || !d.To.Live() {
		return err
	}
	err = d.finish(ctx, &f.Code, steps, true)
	if _, failed := errors.AsType[plan.Failures](err); failed || errors.Is(err, ErrBuildFailed) {
		return fmt.Errorf("%w\nThe function exists. Fix its code, and give it again with: fission fn update %s", err, f.Name)
	} else if err != nil {
		return err
	}
	if route := written[*api.HTTPTrigger](steps); route != nil {
		Announce(ctx, d.Session, &route.Spec)
	}
	return nil
}

// write plans again whenever another command has changed what the plan was made from.
func (d Deployer) write(ctx context.Context, makePlan func() ([]*plan.Step, error)) (steps []*plan.Step, err error) {
	err = plan.Retry(func() error {
		if steps, err = makePlan(); err != nil {
			return err
		}
		return d.To.Write(ctx, steps...)
	})
	return steps, err
}

// written returns the first object of a type among steps, or nil.
func written[T api.Object](steps []*plan.Step) (none T) {
	for _, step := range steps {
		if obj, ok := step.Object.(T); ok {
			return obj
		}
	}
	return none
}

func (d Deployer) planCreate(ctx context.Context, f *Function) (steps []*plan.Step, err error) {
	fn := &api.Function{ObjectMeta: metav1.ObjectMeta{Name: f.Name}}
	if err := cmp.Or(f.edit(fn), d.checkName(ctx, f.Name)); err != nil {
		return nil, err
	}
	switch {
	case f.Package != "":
		steps, err = d.usePackage(ctx, f, fn)
	case f.Code.HasFiles():
		steps, err = d.ownPackage(ctx, f, fn)
	}
	steps = append(steps, plan.Creating(fn, fmt.Sprintf("function '%s' created", fn.Name)))
	if err != nil || f.Route == nil {
		return steps, err
	}
	route := &api.HTTPTrigger{Spec: *f.Route}
	route.Spec.FunctionReference.Name = fn.Name
	api.Default(route)
	route.ObjectMeta, err = d.madeFor(ctx, api.KindHTTPTrigger, fn.Name)
	done := fmt.Sprintf("route created: %v %s -> %s", route.Spec.AllMethods(), route.Spec.Path(), fn.Name)
	return append(steps, plan.Creating(route, done)), err
}

// checkName refuses a name before anything is packed for it or named after it.
func (d Deployer) checkName(ctx context.Context, name string) error {
	sample := &api.Function{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: d.Namespace()}}
	sample.Spec.Environment.Name, sample.Spec.Package.PackageRef.Name = "any", "any"
	if err := api.Validate(sample); err != nil || !d.To.Live() {
		return err
	}
	switch _, err := d.To.Get(ctx, api.KindFunction, d.Namespace(), name); {
	case err == nil:
		return fmt.Errorf("function %q already exists in namespace %q\nChange it with: fission fn update %[1]s",
			name, d.Namespace())
	case !apierrors.IsNotFound(err):
		return err
	}
	return nil
}

func (d Deployer) usePackage(ctx context.Context, f *Function, fn *api.Function) ([]*plan.Step, error) {
	p, err := get[*api.Package](ctx, d, api.Reference{Name: f.Package})
	if apierrors.IsNotFound(err) && !d.To.Live() && f.Environment != "" {
		p, err = &api.Package{ObjectMeta: metav1.ObjectMeta{Name: f.Package}}, nil
		p.Spec.Environment.Name = f.Environment
	}
	if err != nil {
		return nil, err
	}
	if f.Environment != "" && f.Environment != p.Spec.Environment.Name {
		d.IO.Warnf("--env has no effect: the function takes its package's environment, %q", p.Spec.Environment.Name)
	}
	use(fn, p)
	return d.unchanged(p), nil
}

// unchanged makes a change conflict if a package that it counts on is changed or removed first.
func (d Deployer) unchanged(p *api.Package) []*plan.Step {
	if !d.To.Live() {
		return nil
	}
	return []*plan.Step{plan.Updating(p, "")}
}

func (d Deployer) ownPackage(ctx context.Context, f *Function, fn *api.Function) ([]*plan.Step, error) {
	environment, steps, err := d.ChooseEnvironment(ctx, f.Environment, f.Code.Main())
	if err != nil {
		return nil, err
	}
	p := &api.Package{}
	if _, err := d.fill(ctx, p, &f.Code, environment); err != nil {
		return nil, err
	}
	d.detectStart(fn, &f.Code, environment)
	p.ObjectMeta, err = d.madeFor(ctx, api.KindPackage, f.Name)
	use(fn, p)
	return append(steps, plan.Creating(p, fmt.Sprintf("Package '%s' created", p.Name))), err
}

func get[T api.Object](ctx context.Context, d Deployer, reference api.Reference) (none T, _ error) {
	obj, err := d.To.Get(ctx, api.KindOf(none), cmp.Or(reference.Namespace, d.Namespace()), reference.Name)
	if err != nil {
		return none, err
	}
	return obj.(T), nil
}

func use(fn *api.Function, p *api.Package) {
	fn.Spec.Package.PackageRef = api.PackageRef{Reference: api.Reference{Namespace: p.Namespace, Name: p.Name}}
	fn.Spec.Environment = p.Spec.Environment
}

// Announce tells someone at a terminal where a new route answers.
func Announce(ctx context.Context, s *session.Session, spec *api.HTTPTriggerSpec) {
	if !s.IO.ErrTerminal || spec.Host != "" {
		return
	}
	if status, err := s.Status(ctx); err == nil && status.RouterURL != "" {
		s.IO.Notef("It answers at %s", term.Bold(status.RouterURL+spec.Path()))
	}
}
