package golang

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"go/version"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"golang.org/x/mod/modfile"

	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/internal/runtimes/gohost"
	"fission.local/fission/internal/script"
	"fission.local/fission/internal/textfile"
)

// What the builder adds to a function's module.
const (
	hostFolder = "fission_host"
	mainFile   = "fission_main.go"
	executable = "fission_function"
)

// compiler runs the go command for one module.
type compiler struct {
	*descriptor.Build
	// module and workspace are folders. Workspace is "" if there is none.
	module, workspace string
	flags             string
	variables         []string
}

// build makes an executable of each main package, which can run its main function or serve any of its handlers.
// A function is deployed as that alone, and an app with the files of its source.
func build(ctx context.Context, b *descriptor.Build) (descriptor.Result, error) {
	whole := descriptor.Result{Path: b.Root}
	programs, err := findPrograms(b.Dir)
	if err != nil {
		return whole, err
	}
	c, err := newCompiler(ctx, b)
	if err != nil {
		return whole, err
	}
	names := map[string]string{}
	for _, folder := range programs {
		dir := filepath.Join(b.Dir, folder)
		source := readSource(dir)
		if names[dir], err = c.compile(ctx, dir, source); err != nil {
			return whole, cmp.Or(c.checkVersion(ctx), err)
		}
		if folder == "." && !source.isApp() && !b.HasDirectory {
			return descriptor.Result{Path: filepath.Join(dir, executable)}, nil
		}
	}
	return whole, c.arrange(names)
}

// findPrograms also gives a lone file the extension that the compiler insists on.
func findPrograms(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var names []string
	found := false
	for _, entry := range entries {
		name, file := entry.Name(), filepath.Join(dir, entry.Name())
		names = append(names, name)
		if !entry.Type().IsRegular() || len(entries) > 1 && !strings.EqualFold(filepath.Ext(name), ".go") {
			continue
		}
		if head, _ := script.Head(file); script.Compiled(head) {
			return nil, errors.New("this is a compiled program or plugin, where Go source belongs. The Go builder compiles " +
				"the source, or what a build command leaves at $DEPLOY_PKG; for a program that is compiled already, " +
				"use the binary runtime")
		}
		found = true
		if err := os.Rename(file, strings.TrimSuffix(file, filepath.Ext(file))+".go"); err != nil {
			return nil, err
		}
	}
	switch programs := mainPackages(dir); {
	case len(programs) > 0:
		return programs, nil
	case found:
		return []string{"."}, nil // Compiling it shows what is wrong.
	}
	return nil, fmt.Errorf("there is no .go file at the top of the source or in cmd/NAME; it holds: %s",
		strings.Join(names, ", "))
}

func newCompiler(ctx context.Context, b *descriptor.Build) (c *compiler, err error) {
	hasModule := b.Has(b.Dir, "go.mod") || findAbove(b.Dir, b.Root, "go.mod") != ""
	c = &compiler{Build: b, module: cmp.Or(findAbove(b.Dir, b.Root, "go.mod"), b.Dir)}
	vendor := filepath.Join(c.module, "vendor")
	c.variables = []string{"CGO_ENABLED=0", "GOWORK=off"}
	b.Has(c.module, "go.work")
	// A workspace allows only its own choice of -mod.
	c.workspace = findAbove(c.module, b.Root, "go.work")
	switch {
	case c.workspace != "":
		c.variables[1] = "GOWORK=" + filepath.Join(c.workspace, "go.work")
	case descriptor.IsFolder(vendor):
		c.flags = " -mod=vendor"
	default:
		c.flags = " -mod=mod"
	}
	switch {
	case hasModule:
		err = c.removeByteOrderMarks()
	case descriptor.IsFolder(vendor):
		// Up to this version, Go takes a vendor folder from before modules as it is.
		err = errors.Join(os.RemoveAll(filepath.Join(vendor, "modules.txt")),
			os.WriteFile(filepath.Join(c.module, "go.mod"), []byte("module function\n\ngo 1.22\n"), 0o644))
	default:
		_, err = b.Output(ctx, c.module, "go mod init function", c.variables...)
	}
	return c, cmp.Or(err, os.CopyFS(filepath.Join(c.module, hostFolder), gohost.Source))
}

