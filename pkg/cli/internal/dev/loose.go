package dev

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/internal/runtimes"
	"fission.local/fission/pkg/cli/internal/code"
	"fission.local/fission/pkg/cli/internal/command"
	"fission.local/fission/pkg/cli/internal/deploy"
	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/server/api"
)

// looseCode is a file or a folder without specs. It makes some up: a function, with a package
// and a route of its own.
type looseCode struct {
	*command.Factory
	name, entrypoint, url string
	environment           api.Reference

	input code.Input
	// named is set if the user chose the name, and so means any function that has it.
	named, folder bool
	language      api.Builtin
}

func looseDeployment() specdir.Deployment { return specdir.Deployment{Name: "dev", UID: "dev"} }

// open finds what it can without a cluster, which may take long to start.
func (l *looseCode) open(path string, folder bool) error {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	base := filepath.Base(absolute)
	if l.folder = folder; folder {
		l.input = code.Input{Dir: path, Include: []string{"."}, Exclude: []string{"__pycache__", ".venv"}}
	} else {
		l.input = code.Input{Dir: filepath.Dir(path), Include: []string{base}}
		base = strings.TrimSuffix(base, filepath.Ext(base))
	}
	l.named, l.name = l.name != "", cmp.Or(l.name, command.Label(base, "function"))
	if l.language, err = code.Language(l.input); l.environment.Name != "" {
		return nil
	} else if err != nil && folder {
		return fmt.Errorf("%w\nOr start a project with: fission new NAME", err)
	}
	return err
}

func (l *looseCode) prepare(ctx context.Context) error {
	existing, err := l.existing(ctx)
	switch {
	case err != nil:
		return err
	case existing.UID == "" || looseDeployment().Owns(existing) && !l.named:
	case !l.named:
		return fmt.Errorf("function %q exists, and dev did not make it\nTo replace its code, add --name %[1]s; to leave it alone, give another name", l.name)
	case existing.Spec.Executor() == api.Container:
		return fmt.Errorf("function %q runs an image, not code\nGive another name with --name", l.name)
	case l.environment.Name == "" && existing.Spec.Environment.Namespace == l.Namespace():
		l.environment = existing.Spec.Environment
	}
	d, err := deploy.InCluster(ctx, l.Session)
	if err != nil {
		return err
	}
	environment, steps, err := d.ChooseEnvironment(ctx, l.environment.Name, l.input)
	if err != nil {
		return err
	}
	l.environment = api.Reference{Namespace: l.Namespace(), Name: environment.Name}
	l.language = cmp.Or(environment.Spec.Runtime.Builtin, l.language)
	if err := d.To.Write(ctx, steps...); !apierrors.IsAlreadyExists(err) {
		return err
	}
	return nil
}

// existing returns an empty function if there is none.
func (l *looseCode) existing(ctx context.Context) (*api.Function, error) {
	function, err := command.Get[*api.Function](ctx, l.Factory, l.name)
	if apierrors.IsNotFound(err) {
		return &api.Function{}, nil
	}
	return function, err
}

// load starts from the function as it is, so that the settings of "fn update" last.
func (l *looseCode) load(ctx context.Context) (*specdir.Directory, error) {
	upload := &specdir.Upload{Name: l.name, Include: l.input.Include, Exclude: l.input.Exclude}
	directory := &specdir.Directory{Root: l.input.Dir, Namespace: l.Namespace(), Deployment: looseDeployment(), Uploads: []*specdir.Upload{upload}}
	existing, err := l.existing(ctx)
	if err != nil {
		return directory, err
	}
	pkg := &api.Package{ObjectMeta: l.partOfFunction(), Spec: api.PackageSpec{Environment: l.environment}}
	if l.needsBuild() {
		pkg.Spec.Source = upload.Archive()
	} else {
		pkg.Spec.Deployment = upload.Archive()
	}
	for _, obj := range []api.Object{pkg, l.function(existing, pkg), l.route()} {
		obj.SetNamespace(directory.Namespace)
		api.Default(obj)
		directory.Documents = append(directory.Documents, &specdir.Document{Object: obj})
	}
	if err := directory.Check(false); err != nil {
		return directory, err
	}
	return directory, directory.Pack()
}

func (l *looseCode) partOfFunction() metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: fmt.Sprintf("%.59s-dev", l.name), Annotations: map[string]string{api.OwnerAnnotation: l.name}}
}

func (l *looseCode) function(existing *api.Function, pkg *api.Package) *api.Function {
	spec := existing.Spec
	if l.entrypoint != "" || spec.Environment != l.environment {
		spec.Package.FunctionName = l.entrypoint
	}
	spec.Environment, spec.Package.PackageRef = l.environment, api.PackageRef{Reference: api.Reference{Name: pkg.Name}}
	return &api.Function{ObjectMeta: metav1.ObjectMeta{Name: l.name, Labels: existing.Labels, Annotations: existing.Annotations}, Spec: spec}
}

func (l *looseCode) route() *api.HTTPTrigger {
	spec := api.HTTPTriggerSpec{FunctionReference: api.FunctionReference{Name: l.name}, Methods: everyMethod()}
	if strings.Contains(l.url, "{") {
		spec.RelativeURL = l.url
	} else {
		spec.Prefix = cmp.Or(l.url, l.name)
	}
	return &api.HTTPTrigger{ObjectMeta: l.partOfFunction(), Spec: spec}
}

// needsBuild is false wherever it can be, as a build makes each save slower.
func (l *looseCode) needsBuild() bool {
	path := l.input.Dir
	if !l.folder {
		path = filepath.Join(path, l.input.Include[0])
	}
	return runtimes.Get(cmp.Or(l.language, api.Binary)).NeedsBuild(path)
}
