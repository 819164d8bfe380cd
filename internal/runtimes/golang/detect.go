package golang

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/internal/textfile"
	"fission.local/fission/pkg/server/api"
)

func detect(dir string) (project descriptor.Project, err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return project, err
	}
	if module := findAbove(dir, "", "go.mod"); module != "" {
		project.PackageManager = "Go modules"
		needed, err := neededPaths(module)
		if err != nil {
			return project, err
		}
		project.Root, project.Include = enclose(dir, needed)
	}
	starts := findStarts(dir)
	switch len(starts) {
	case 0:
		return project, errNothingToRun(dir)
	case 1:
		project.Start = starts[0]
	default:
		project.Candidates = starts
	}
	return project, nil
}

func findStarts(dir string) (starts []descriptor.Start) {
	switch source := readSource(dir); {
	case source.name != "main":
		for _, folder := range mainPackages(dir) {
			starts = append(starts, descriptor.Start{Kind: api.App, Entrypoint: folder})
		}
	case source.isApp():
		starts = []descriptor.Start{{Kind: api.App}}
	case source.hasDefaultHandler():
		starts = []descriptor.Start{{Kind: api.PlainFunction}}
	default:
		for _, name := range source.handlers {
			starts = append(starts, descriptor.Start{Kind: api.PlainFunction, Entrypoint: name})
		}
	}
	return starts
}

func errNothingToRun(dir string) error {
	var apps []string
	if workspace, _ := readWorkspace(dir); workspace != nil {
		for _, use := range workspace.Use {
			if len(mainPackages(filepath.Join(dir, use.Path))) > 0 {
				apps = append(apps, use.Path)
			}
		}
	}
	if len(apps) > 0 {
		return fmt.Errorf("this is a Go workspace\nGive the folder of one of its programs: %s", strings.Join(apps, ", "))
	}
	return errors.New("there is no Go program here or in cmd/NAME\nGive the folder of a `package main` that has " +
		"a main function that listens on $PORT, or a func Handler(w http.ResponseWriter, r *http.Request)")
}

func readWorkspace(dir string) (*modfile.WorkFile, error) {
	path := filepath.Join(dir, "go.work")
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	return modfile.ParseWork(path, text, nil)
}

// neededPaths lists what Go reads to build a module: the module, its workspace, and the folders that they replace
// other modules with. Some may not exist.
func neededPaths(module string) (paths []string, err error) {
	modules := []string{module}
	if dir := findAbove(module, "", "go.work"); dir != "" {
		workspace, err := readWorkspace(dir)
		if err != nil {
			return nil, err
		}
		var used []string
		for _, use := range workspace.Use {
			used = append(used, filepath.Join(dir, use.Path))
		}
		if slices.Contains(used, module) {
			modules, paths = used, replacements(dir, workspace.Replace)
			for _, name := range []string{"go.work", "go.work.sum", "vendor"} {
				paths = append(paths, filepath.Join(dir, name))
			}
		}
	}
	for _, dir := range modules {
		path := filepath.Join(dir, "go.mod")
		text, err := textfile.Read(path)
		if err != nil {
			return nil, err
		}
		file, err := modfile.Parse(path, text, nil)
		if err != nil {
			return nil, err
		}
		paths = append(append(paths, dir), replacements(dir, file.Replace)...)
	}
	return paths, nil
}

func replacements(dir string, directives []*modfile.Replace) (folders []string) {
	for _, replace := range directives {
		if strings.HasPrefix(replace.New.Path, ".") {
			folders = append(folders, filepath.Join(dir, replace.New.Path))
		}
	}
	return folders
}

// enclose returns the folder that holds dir and the paths, and those that lie outside dir as paths from there.
func enclose(dir string, paths []string) (root string, include []string) {
	within := func(folder, path string) bool {
		relative, _ := filepath.Rel(folder, path)
		return filepath.IsLocal(relative)
	}
	paths = slices.DeleteFunc(paths, func(path string) bool { return within(dir, path) || !descriptor.HasContent(path) })
	if len(paths) == 0 {
		return "", nil
	}
	root = dir
	for _, path := range paths {
		for !within(root, path) {
			root = filepath.Dir(root)
		}
	}
	for _, path := range paths {
		relative, _ := filepath.Rel(root, path)
		include = append(include, relative)
	}
	slices.Sort(include)
	return root, slices.Compact(include)
}

func hasFunction(dir string) bool { return readSource(dir).hasDefaultHandler() }
