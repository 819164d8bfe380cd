package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"fission.local/fission/internal/pack"
	"fission.local/fission/internal/runtimes/descriptor"
)

func needsBuild(path string) bool {
	if !descriptor.IsFolder(path) {
		return isTypeScript(path)
	}
	m, _ := readManifest(path) // Node reports a manifest that is broken.
	// The build is where Node's version is checked.
	return len(m.dependencies()) > 0 || m.Scripts["build"] != "" || m.Engines.Node != "" ||
		len(m.calledManagers("start")) > 0 || len(memberFolders(m)) > 0 ||
		slices.ContainsFunc(typeScriptFiles(path), func(file string) bool { return !isCompiled(file) })
}

// builder is one build of a project.
type builder struct {
	*descriptor.Build
	*project
	// lenient holds for a function in Fission's style. It does not fail for Node's version, or for TypeScript that it
	// does not start from. If it is Imported, it has never depended on its lock file or its build script either.
	lenient func() bool
	// inexact is set if the lock file could not be followed. That result is not cached.
	inexact bool
	// layer is the zip of the dependencies, and unpacked says whether they are on disk too.
	layer    string
	unpacked bool
}

func build(ctx context.Context, source *descriptor.Build) (descriptor.Result, error) {
	// esbuild reports real paths, so ours must be real too.
	root, err := filepath.EvalSymlinks(source.Root)
	if err != nil {
		return descriptor.Result{}, err
	}
	source.Root, source.Dir = root, filepath.Join(root, relative(source.Root, source.Dir))
	source.Has(source.Dir, manifestFile)
	b := &builder{Build: source, unpacked: true}
	if b.project, err = loadProject(b.Dir, b.Root); err == nil {
		err = b.run(ctx)
	}
	if err != nil {
		// The author knows files by their place in the package.
		return descriptor.Result{}, errors.New(strings.ReplaceAll(err.Error(), root+"/", ""))
	}
	if b.Site {
		return descriptor.Result{Path: b.Root}, dropDependencies(b.Root)
	}
	return descriptor.Result{Path: b.Root, Layer: b.layer}, nil
}

func (b *builder) run(ctx context.Context) error {
	// A package manager reports a dependency that is not in the archive. Nothing outside it may be built.
	b.packages = slices.DeleteFunc(b.packages, func(m *manifest) bool { return !contains(b.Root, m.dir) })
	b.tarballs = slices.DeleteFunc(b.tarballs, func(path string) bool { return !contains(b.Root, path) })
	b.lenient = sync.OnceValue(b.isPlainFunction)
	if b.app.exists {
		version, err := b.nodeVersion(ctx)
		if err != nil {
			return err
		}
		// These would have Node look for packages in Yarn's cache, and not where they are installed.
		for _, name := range []string{".pnp.cjs", ".pnp.js", ".pnp.loader.mjs"} {
			_ = os.Remove(filepath.Join(b.root.dir, name))
		}
		if err := b.provideCalledTools(ctx); err != nil {
			return err
		}
		if err := b.provideDependencies(ctx, version); err != nil {
			return err
		}
		if err := b.runBuildScripts(ctx); err != nil {
			return err
		}
	}
	return b.compile(ctx)
}

// fileOf returns the file that an entrypoint names, or "".
func (m *manifest) fileOf(entrypoint string) string {
	return cmp.Or(m.findScript(entrypoint), m.findScript(strings.TrimSuffix(entrypoint, filepath.Ext(entrypoint))))
}

// isPlainFunction reports whether the source is JavaScript in Fission's style, outside a workspace.
func (p *project) isPlainFunction() bool {
	starts, shape := p.app.bestScripts()
	// A function may have a "start" script, for trying it by hand.
	if p.root.dir != p.app.dir || shape != exportsHandler && p.app.Scripts["start"] != "" {
		return false
	}
	if len(starts) == 0 {
		starts, _ = p.starts()
	}
	return slices.ContainsFunc(starts, func(start descriptor.Start) bool {
		file := p.app.fileOf(start.Entrypoint)
		return start.Kind == "" && file != "" && !isTypeScript(file)
	})
}

func (b *builder) nodeVersion(ctx context.Context) (string, error) {
	version, err := installedVersion(ctx, b.Build)
	if err != nil {
		return "", err
	}
	warning, err := b.checkVersion(version)
	if warning != "" {
		b.warn(warning)
	}
	return version, b.unlessLenient(ctx, err)
}

