package edit

import (
	"cmp"
	"path/filepath"

	"fission.local/fission/internal/runtimes"
	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/pkg/cli/internal/code"
	"fission.local/fission/pkg/server/api"
)

// findApp returns what "fission deploy" would find, if the code is one folder with an app in it and no function.
func (c *Code) findApp(environment *api.Environment) (dir string, app descriptor.Project) {
	given, runtime := c.Main().Include, runtimes.Get(environment.Spec.Runtime.Builtin)
	if len(given) != 1 || !descriptor.IsFolder(given[0]) || runtime.Name == "" || runtime.HasFunction(given[0]) {
		return "", app
	}
	dir, absErr := filepath.Abs(given[0])
	found, err := runtimes.Detect(runtime.Name, dir)
	if cmp.Or(absErr, err) != nil || !found.IsApp() {
		return "", app // The build or the load says what is wrong.
	}
	return dir, found
}

// withWorkspace widens the source of an app that needs its siblings, and returns the app's folder in it.
func (c *Code) withWorkspace(source code.Input, environment *api.Environment) (_ code.Input, directory string) {
	dir, app := c.findApp(environment)
	directory, err := filepath.Rel(app.Root, dir)
	if len(source.Include) == 0 || app.Root == "" || err != nil {
		return source, ""
	}
	source.Dir, source.Include, source.Project = app.Root, append([]string{directory}, app.Include...), true
	return source, directory
}

// detectStart says on a function how its app starts, unless the user has.
func (d Deployer) detectStart(fn *api.Function, c *Code, environment *api.Environment) {
	spec := &fn.Spec
	if spec.Package.FunctionName != "" || spec.Command != "" || spec.Kind == api.PlainFunction {
		return
	}
	if _, app := c.findApp(environment); app.IsApp() && (app.Command == "" || spec.Kind == "") {
		spec.Package.FunctionName, spec.Command, spec.Kind = app.Entrypoint, app.Command, cmp.Or(spec.Kind, app.Kind)
		d.IO.Notef("Found %s, started by %s", cmp.Or(app.Framework, "an app"), cmp.Or(app.Command, app.Entrypoint, "main"))
	}
}
