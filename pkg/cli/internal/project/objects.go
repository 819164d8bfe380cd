package project

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/internal/runtimes"
	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/pkg/cli/internal/code"
	"fission.local/fission/pkg/cli/internal/edit"
	"fission.local/fission/pkg/cli/internal/plan"
	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

// objects is what an app becomes, with its code not yet packed.
type objects struct {
	input code.Input
	// archive is the field of the package that is to hold the code.
	archive  *api.Archive
	pkg      *api.Package
	function *api.Function
	route    *api.HTTPTrigger
}

func (o *objects) all() []api.Object {
	if o.function.Spec.Kind == api.Worker {
		return []api.Object{o.pkg, o.function}
	}
	return []api.Object{o.pkg, o.function, o.route}
}

// Load reads and packs the app as it is now. Close the directory, which names what to watch even beside an error.
func (a *App) Load(ctx context.Context) (*specdir.Directory, error) {
	if a.dockerfile != "" {
		return a.loadImage(ctx)
	}
	if a.parts.stated != nil {
		return a.loadParts(ctx)
	}
	o, err := a.read(ctx)
	upload := &specdir.Upload{Name: a.Name, Include: o.input.Include, Exclude: o.input.Exclude, Project: o.input.Project}
	directory := &specdir.Directory{
		Root: o.input.Dir, Namespace: a.deployer.Namespace(), Deployment: a.owner(), Uploads: []*specdir.Upload{upload},
		Stage: a.Stage,
	}
	if err != nil {
		return directory, err
	}
	*o.archive = upload.Archive()
	for _, obj := range o.all() {
		obj.SetNamespace(directory.Namespace)
		a.Stage.Mark(obj)
		api.Default(obj)
		directory.Documents = append(directory.Documents, &specdir.Document{Object: obj})
	}
	if err := directory.Check(false); err != nil {
		return directory, err
	}
	return directory, directory.Pack()
}

// Save writes the app to a destination that is spec files, in place of what an earlier Save wrote.
func (a *App) Save(ctx context.Context) error {
	if a.parts.stated != nil {
		return a.saveParts(ctx)
	}
	o, err := a.read(ctx)
	if err != nil {
		return err
	}
	if *o.archive, err = a.deployer.To.Archive(ctx, o.input); err != nil {
		return err
	}
	a.noteKept(o.function)
	return a.write(ctx, o.all())
}

func (a *App) write(ctx context.Context, all []api.Object) error {
	steps := a.newEnvironment
	for _, obj := range all {
		write := plan.Creating
		if _, err := a.deployer.To.Get(ctx, api.KindOf(obj), a.deployer.Namespace(), obj.GetName()); err == nil {
			obj.SetNamespace(a.deployer.Namespace())
			write = plan.Updating
			api.Default(obj)
		}
		steps = append(steps, write(obj, ""))
	}
	return a.deployer.To.Write(ctx, steps...)
}

// IsApp reports whether an opened folder holds a program that serves requests by itself.
func (a *App) IsApp() bool {
	return slices.ContainsFunc(a.languages, func(language api.Builtin) bool {
		found, _ := runtimes.Detect(language, a.dir)
		return found.IsApp() || slices.ContainsFunc(found.Candidates, descriptor.Start.IsApp)
	})
}

// read starts from the objects as they are, so that what "fn update" and "route update" have set lasts.
func (a *App) read(ctx context.Context) (*objects, error) {
	o := &objects{input: a.input(), pkg: &api.Package{}}
	var found descriptor.Project
	var failure error
	detect := a.detector()
	if a.file == "" {
		found, failure = detect(a.language)
		found, failure = withoutWeb(a.dir, found, failure)
	}
	if found.Root != "" {
		directory, err := filepath.Rel(found.Root, a.dir)
		if err != nil {
			return o, err
		}
		o.pkg.Spec.Directory = directory
		o.input.Dir, o.input.Include = found.Root, append([]string{directory}, found.Include...)
	}
	existing, _, err := lookUp[*api.Function](ctx, a.deployer, a.Name)
	if err != nil {
		return o, err
	}
	if a.deployed.function != nil {
		existing = a.deployed.function.DeepCopy()
	}
	o.function = &api.Function{ObjectMeta: statedMeta(a.Name, existing), Spec: existing.Spec}
	o.function.Spec.Debug = api.Debug{} // A "fission dev" that was killed may have left it.
	isSite, err := a.applySite(o, found, detect)
	if err == nil && !isSite {
		err = a.applyStart(o.function, found, failure)
	}
	if err != nil {
		return o, err
	}
	if err := a.applyWrites(ctx, o.function, found); err != nil {
		return o, err
	}
	if err := a.applyState(o.function); err != nil {
		return o, err
	}
	if o.pkg.ObjectMeta, err = a.packageMeta(ctx, existing); err != nil {
		return o, err
	}
	o.pkg.Spec.Environment = api.Reference{Name: a.Environment}
	o.function.Spec.Environment = o.pkg.Spec.Environment
	o.function.Spec.Package.PackageRef = api.PackageRef{Reference: api.Reference{Name: o.pkg.Name}}
	o.archive = &o.pkg.Spec.Deployment
	if a.site.plain == nil && (isSite || a.needsBuild(found)) {
		o.archive = &o.pkg.Spec.Source
	}
	if o.route, err = a.route(ctx, isSite || startOf(o.function).IsApp()); err == nil && a.EditRoute != nil {
		err = a.EditRoute(o.route)
	}
	if err == nil {
		a.warnOfPrefix(o.function, o.route.Spec.Prefix)
	}
	if err == nil && a.EditFunction != nil {
		err = a.EditFunction(o.function)
	}
	if err == nil {
		err = a.applyProcesses(o.function, found)
	}
	return o, err
}

