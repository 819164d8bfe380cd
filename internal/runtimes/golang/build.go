package golang

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/internal/runtimes/gohost"
	"fission.local/fission/internal/script"
)

// What the builder adds to a function's module.
const (
	hostFolder = "fission_host"
	mainFile   = "fission_main.go"
	executable = "fission_function"
)

// build makes one executable that can serve any of the package's handlers.
func build(ctx context.Context, b *descriptor.Build) (descriptor.Result, error) {
	project := b.Dir
	result := descriptor.Result{Path: filepath.Join(project, executable)}
	if err := findGoFiles(project); err != nil {
		return result, err
	}
	variables := []string{"CGO_ENABLED=0"}
	mode := "" // A workspace allows only its own.
	if !b.Has(project, "go.work") {
		variables, mode = append(variables, "GOWORK=off"), " -mod=mod"
		if descriptor.IsFolder(filepath.Join(project, "vendor")) {
			mode = " -mod=vendor"
		}
	}
	if err := ensureModule(ctx, b, project, variables); err != nil {
		return result, err
	}
	module, files, err := listGoPackage(ctx, b, project, mode, variables)
	if err != nil {
		return result, err
	}
	if err := os.CopyFS(filepath.Join(project, hostFolder), gohost.Source); err != nil {
		return result, err
	}
	if err := writeMain(project, module+"/"+hostFolder, files); err != nil {
		return result, err
	}
	// Without -trimpath, nothing compiled in one build's folder would be of use in the next.
	line := "go build" + mode + " -trimpath -buildvcs=false -ldflags='-s -w -buildid=" + gohost.BuildID + "' -o " + executable
	fmt.Fprintln(b.Log, "$ go build")
	return result, b.Run(ctx, project, line, b.Log, variables...)
}

// findGoFiles also gives a lone file the extension that the compiler insists on.
func findGoFiles(project string) error {
	entries, err := os.ReadDir(project)
	if err != nil {
		return err
	}
	var names []string
	found := false
	for _, entry := range entries {
		name, path := entry.Name(), filepath.Join(project, entry.Name())
		names = append(names, name)
		if !entry.Type().IsRegular() || len(entries) > 1 && !strings.EqualFold(filepath.Ext(name), ".go") {
			continue
		}
		if head, _ := script.Head(path); script.Compiled(head) {
			return errors.New("this is a compiled program or plugin, where Go source belongs. The Go builder compiles the source, or " +
				"what a build command leaves at $DEPLOY_PKG; for a program that is compiled already, use the binary runtime")
		}
		found = true
		if err := os.Rename(path, strings.TrimSuffix(path, filepath.Ext(path))+".go"); err != nil {
			return err
		}
	}
	if !found {
		return fmt.Errorf("there is no .go file at the top of the source, which holds: %s", strings.Join(names, ", "))
	}
	return nil
}

func ensureModule(ctx context.Context, b *descriptor.Build, project string, variables []string) error {
	if b.Has(project, "go.mod") {
		return nil
	}
	if descriptor.IsFolder(filepath.Join(project, "vendor")) {
		// Up to this version, Go takes a vendor folder from before modules as it is.
		return errors.Join(os.RemoveAll(filepath.Join(project, "vendor", "modules.txt")),
			os.WriteFile(filepath.Join(project, "go.mod"), []byte("module function\n\ngo 1.22\n"), 0o644))
	}
	_, err := b.Output(ctx, project, "go mod init function", variables...)
	return err
}

// listGoPackage leaves it to Go which files belong to the package on this platform.
func listGoPackage(ctx context.Context, b *descriptor.Build, project, mode string, variables []string) (module string, files []string, err error) {
	const marker = "package:"
	output, err := b.Output(ctx, project, "go list"+mode+` -find -e -f '`+marker+`{{.ImportPath}}|{{.Name}}|{{join .GoFiles "|"}}|{{join .CgoFiles "|"}}'`, variables...)
	if err != nil {
		return "", nil, err
	}
	notices, line, _ := strings.Cut(output, marker)
	fmt.Fprint(b.Log, notices)
	line, _, _ = strings.Cut(line, "\n")
	module, line, _ = strings.Cut(line, "|")
	name, line, _ := strings.Cut(line, "|")
	if name != "main" && name != "" {
		return "", nil, fmt.Errorf("the source is `package %s`, and a function must be `package main`", name)
	}
	return module, strings.FieldsFunc(line, func(r rune) bool { return r == '|' }), nil
}
