package python

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/internal/runtimes/frameworks"
	"fission.local/fission/internal/textfile"
	"fission.local/fission/pkg/server/api"
)

func detect(dir string) (descriptor.Project, error) {
	var found descriptor.Project
	dir, err := filepath.Abs(dir)
	if err != nil {
		return found, err
	}
	needs, err := readDependencies(dir, "")
	if err != nil {
		return found, err
	}
	found.PackageManager = needs.packageManager()
	if found.Root, found.Include, err = outsideFiles(dir, needs); err != nil {
		return found, err
	}
	if project, _ := readProject(dir); project.Tool.FastAPI.Entrypoint != "" {
		found.Framework, found.Entrypoint, found.Kind = "FastAPI", project.Tool.FastAPI.Entrypoint, api.App
		return found, nil
	}
	entries, err := findEntries(dir)
	row := frameworks.Find(api.Python, dir)
	// An app object wins over a script, such as a dashboard that lies beside an API.
	isApp := func(e entry) bool { return e.Kind == api.App && e.framework != "" }
	if row.Serves() && !slices.ContainsFunc(entries, isApp) {
		row.Describe(&found)
		found.Start = row.Start
		return found, err
	}
	if !row.Serves() {
		row.Describe(&found)
	}
	if len(entries) == 1 {
		found.Framework, found.Start = cmp.Or(found.Framework, entries[0].framework), entries[0].Start
		return found, err
	}
	for _, entry := range entries {
		found.Candidates = append(found.Candidates, entry.Start)
	}
	return found, err
}

// outsideFiles returns what a build needs from outside the project's folder, and the lowest folder that holds it all.
func outsideFiles(dir string, needs *dependencies) (root string, include []string, err error) {
	paths := slices.Clone(needs.inputs)
	for _, local := range needs.locals {
		if _, err := os.Stat(local.Path); err != nil {
			return "", nil, fmt.Errorf("%s names a local package that cannot be read: %w", filepath.Base(needs.manifest), err)
		}
		paths = append(paths, local.Path)
	}
	paths = slices.DeleteFunc(paths, func(path string) bool {
		_, err := os.Stat(path)
		return err != nil
	})
	root, include = descriptor.Outside(dir, dir, paths)
	return root, include, nil
}

func hasFunction(dir string) bool {
	modules, _ := fs.Glob(os.DirFS(dir), "*.py") // Only a bad pattern is an error.
	if len(modules) != 1 {
		modules = []string{"main.py"}
	}
	text, _ := textfile.Read(filepath.Join(dir, modules[0]))
	return regexp.MustCompile(`(?m)^(async +)?def +main\b|^main *=`).Match(text)
}