// manifests lists the files that say which Go the module needs.
func (c *compiler) manifests() []string {
	files := []string{filepath.Join(c.module, "go.mod")}
	if c.workspace != "" {
		files = append(files, filepath.Join(c.workspace, "go.work"))
	}
	return files
}

// removeByteOrderMarks is for the manifests, in which Go does not allow them.
func (c *compiler) removeByteOrderMarks() error {
	for _, file := range c.manifests() {
		text, err := textfile.Read(file)
		if err == nil {
			err = os.WriteFile(file, text, 0o644)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// compile returns the name that "go build" would give the program.
func (c *compiler) compile(ctx context.Context, dir string, source source) (name string, err error) {
	linking, err := c.chooseCgo(ctx, dir)
	if err != nil {
		return "", err
	}
	// Go decides which files belong to the package on this platform.
	const marker = "package:"
	const format = marker + `{{.Name}}|{{.ImportPath}}|{{with .Module}}{{.Path}}{{end}}|` +
		`{{join .GoFiles "|"}}|{{join .CgoFiles "|"}}`
	output, err := c.Output(ctx, dir, "go list"+c.flags+" -find -e -f '"+format+"'", c.variables...)
	if err != nil {
		return "", err
	}
	notices, line, _ := strings.Cut(output, marker)
	fmt.Fprint(c.Log, notices)
	line, _, _ = strings.Cut(line, "\n")
	fields := strings.Split(line+"|||", "|")
	packageName, importPath, module := fields[0], fields[1], fields[2]
	if packageName != "main" && packageName != "" {
		return "", fmt.Errorf("the source is `package %s`, and a function must be `package main`", packageName)
	}
	files := slices.DeleteFunc(fields[3:], func(file string) bool { return file == "" })
	hasMain, err := writeMain(dir, module+"/"+hostFolder, files)
	if err != nil {
		return "", err
	}
	id := gohost.BuildID
	if hasMain {
		id += mainMark
		if source.isApp() && !source.hasDefaultHandler() {
			id += appMark
		}
	}
	folder, _ := filepath.Rel(c.Dir, dir)
	fmt.Fprintln(c.Log, strings.TrimSuffix("$ go build ./"+folder, " ./."))
	// Without -trimpath, nothing compiled in one build's folder would be of use in the next.
	flags := " -ldflags='-s -w -buildid=" + id + linking + "'"
	if linking != "" {
		flags += " -tags=netgo,osusergo" // A static C library cannot look up hosts or users.
	}
	if c.DebugSource != "" {
		// The compiler's own -trimpath, coming last, gives the module's files the paths that they have in the editor.
		root, _ := filepath.EvalSymlinks(c.Root)
		flags = " -ldflags=-buildid=" + id + " " +
			shellescape.Quote(fmt.Sprintf(`-gcflags=%s/...=-N -l "-trimpath=%s=>%s"`, module, root, c.DebugSource))
	}
	line = "go build" + c.flags + " -trimpath -buildvcs=false" + flags + " -o " + executable
	return path.Base(importPath), c.Run(ctx, dir, line, c.Log, c.variables...)
}

// checkVersion explains a failure that comes from a Go that is too old, and cannot get a newer one by itself.
func (c *compiler) checkVersion(ctx context.Context) error {
	var probe strings.Builder
	if c.Run(ctx, c.module, "go list"+c.flags+" -m", &probe, c.variables...) == nil {
		return nil
	}
	probe.Reset()
	_ = c.Run(ctx, "/", "GOTOOLCHAIN=local go env GOVERSION", &probe) // Without an answer, nothing is older.
	installed := strings.TrimSpace(probe.String())
	for _, file := range c.manifests() {
		text, _ := os.ReadFile(file)
		parsed, _ := modfile.ParseLax(file, text, nil)
		if parsed == nil || parsed.Go == nil || !version.IsValid(installed) {
			continue
		}
		if wanted := parsed.Go.Version; version.Compare("go"+wanted, installed) > 0 {
			return fmt.Errorf("%s needs Go %s, and the environment has Go %s; lower its go line, or get that Go: "+
				"install it for an embedded cluster, or on Kubernetes run `fission env update NAME --builder golang:%[2]s`",
				filepath.Base(file), wanted, strings.TrimPrefix(installed, "go"))
		}
	}
	return nil
}
