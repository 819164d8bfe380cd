package node

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	esbuild "github.com/evanw/esbuild/pkg/api"
)

func isTypeScript(name string) bool {
	name = strings.ToLower(name)
	extension := filepath.Ext(name)
	return slices.Contains([]string{".ts", ".mts", ".cts", ".tsx"}, extension) && !strings.HasSuffix(name, ".d"+extension)
}

// withExtension gives the name of a TypeScript file's script. The extension plain is for ".ts" and ".tsx".
func withExtension(file, plain string) string {
	extension := filepath.Ext(file)
	stem := strings.TrimSuffix(file, extension)
	if fixed, ok := map[string]string{".mts": ".mjs", ".cts": ".cjs"}[strings.ToLower(extension)]; ok {
		return stem + fixed
	}
	return stem + plain
}

// isCompiled reports whether a TypeScript file came with its script, or a build script has made that.
func isCompiled(file string) bool { return exists(withExtension(file, ".js")) }

func typeScriptFiles(root string) (files []string) {
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && path != root && (entry.Name() == modulesDir || entry.Name()[0] == '.'):
			return fs.SkipDir
		case entry.Type().IsRegular() && isTypeScript(path):
			files = append(files, path)
		}
		return nil
	})
	return files
}

// compiler writes a script and a source map beside each TypeScript file. It does not bundle, so that __dirname and
// the names of files mean what they do in the source.
type compiler struct {
	root string
	// files are those to compile, with whether each belongs to a package of the type "module".
	files map[string]bool
	// entry is the file that the project starts from, or "" if that is not known to be TypeScript.
	entry string
	// allModules is set if the entry is an ES module, or it or what it imports needs the features of one.
	allModules bool

	mu      sync.Mutex
	imports map[string][]string
}

// compileTypeScript fails for an error in the entry or what that imports. Other files may be tests or a browser's code,
// so their errors are only shown, and thrown if the file is ever loaded.
func compileTypeScript(root string, files []string, entry string, log io.Writer) error {
	c := &compiler{root: root, entry: entry, files: map[string]bool{}, imports: map[string][]string{}}
	for _, file := range files {
		// In a project that starts from TypeScript, a script beside its source is a stale one.
		if !isCompiled(file) || entry != "" {
			c.files[file] = isInModulePackage(root, file)
		}
	}
	if len(c.files) == 0 {
		return nil
	}
	fmt.Fprintf(log, "Compiling TypeScript: %d files\n", len(c.files))
	c.allModules = c.files[entry]
	failures, err := c.compileAll()
	needed := c.reachable()
	for _, file := range slices.Sorted(maps.Keys(failures)) {
		fmt.Fprint(log, failures[file])
		if needed[file] {
			err = errors.Join(err, errors.New(strings.SplitN(failures[file], "\n", 2)[0]))
			continue
		}
		message, _ := json.Marshal(failures[file]) // A string always encodes.
		stub := fmt.Appendf(nil, "throw Object.assign(new SyntaxError(), { stack: %s });\n", message)
		err = errors.Join(err, os.WriteFile(c.output(file), stub, 0o644))
	}
	return err
}

func isInModulePackage(root, file string) bool {
	for dir := filepath.Dir(file); contains(root, dir); dir = filepath.Dir(dir) {
		if m, _ := readManifest(dir); m.exists {
			return m.Type == "module"
		}
	}
	return false
}

func (c *compiler) output(file string) string {
	if c.allModules && !c.files[file] {
		return withExtension(file, ".mjs")
	}
	return withExtension(file, ".js")
}

// compileAll returns the messages of each file that has errors.
func (c *compiler) compileAll() (failures map[string]string, err error) {
	failures = map[string]string{}
	for {
		// One build has one format and one extension.
		groups := map[buildFormat][]string{}
		for file, inModulePackage := range c.files {
			if extension := filepath.Ext(c.output(file)); failures[file] == "" {
				format := buildFormat{extension, extension == ".mjs" || extension == ".js" && inModulePackage}
				groups[format] = append(groups[format], file)
			}
		}
		var outputs []esbuild.OutputFile
		var problems, warnings []esbuild.Message
		for format, files := range groups {
			result := c.compile(format, files)
			outputs, problems = append(outputs, result.OutputFiles...), append(problems, result.Errors...)
			warnings = append(warnings, result.Warnings...)
		}
		if !c.allModules && slices.ContainsFunc(append(warnings, problems...), c.needsModule) {
			c.allModules = true
			continue
		}
		if len(problems) == 0 {
			for _, output := range outputs {
				err = errors.Join(err, os.WriteFile(output.Path, output.Contents, 0o644))
			}
			return failures, err
		}
		// esbuild gives no output after any error, so the files without one are compiled again.
		if err := c.record(problems, failures); err != nil {
			return failures, err
		}
	}
}