func (b *builder) runBuildScripts(ctx context.Context) error {
	for _, m := range b.packages {
		script := m.Scripts["build"]
		if script == "" {
			continue
		}
		name := "build"
		// With maps, stacks name the source's lines.
		if regexp.MustCompile(`^tsc(?: (?:-p|--project) \S+)?$`).MatchString(script) &&
			!strings.Contains(readText(m.dir, "tsconfig.json"), "inlineSourceMap") {
			name += map[bool]string{true: " -- --sourceMap", false: " --sourceMap"}[b.managerFor(m).name == "npm"]
		}
		err := b.runScript(ctx, m, name)
		if b.Imported {
			err = b.unlessLenient(ctx, err)
		}
		if err != nil {
			return err
		}
		// These only speed up another build in the same folder.
		for _, cache := range []string{".next/cache", "node_modules/.cache"} {
			_ = os.RemoveAll(filepath.Join(m.dir, cache))
		}
	}
	return nil
}

func (b *builder) managerFor(m *manifest) manager {
	switch {
	case b.inexact:
		return plainNPM()
	case b.isMember(m):
		return managerOf(b.root)
	}
	return managerOf(m)
}

func (b *builder) runScript(ctx context.Context, m *manifest, nameAndArguments string) error {
	b.lenient() // It must judge the source before a script adds to it.
	manager := b.managerFor(m)
	if err := errors.Join(b.unpack(ctx), b.provideTools(ctx, manager)); err != nil {
		return err
	}
	// A bundler may copy all variables. The names stay, as a manager refuses settings that name a missing one.
	variables := slices.Clone(b.Variables)
	for _, variable := range b.AppVariables {
		if name, value, _ := strings.Cut(variable, "="); b.Secrets.Hide(value) != value {
			variables = append(variables, name+"="+b.Secrets.Hide(value))
		}
	}
	defer b.Use(variables)()
	if err := b.shell(ctx, m.dir, manager.name+" run "+nameAndArguments); err != nil {
		name, _, _ := strings.Cut(nameAndArguments, " ")
		return fmt.Errorf("the %q script of %s failed: %w", name, filepath.Join(m.dir, manifestFile), err)
	}
	return nil
}

func (b *builder) compile(ctx context.Context) error {
	files, entry := typeScriptFiles(b.Root), ""
	if len(files) == 0 {
		return nil
	}
	// If the entry cannot be told, the function may have an entrypoint or a command of its own.
	if starts, _ := b.starts(); len(starts) == 1 && isTypeScript(b.app.fileOf(starts[0].Entrypoint)) {
		entry = filepath.Join(b.app.dir, b.app.fileOf(starts[0].Entrypoint))
	} else if b.app.Scripts["build"] != "" {
		return nil // The script has dealt with the TypeScript.
	}
	// esbuild finds local packages, and a configuration that is extended, through node_modules.
	if len(b.packages) > 1 || strings.Contains(readText(b.app.dir, "tsconfig.json"), `"extends"`) {
		if err := b.unpack(ctx); err != nil {
			return err
		}
	}
	err := compileTypeScript(b.Root, files, entry, b.Log)
	if entry == "" {
		return b.unlessLenient(ctx, err)
	}
	return err
}

// unpack puts cached dependencies on disk. A build that runs no script is quicker without that.
func (b *builder) unpack(ctx context.Context) error {
	if b.unpacked {
		return nil
	}
	b.unpacked = true
	return pack.UnpackLayer(ctx, b.layer, b.Root)
}

func (b *builder) shell(ctx context.Context, dir, line string) error {
	// These spare a build the calls and notices that concern only a person at a terminal.
	defaults := append([]string{"npm_config_audit=false", "npm_config_fund=false", "NEXT_TELEMETRY_DISABLED=1", "HUSKY=0"},
		settingsFor(strings.Fields(line)[0])...)
	if strings.HasPrefix(line, "npm ") {
		defaults = append(defaults, "npm_config_loglevel=http")
	}
	if registry := b.Variable("npm_config_registry"); registry != "" {
		defaults = append(defaults, "pnpm_config_registry="+registry, "YARN_NPM_REGISTRY_SERVER="+registry)
	}
	return b.Shell(ctx, dir, line, defaults...)
}

func (b *builder) unlessLenient(ctx context.Context, err error) error {
	if err != nil && b.lenient() && ctx.Err() == nil {
		b.warn(strings.ReplaceAll(err.Error(), b.Root+"/", "") + ". The function is deployed all the same")
		return nil
	}
	return err
}

func (b *builder) warn(text string) { fmt.Fprintf(b.Log, "Warning: %s.\n", text) }
