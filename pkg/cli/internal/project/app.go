// Package project turns a user's folder into the objects that run it, and publishes them once they are known to
// load. "fission deploy" does that once, and "fission dev" on each save.
package project

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"

	"fission.local/fission/pkg/cli/internal/code"
	"fission.local/fission/pkg/cli/internal/edit"
	"fission.local/fission/pkg/cli/internal/plan"
	"fission.local/fission/pkg/cli/internal/processes"
	"fission.local/fission/pkg/cli/internal/session"
	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/cli/internal/stage"
	"fission.local/fission/pkg/server/api"
)

// App is a folder or a file without specs. It becomes a function with a package and a route of its own.
// Open, Prepare and Load are called in that order. What no field names stays as the function has it.
type App struct {
	// Name and Environment default to the name of the path, and to the code's language.
	Name, Environment string
	Start             StartFlags
	Writes            WritesFlags
	Processes         processes.Set
	Image             ImageFlags
	Site              SiteFlags
	// Address is where it is to be served. If that is zero, a new route gets the Router's default.
	Address Address
	Router  Router
	// Stage, if it has a name, marks the objects and gives a new route its host.
	Stage stage.Stage
	// DevPath, if set, serves a plain function under this path or, if that is "", under its name. An app keeps
	// its usual route unless a path is given.
	DevPath *string
	// Build builds the code even if it seems to need none.
	Build bool
	// EditFunction and EditRoute, if set, apply further flags.
	EditFunction func(*api.Function) error
	EditRoute    func(*api.HTTPTrigger) error
	// EditState, if set, applies the flags of keyed state.
	EditState func(*api.FunctionSpec) error

	deployer edit.Deployer
	deployed deployed
	site     siteState
	parts    parts
	// alone keeps the folder from being read as a project of several parts.
	alone bool
	// dir is absolute, and shown is the same folder as the user named it.
	dir, shown string
	// file is the name of the one file in it that is meant, if any.
	file string
	// named is set if the user chose the name, and so means any function that has it.
	named bool
	// languages are those that the code may be in, and language is the one that runs it.
	languages []api.Builtin
	language  api.Builtin
	// unknown says why no runtime can run it, and foreign names a language that has none.
	unknown error
	foreign string
	// needsImage is set if only a Dockerfile could start it. Dockerfile is the one that is built, as a path from dir.
	needsImage           bool
	dockerfile, registry string
	// newEnvironment creates the environment, if that does not exist yet.
	newEnvironment []*plan.Step
	// found is the last description of the code that was shown.
	found, foundProcesses string
	// writesNote is the last one shown. The two flags are for LearnFrom, which may run beside Load.
	writesNote              string
	refusesByDefault, wrote atomic.Bool
}

// SpecsOf returns the spec directory that a path is or has, or "".
func SpecsOf(path string) string {
	for _, specs := range []string{filepath.Join(path, specdir.DefaultPath), path} {
		if info, err := os.Stat(specs); err == nil && info.IsDir() && specdir.Exists(specs) {
			return specs
		}
	}
	return ""
}

// Open finds what it can without a cluster, which may take long to start.
func (a *App) Open(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return fmt.Errorf("%w\nName a file or a folder, or start a project with: fission new NAME", err)
	}
	if a.dir, err = filepath.Abs(path); err != nil {
		return err
	}
	base := filepath.Base(a.dir)
	a.shown = path
	if !info.IsDir() {
		a.shown = filepath.Dir(path)
		a.dir, a.file, base = filepath.Dir(a.dir), base, strings.TrimSuffix(base, filepath.Ext(base))
	}
	a.named, a.Name = a.Name != "", cmp.Or(a.Name, specdir.Label(base, "function"))
	if err := a.findLanguages(path); err != nil {
		return err
	}
	if a.parts.stated, err = a.readProject(); err != nil {
		return err
	}
	if a.file == "" && (a.Image.Dockerfile != nil || foundDockerfile(a.dir) != "") || a.parts.stated != nil ||
		a.unknown != nil && a.mayBeSite() {
		return nil // Prepare decides.
	}
	return a.unknown
}