func (c *compiler) needsModule(message esbuild.Message) bool {
	return (message.ID == "empty-import-meta" || strings.HasPrefix(message.Text, "Top-level await")) &&
		(c.entry == "" || c.reachable()[filepath.Join(c.root, message.Location.File)])
}

// record fails for a problem that leaving out a file would not cure, such as one in tsconfig.json.
func (c *compiler) record(problems []esbuild.Message, failures map[string]string) error {
	earlier := maps.Clone(failures)
	for _, problem := range problems {
		at := problem.Location
		if at == nil {
			return errors.New(problem.Text)
		}
		file := filepath.Join(c.root, at.File)
		text := fmt.Sprintf("%s:%d:%d: %s\n    %.200s\n", at.File, at.Line, at.Column+1, problem.Text, at.LineText)
		if _, ours := c.files[file]; !ours || earlier[file] != "" {
			return errors.New(text)
		}
		failures[file] += text
	}
	return nil
}

type buildFormat struct {
	extension string
	module    bool
}

func (c *compiler) compile(format buildFormat, files []string) esbuild.BuildResult {
	options := esbuild.BuildOptions{
		EntryPoints: files, AbsWorkingDir: c.root, Outbase: c.root, Outdir: c.root,
		OutExtension: map[string]string{".js": format.extension},
		Platform:     esbuild.PlatformNode, Format: esbuild.FormatCommonJS, Target: esbuild.ES2022,
		Supported: map[string]bool{"import-attributes": true},
		// Only a bundling build resolves imports. The plugin then keeps each one out of the bundle.
		Bundle: true, TreeShaking: esbuild.TreeShakingFalse, KeepNames: true,
		Sourcemap: esbuild.SourceMapLinked, SourcesContent: esbuild.SourcesContentExclude,
		Plugins: []esbuild.Plugin{{Name: "imports", Setup: func(build esbuild.PluginBuild) {
			build.OnResolve(esbuild.OnResolveOptions{Filter: "."},
				func(args esbuild.OnResolveArgs) (esbuild.OnResolveResult, error) { return c.resolve(build, args), nil })
		}}},
	}
	if format.module {
		options.Format = esbuild.FormatESModule
	}
	return esbuild.Build(options)
}

// resolve turns an import as TypeScript allows it (without an extension, or through tsconfig's paths) into one that
// Node can follow. An empty result leaves the import to esbuild.
func (c *compiler) resolve(build esbuild.PluginBuild, args esbuild.OnResolveArgs) esbuild.OnResolveResult {
	if args.Kind == esbuild.ResolveEntryPoint || args.PluginData == c {
		return esbuild.OnResolveResult{}
	}
	found := build.Resolve(args.Path, esbuild.ResolveOptions{
		Importer: args.Importer, ResolveDir: args.ResolveDir, Kind: args.Kind, PluginData: c,
	})
	_, compiled := c.files[found.Path]
	isRelative, isRequire := strings.HasPrefix(args.Path, "."), args.Kind == esbuild.ResolveJSRequireCall
	unchanged := esbuild.OnResolveResult{Path: args.Path, External: true}
	switch {
	case len(found.Errors) > 0 && isRelative && args.Kind == esbuild.ResolveJSImportStatement:
		return esbuild.OnResolveResult{} // esbuild reports it, with its line.
	case len(found.Errors) > 0 || found.External || !contains(c.root, found.Path):
		return unchanged
	case strings.Contains(relative(c.root, found.Path), modulesDir+"/"):
		return unchanged
	case filepath.Ext(found.Path) == ".json" && !isRequire:
		return esbuild.OnResolveResult{} // It is copied in, as Node would need an import attribute.
	}
	target := found.Path
	if compiled || isTypeScript(target) {
		c.mu.Lock()
		c.imports[args.Importer] = append(c.imports[args.Importer], target)
		c.mu.Unlock()
		target = withExtension(target, ".js")
		if compiled {
			target = c.output(found.Path)
		}
	}
	return esbuild.OnResolveResult{Path: "./" + relative(filepath.Dir(args.Importer), target), External: true}
}

// reachable gives the entry and all that it imports.
func (c *compiler) reachable() map[string]bool {
	reached := map[string]bool{}
	for queue := []string{c.entry}; len(queue) > 0; queue = queue[1:] {
		if !reached[queue[0]] {
			reached[queue[0]] = true
			queue = append(queue, c.imports[queue[0]]...)
		}
	}
	return reached
}