// needsBuild is false wherever it can be, as a build makes each save slower.
func (a *App) needsBuild(found descriptor.Project) bool {
	return a.Build || found.Root != "" ||
		runtimes.Get(cmp.Or(a.language, api.Binary)).NeedsBuild(filepath.Join(a.dir, a.file))
}

func statedMeta(name string, existing api.Object) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{Name: name, Labels: existing.GetLabels(), Annotations: existing.GetAnnotations()}
	if meta.Annotations == nil {
		meta.Annotations = map[string]string{}
	}
	return meta
}

// packageMeta keeps the function's package if it is the function's alone or in the specs, or else names a new one.
func (a *App) packageMeta(ctx context.Context, fn *api.Function) (_ metav1.ObjectMeta, err error) {
	var p *api.Package
	var found bool
	if name := fn.Spec.Package.PackageRef.Name; name != "" {
		p, found, err = lookUp[*api.Package](ctx, a.deployer, name)
	}
	if err == nil && (!found || a.deployer.To.Live()) {
		p, err = a.deployer.PackageFor(ctx, a.Name, p)
	}
	return edit.MarkFor(statedMeta(p.Name, p), a.Name), err
}

func (a *App) route(ctx context.Context, isApp bool) (*api.HTTPTrigger, error) {
	underPath := a.DevPath != nil && (*a.DevPath != "" || !isApp)
	wanted := a.routeName()
	if underPath {
		wanted = api.DevRouteName(a.Name)
	}
	if a.deployed.route != nil {
		wanted = a.deployed.route.Name
	}
	route, err := a.ownRoute(ctx, wanted)
	if err != nil {
		return nil, err
	}
	if underPath && route.Spec.Access.Unstated() {
		route.Spec.Access.Inherit = true
	}
	switch spec := &route.Spec; {
	case underPath && strings.Contains(*a.DevPath, "{"):
		spec.RelativeURL, spec.Prefix = *a.DevPath, ""
	case underPath:
		Address{Prefix: cmp.Or(*a.DevPath, a.Name)}.applyTo(spec)
	case a.Stage.Name != "" && (a.Address != Address{} || spec.Path() == ""):
		Address{cmp.Or(a.Address.Host, a.Stage.Host(a.Name)), a.Address.Prefix}.applyTo(spec)
	case a.Stage.StatesHost():
		spec.Host = a.Stage.Host(a.Name)
	case a.Address != Address{}:
		a.Address.applyTo(spec)
	case spec.Path() == "":
		a.Router.defaultAddress(a.Name).applyTo(spec)
	}
	return route, nil
}

// ownRoute returns the route that was made for the app, or a new one without a path. It numbers the wanted name
// while that belongs to another route.
func (a *App) ownRoute(ctx context.Context, wanted string) (*api.HTTPTrigger, error) {
	for attempt := 1; ; attempt++ {
		name := edit.Numbered(wanted, attempt)
		route, found, err := lookUp[*api.HTTPTrigger](ctx, a.deployer, name)
		if !found {
			route.Spec.FunctionReference.Name, route.Spec.Methods = a.Name, []string{api.AnyMethod}
			if a.deployed.route != nil {
				route = a.deployed.route.DeepCopy()
			}
		}
		if !found || view.Calls(route, a.Name) && (a.owner().Owns(route) || !a.deployer.To.Live()) {
			return &api.HTTPTrigger{ObjectMeta: edit.MarkFor(statedMeta(name, route), a.Name), Spec: route.Spec}, err
		}
	}
}
