package python

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"fission.local/fission/internal/textfile"
)

const (
	requirementsFile = "requirements.txt"
	projectFile      = "pyproject.toml"
	uvLock           = "uv.lock"
	poetryLock       = "poetry.lock"
)

// dependencies says where a project's dependencies are listed, and which files decide what is installed.
type dependencies struct {
	// manifest is a lock file, requirements.txt or pyproject.toml. It is "" if the project has none.
	manifest string
	// inputs are the files and folders that an installation reads, apart from the code of editable packages.
	inputs []string
	locals []localPackage
	// followed are the requirements files that others include.
	followed []string
}

// localPackage is a dependency in a folder or a file of the source.
type localPackage struct {
	Name     string `json:"name"`
	Path     string `json:"path"`
	Editable bool   `json:"editable"`
}

// readDependencies looks for a workspace no higher than top.
func readDependencies(dir, top string) (*dependencies, error) {
	found := &dependencies{locals: []localPackage{}}
	requirements := findFile(dir, requirementsFile)
	project, err := readProject(dir)
	if err != nil && requirements == "" {
		return nil, err
	}
	space := findWorkspace(dir, top)
	lock := findFile(space.dir, uvLock)
	if lock == "" {
		lock = findFile(dir, poetryLock)
	}
	switch {
	// A project may lock only its tools, and list what it runs with in requirements.txt.
	case requirements != "" && (lock == "" || len(project.requirements(false)) == 0):
		found.manifest = requirements
		found.addPackageFiles(dir)
		return found, found.addRequirements(requirements, dir)
	case !project.isProject():
		return found, nil
	case lock != "":
		found.manifest = lock
	default:
		found.manifest = findFile(dir, projectFile)
	}
	found.addInput(found.manifest)
	found.addInput(findFile(space.dir, projectFile))
	found.addPackageFiles(dir)
	if filepath.Base(lock) == poetryLock {
		return found, found.addPoetryLock(lock)
	}
	return found, found.addProject(dir, project, space, false)
}

func (d *dependencies) packageManager() string {
	if d.manifest == "" {
		return ""
	}
	if name, ok := map[string]string{uvLock: "uv", poetryLock: "Poetry"}[filepath.Base(d.manifest)]; ok {
		return name
	}
	return "pip"
}

func (d *dependencies) addInput(path string) {
	if path != "" && !slices.Contains(d.inputs, path) {
		d.inputs = append(d.inputs, path)
	}
}

// addPackageFiles adds the files in which a package can state its dependencies and its version of Python.
func (d *dependencies) addPackageFiles(dir string) {
	names := []string{projectFile, "setup.py", "setup.cfg", ".python-version", "runtime.txt"}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if name := strings.ToLower(entry.Name()); slices.Contains(names, name) || strings.HasPrefix(name, "requirements") {
			d.addInput(filepath.Join(dir, entry.Name()))
		}
	}
}

// addLocal reports whether the package is new.
func (d *dependencies) addLocal(local localPackage) bool {
	if slices.ContainsFunc(d.locals, func(known localPackage) bool { return known.Path == local.Path }) {
		return false
	}
	d.locals = append(d.locals, local)
	if local.Editable {
		d.addPackageFiles(local.Path)
	} else {
		d.addInput(local.Path)
	}
	return true
}

// findFile returns the path of a file in any letter case, or "".
func findFile(dir, name string) string {
	if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
		return filepath.Join(dir, name)
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.EqualFold(entry.Name(), name) {
			return filepath.Join(dir, entry.Name())
		}
	}
	return ""
}

// resolve makes a path absolute.
func resolve(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

func readTOML(path string, into any) error {
	text, err := textfile.Read(path)
	if err == nil {
		err = toml.Unmarshal(text, into)
	}
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := syntax.Position()
		return fmt.Errorf("%s:%d: %w", filepath.Base(path), line, err)
	}
	return err
}
