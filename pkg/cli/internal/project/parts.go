package project

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"fission.local/fission/pkg/cli/internal/plan"
	"fission.local/fission/pkg/cli/internal/serverless"
	"fission.local/fission/pkg/cli/internal/session"
	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/server/api"
)

// A folder may describe several functions: in another platform's file, or as a workspace with a site and a server.
// Each is then an App of its own, and they share one address and one change.

// parts is what an App knows of itself as such a project.
type parts struct {
	// stated is nil for an app that is one function.
	stated *serverless.Project
	// apps outlast a save in "fission dev", so that each says only once what it has found.
	apps map[string]*App
	// shown is the list of routes that the user has last seen.
	shown string
}

// readProject returns nil if the folder, or a flag, says that it is one function.
func (a *App) readProject() (*serverless.Project, error) {
	if a.alone || a.file != "" || a.Start.hasEntry() || a.Site.hasDirectory() || a.Image.Dockerfile != nil {
		return nil, nil
	}
	stated, err := serverless.Read(a.dir, a.Stage.Name)
	if stated == nil && err == nil {
		stated = a.readWorkspace()
	}
	return stated, err
}

func (a *App) nameOfPart(fn *serverless.Function) string {
	return specdir.Label(a.Name+"-"+fn.Name, a.Name)
}

// prepareParts reports whether the app is a project of several parts. One that was deployed as a single function
// stays so, since its settings and its data could not follow.
func (a *App) prepareParts(ctx context.Context) (bool, error) {
	stated := a.parts.stated
	if stated == nil {
		return false, nil
	}
	existing, found, err := lookUp[*api.Function](ctx, a.deployer, a.Name)
	if err != nil {
		return true, err
	}
	if found && (a.nameOfPart(stated.Functions[0]) != a.Name || a.keepsItsEntry(existing) && !isPart(existing)) {
		a.deployer.IO.Warnf("%s is not followed, as %q was deployed as one function\n"+
			"To deploy all that it describes, give another --name, or first run: fission fn delete %[2]s", stated.File, a.Name)
		a.alone, a.parts.stated = true, nil
		return false, nil
	}
	if a.Start.Kind != nil || a.Site.Fallback != nil || a.DevPath != nil && *a.DevPath != "" {
		return true, session.Usagef("%s says how its functions are called, so leave out --kind, --fallback and --url",
			stated.File)
	}
	_, err = a.currentParts(ctx)
	return true, err
}

// currentParts reads the project as it is now, and returns an App for each of its functions.
func (a *App) currentParts(ctx context.Context) (apps []*App, _ error) {
	stated, err := a.readProject()
	if err != nil {
		return nil, err
	} else if stated == nil {
		return nil, fmt.Errorf("%s no longer describes what to deploy; run the command again", a.parts.stated.File)
	}
	earlier := a.parts.apps
	a.parts.stated, a.parts.apps = stated, map[string]*App{}
	for _, fn := range stated.Functions {
		name := a.nameOfPart(fn)
		if a.parts.apps[name] != nil {
			return nil, fmt.Errorf("two functions of %s would both be named %q; rename one", stated.File, name)
		}
		part, err := a.newPart(ctx, fn)
		if err != nil {
			return nil, err
		}
		if old := earlier[name]; old != nil {
			part.found, part.foundProcesses, part.writesNote = old.found, old.foundProcesses, old.writesNote
			part.site.warnedOfPrefix = old.site.warnedOfPrefix
		}
		if len(apps) == 0 {
			part.Processes = a.Processes
		}
		a.parts.apps[name], apps = part, append(apps, part)
	}
	a.newEnvironment = nil
	for _, part := range apps {
		for _, step := range part.newEnvironment {
			if !slices.ContainsFunc(a.newEnvironment, func(other *plan.Step) bool { return other.Key() == step.Key() }) {
				a.newEnvironment = append(a.newEnvironment, step)
			}
		}
	}
	return apps, nil
}

func (a *App) newPart(ctx context.Context, fn *serverless.Function) (*App, error) {
	part := &App{
		Name: a.nameOfPart(fn), Environment: a.Environment, Writes: a.Writes, Router: a.Router, Stage: a.Stage,
		Build: a.Build, Image: ImageFlags{Dockerfile: new(""), Registry: a.Image.Registry},
		alone: true, site: siteState{stated: fn.Site, exclude: fn.Exclude}, EditState: a.EditState,
	}
	if fn.Entrypoint != "" {
		part.Start = StartFlags{Entrypoint: &fn.Entrypoint, Kind: &fn.Kind}
	}
	if err := part.Open(filepath.Join(a.shown, fn.Dir)); err != nil {
		return nil, err
	}
	part.named = a.named
	if fn.Language != "" {
		part.languages, part.unknown = []api.Builtin{fn.Language}, nil
	} else if site, _ := part.detectSite(); site != nil {
		part.Environment, part.Writes = "", WritesFlags{} // Those are for the server.
	}
	if cluster := a.deployed.cluster; cluster != nil {
		if err := part.KeepDeployed(ctx, *cluster, a.deployer); err != nil {
			return nil, err
		}
	}
	existing, found, err := lookUp[*api.Function](ctx, a.deployer, part.Name)
	if err == nil && found && a.belongsToAnother(existing) {
		err = fmt.Errorf("function %q exists, and belongs to another app\nGive this one another name with --name", part.Name)
	}
	return part, cmp.Or(err, part.Prepare(ctx, a.deployer))
}