// DefaultSpecs is where the specs of an opened app go.
func (a *App) DefaultSpecs() string { return filepath.Join(a.shown, specdir.DefaultPath) }

// input is the app's own files.
func (a *App) input() code.Input {
	if a.file != "" {
		return code.Input{Dir: a.dir, Include: []string{a.file}}
	}
	return code.Input{Dir: a.dir, Include: []string{"."}, Project: true}
}

// owner marks the objects of all apps. Its uid is stored in them, so it must not change.
func (a *App) owner() specdir.Deployment {
	return specdir.Deployment{Name: a.Name, UID: specdir.AppUID}
}

// Prepare chooses the environment, and refuses to replace a function that was made in another way.
func (a *App) Prepare(ctx context.Context, d edit.Deployer) error {
	a.deployer = d
	if len(validation.IsDNS1123Label(a.Name)) > 0 {
		return session.Usagef(`--name takes up to 63 lower-case letters, digits and "-", as in %q`,
			specdir.Label(a.Name, "shop"))
	}
	if several, err := a.prepareParts(ctx); several {
		return err
	}
	existing, found, err := lookUp[*api.Function](ctx, d, a.Name)
	switch {
	case err != nil:
		return err
	case found && d.To.Live() && !a.owner().Owns(existing) && !a.named:
		return fmt.Errorf("function %q exists, and neither deploy nor dev made it\n"+
			"To replace its code, add --name %[1]s; to leave it alone, give another name", a.Name)
	}
	if plain, err := a.prepareSite(existing); plain || err != nil {
		return err
	}
	if err := a.chooseDockerfile(existing, found); err != nil {
		return err
	}
	switch current := existing.Spec.Environment; {
	case a.dockerfile != "":
		return a.prepareImage(ctx, existing)
	case found && existing.Spec.Executor() == api.Container && existing.Annotations[dockerfileAnnotation] == "":
		return fmt.Errorf("function %q runs an image, not code\nGive another name with --name", a.Name)
	case a.unknown != nil:
		return a.unknown
	case a.Environment == "" && current.Name != "" && a.suits(ctx, current) && !a.followsVersion(current.Name):
		a.Environment = current.Name
	case a.Environment == "" && len(a.languages) > 1:
		var choices string
		for _, language := range a.languages {
			choices += "\n  --env " + string(language)
		}
		return fmt.Errorf("%s has code in several languages. Choose the one that serves requests:%s", a.dir, choices)
	}
	var environment *api.Environment
	if a.Environment == "" {
		environment, a.newEnvironment, err = a.environmentOfVersion(ctx)
	} else {
		environment, a.newEnvironment, err = d.ChooseEnvironment(ctx, a.Environment, a.input())
	}
	if err != nil {
		return err
	}
	a.Environment, a.language = environment.Name, environment.Spec.Runtime.Builtin
	if a.language == "" && len(a.languages) == 1 {
		a.language = a.languages[0]
	}
	return code.CheckLanguage(a.file, environment)
}

func (a *App) routeName() string { return edit.NameFor(api.KindHTTPTrigger, a.Name) }

// CreateEnvironment makes the environment that Prepare chose, unless it exists.
func (a *App) CreateEnvironment(ctx context.Context) error {
	for _, step := range a.newEnvironment {
		step.Done = ""
		a.Stage.Mark(step.Object)
		if err := a.deployer.To.Write(ctx, step); err == nil {
			a.deployer.IO.Notef("Created environment %q", step.Object.GetName())
		} else if !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	return nil
}

// lookUp returns an empty object if there is none.
func lookUp[T api.Object](ctx context.Context, d edit.Deployer, name string) (obj T, found bool, err error) {
	stored, err := d.To.Get(ctx, api.KindOf(obj), d.Namespace(), name)
	if err == nil {
		return stored.(T), true, nil
	} else if apierrors.IsNotFound(err) {
		err = nil
	}
	return api.KindOf(obj).New().(T), false, err
}
