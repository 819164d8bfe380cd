// Package languages has the runtimes that only detect a project, build it and start its server. Each is one file.
package languages

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"fission.local/fission/internal/runtimes/apphost"
	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/internal/runtimes/frameworks"
	"fission.local/fission/internal/runtimes/node"
	"fission.local/fission/pkg/server/api"
)

// language is what differs between these runtimes.
type language struct {
	// Runtime has the name, the images, the manifests and the limits. The rest of it is filled in.
	descriptor.Runtime
	tool tool
	// images gives those for a version, which is "" if the project asks for none.
	images func(dir, version string) descriptor.Images
	// detect adds the way to start to a project whose framework does not give one.
	detect func(dir string, project *descriptor.Project) error
	// variables, if set, are for the build and for the app. Program is the tool, and dir the app's folder.
	variables func(program, dir string) map[string]string
	// programs is where the dependencies' programs are, in the app's folder.
	programs string
	// install fetches the dependencies and compiles.
	install func(ctx context.Context, b *descriptor.Build) error
	// hasAssets is set if a package.json beside the app is there to build its assets.
	hasAssets bool
	// server gives the command of a function that has none.
	server func(dir, entrypoint string) (string, error)
}

func (l language) runtime() *descriptor.Runtime {
	runtime := l.Runtime
	runtime.ServersOnly, runtime.Kinds, runtime.DefaultFile = true, []api.FunctionKind{api.App}, l.Manifests[0]
	runtime.Detect, runtime.Build, runtime.CommandVariables = l.find, l.build, l.commandVariables
	runtime.HasFunction = func(string) bool { return false }
	runtime.NeedsBuild = func(string) bool { return true }
	runtime.ImagesFor = func(dir string) descriptor.Images {
		version, _ := l.tool.asked(dir)
		images := l.images(dir, version)
		if images.Runtime == l.Image && images.Builder == l.BuilderImage {
			return descriptor.Images{}
		}
		return images
	}
	runtime.Program = l.program
	return &runtime
}

func (l language) find(dir string) (project descriptor.Project, err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return project, err
	}
	row := frameworks.Find(l.Name, dir)
	row.Describe(&project)
	project.Start = row.Start
	err = l.detect(dir, &project)
	return project, err
}

func (l language) build(ctx context.Context, b *descriptor.Build) (descriptor.Result, error) {
	result, row := descriptor.Result{Path: b.Root}, frameworks.Find(l.Name, b.Dir)
	program, lack := l.tool.find(b.Dir)
	if program == "" {
		return result, errors.New(lack)
	}
	if lack != "" {
		fmt.Fprintf(b.Log, "Warning: %s.\n", lack)
	}
	variables := map[string]string{}
	maps.Copy(variables, row.Variables)
	if l.variables != nil {
		maps.Copy(variables, l.variables(program, b.Dir))
	}
	own := b.Variables
	b.Variables = slices.Concat(row.BuildVariables, asList(variables), own,
		[]string{"PATH=" + filepath.Dir(program) + ":" + valueOf(own, "PATH")})
	err := l.install(ctx, b)
	if err == nil && l.hasAssets {
		err = buildAssets(ctx, *b)
	}
	if err == nil && row.Build != "" {
		err = b.Shell(ctx, b.Dir, row.Build)
	}
	if err != nil && lack != "" {
		err = fmt.Errorf("%w\n%s", err, lack)
	}
	if err == nil && row.Name != "" && l.hasAssets {
		err = os.RemoveAll(filepath.Join(b.Dir, "node_modules")) // What was built from them is all that is needed.
	}
	return result, err
}

// buildAssets runs the "build" script of a package.json, as Node's builder does.
func buildAssets(ctx context.Context, b descriptor.Build) error {
	if !(frameworks.Sign{Files: "package.json", Pattern: `"build"\s*:`}).Shows(b.Dir) {
		return nil
	}
	if _, err := b.Output(ctx, b.Cache, "node --version"); err != nil {
		return errors.New("package.json builds this app's assets, and the builder has no Node\nInstall it for an " +
			"embedded cluster. On Kubernetes, use a builder image with both languages (env update --builder), or --dockerfile")
	}
	_, err := node.Runtime().Build(ctx, &b)
	return err
}

func (l language) commandVariables(load *descriptor.Load) (path []string, variables map[string]string) {
	dir := apphost.Folder(load)
	variables = frameworks.Find(l.Name, dir).VariablesFor(load.Variables)
	if l.programs != "" {
		path = []string{filepath.Join(dir, l.programs)}
	}
	// A command that needs the program says that it is missing.
	if program, _ := l.tool.find(dir); program != "" {
		path = append(path, filepath.Dir(program))
		if l.variables != nil {
			for name, value := range l.variables(program, dir) {
				if load.Variables[name] == "" {
					variables[name] = value
				}
			}
		}
	}
	return path, variables
}

// program starts the server that the build has made.
func (l language) program(load *descriptor.Load) ([]string, error) {
	dir := apphost.Folder(load)
	if l.server == nil || api.FunctionKind(load.Kind) == api.PlainFunction {
		return nil, fmt.Errorf("the %s runtime runs servers, and this function has no command that starts one; "+
			"use fission deploy, or give --command", l.Name)
	}
	command, err := l.server(dir, load.Entrypoint)
	if err != nil {
		return nil, err
	}
	path, variables := l.commandVariables(load)
	maps.Copy(load.Variables, variables)
	load.Command = "exec " + command
	if port := frameworks.Find(l.Name, dir).Port; port != "" {
		load.Command = port + "=$PORT " + load.Command
	}
	for _, folder := range path {
		load.Command = "PATH=" + shellescape.Quote(folder) + ":$PATH; " + load.Command
	}
	return apphost.Program()
}

func has(dir, files string) bool { return frameworks.Sign{Files: files}.Shows(dir) }

func asList(variables map[string]string) (list []string) {
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		list = append(list, name+"="+variables[name])
	}
	return list
}

// valueOf is the last value of a variable, which is the one that counts.
func valueOf(variables []string, name string) (value string) {
	for _, variable := range variables {
		if rest, ok := strings.CutPrefix(variable, name+"="); ok {
			value = rest
		}
	}
	return value
}