func (a *App) belongsToAnother(obj api.Object) bool {
	return a.deployer.To.Live() && a.owner().Owns(obj) && specdir.DeploymentOf(obj) != a.owner()
}

// whole is all that a project of several parts becomes.
type whole struct {
	parts    []*objects
	triggers []api.Object
	// dropped are the triggers that the project no longer has.
	dropped  []api.Object
	warnings []string
}

func (a *App) readParts(ctx context.Context) (*whole, error) {
	w := &whole{}
	apps, err := a.currentParts(ctx)
	if err != nil {
		return w, err
	}
	live, err := a.listLive(ctx)
	if err != nil {
		return w, err
	}
	address := a.projectAddress(slices.Concat(live.routes, a.deployed.routes))
	for i, part := range apps {
		stated := a.parts.stated.Functions[i]
		part.Address = address
		part.EditFunction = func(fn *api.Function) error {
			applyStated(fn, stated, address.Prefix, live.functions)
			if a.EditFunction == nil {
				return nil
			}
			return a.EditFunction(fn)
		}
		o, err := part.read(ctx)
		w.parts = append(w.parts, o)
		if err != nil {
			return w, err
		}
		// A Procfile's commands run once for the project, however many functions share its folder.
		if slices.ContainsFunc(apps[:i], func(other *App) bool { return other.dir == part.dir }) {
			o.function.Spec.Release, o.function.Spec.Workers = "", nil
		}
		if err := a.addTriggers(ctx, w, part.Name, stated, address, live); err != nil {
			return w, err
		}
	}
	a.findDropped(ctx, w, live)
	if skipped := a.parts.stated.Skipped; len(skipped) > 0 {
		w.warnings = append(w.warnings, fmt.Sprintf("these parts of %s are not deployed:\n  %s",
			a.parts.stated.File, strings.Join(skipped, "\n  ")))
	}
	a.noteRoutes(address)
	return w, nil
}

func (a *App) noteRoutes(address Address) {
	var lines []string
	for _, fn := range a.parts.stated.Functions {
		for _, route := range fn.Routes {
			line := fmt.Sprintf("%s goes to %s", route, a.nameOfPart(fn))
			if route.Prefix && route.Path != "" && !route.KeepPrefix {
				line += ", which sees the path without " + route.Path
			}
			lines = append(lines, line)
		}
		for _, timer := range fn.Timers {
			lines = append(lines, fmt.Sprintf("%q calls %s", timer.Cron, a.nameOfPart(fn)))
		}
	}
	text := fmt.Sprintf("From %s%s:\n  %s", a.parts.stated.File,
		strings.TrimSuffix(", under "+address.Prefix, ", under "), strings.Join(lines, "\n  "))
	if len(lines) > 1 && text != a.parts.shown {
		a.parts.shown = text
		a.deployer.IO.Notef("%s", text)
	}
}

func (a *App) loadParts(ctx context.Context) (*specdir.Directory, error) {
	directory := &specdir.Directory{Root: a.dir, Namespace: a.deployer.Namespace(), Deployment: a.owner(), Stage: a.Stage}
	w, err := a.readParts(ctx)
	if err == nil && a.DevPath != nil { // A save may have added a function in another language.
		err = a.CreateEnvironment(ctx)
	}
	if err != nil {
		directory.Uploads = []*specdir.Upload{{Name: a.Name, Include: []string{"."}, Project: true}}
		return directory, err
	}
	var all []api.Object
	for _, o := range w.parts {
		at := slices.IndexFunc(directory.Uploads, func(other *specdir.Upload) bool {
			return other.RootDir == o.input.Dir && slices.Equal(other.Include, o.input.Include)
		})
		if at < 0 {
			at = len(directory.Uploads)
			directory.Uploads = append(directory.Uploads, &specdir.Upload{
				Name: o.function.Name, RootDir: o.input.Dir, Include: o.input.Include, Exclude: o.input.Exclude, Project: true,
			})
		}
		*o.archive = directory.Uploads[at].Archive()
		all = append(all, o.pkg, o.function)
	}
	for _, obj := range append(all, w.triggers...) {
		obj.SetNamespace(directory.Namespace)
		a.Stage.Mark(obj)
		api.Default(obj)
		directory.Documents = append(directory.Documents, &specdir.Document{Object: obj})
	}
	directory.Dropped = w.dropped
	for _, warning := range w.warnings {
		directory.Warnings = append(directory.Warnings, specdir.Problem{Message: warning})
	}
	if err := directory.Check(false); err != nil {
		return directory, err
	}
	return directory, directory.Pack()
}

func (a *App) saveParts(ctx context.Context) error {
	w, err := a.readParts(ctx)
	if err != nil {
		return err
	}
	var all []api.Object
	for _, o := range w.parts {
		if *o.archive, err = a.deployer.To.Archive(ctx, o.input); err != nil {
			return err
		}
		a.parts.apps[o.function.Name].noteKept(o.function)
		all = append(all, o.pkg, o.function)
	}
	for _, warning := range w.warnings {
		a.deployer.IO.Warnf("%s", warning)
	}
	return a.write(ctx, append(all, w.triggers...))
}
