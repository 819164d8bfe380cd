package python

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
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
	pipfile          = "Pipfile"
)

// dependencies says where a project's dependencies are listed, and which files decide what is installed.
type dependencies struct {
	// manifest is a lock file, requirements.txt, pyproject.toml or a Pipfile. It is "" if the project has none.
	manifest string
	// manager is nil for pip. top is the folder of its lock file and its settings.
	manager *manager
	top     string
	project *project
	// inputs are the files and folders that an installation reads, apart from the code of editable packages.
	inputs []string
	locals []localPackage
	// followed are the requirements files that others include.
	followed []string
}

// localPackage is a dependency in a folder or a file of the source.
type localPackage struct {
	Name, Path string
	Editable   bool
}

// readDependencies looks for a workspace no higher than top.
func readDependencies(dir, top string) (*dependencies, error) {
	requirements := findFile(dir, requirementsFile)
	project, err := readProject(dir)
	if err != nil && requirements == "" {
		return nil, err
	}
	space := findWorkspace(dir, top)
	found := &dependencies{top: space.dir, project: project}
	manager, lock := managerOf(dir, project, space)
	switch {
	// A project may lock only its tools, and list what it runs with in requirements.txt.
	case requirements != "" && (lock == "" || len(project.requirements(false)) == 0):
		found.manifest = requirements
		found.addPackageFiles(dir)
		return found, found.addRequirements(requirements, dir)
	case manager != nil && manager.module == "pipenv":
		found.manager, found.manifest = manager, cmp.Or(lock, findFile(dir, pipfile))
		return found, found.addPipfile(dir)
	case !project.isProject():
		return found, nil
	case lock != "":
		found.manifest = lock
	default:
		found.manifest = findFile(dir, projectFile)
	}
	found.manager = manager
	found.addInput(found.manifest)
	found.addWorkspace(space)
	found.addPackageFiles(dir)
	if filepath.Base(lock) == poetryLock {
		return found, found.addPoetryLock(lock)
	}
	return found, found.addProject(dir, project, space, false)
}

// managerOf goes by the lock files, and then by the project's settings. It returns nil for pip.
func managerOf(dir string, p *project, space workspace) (_ *manager, lock string) {
	all := managers()
	if len(space.members) > 0 {
		return all[0], findFile(space.dir, all[0].lock)
	}
	for _, m := range all {
		if lock := findFile(dir, m.lock); lock != "" {
			return m, lock
		}
	}
	for _, m := range all {
		if m.owns(dir, p) && (p.isProject() || m.module == "pipenv") {
			return m, ""
		}
	}
	return nil, ""
}

// hasRequirements is false for a project that needs no manager, as it lists nothing to install.
func (d *dependencies) hasRequirements() bool {
	return d.manager.module == "pipenv" || len(d.project.requirements(false)) > 0 || d.project.hasDynamicRequirements()
}

// addPipfile adds Pipenv's files, and the local packages that they name.
func (d *dependencies) addPipfile(dir string) error {
	d.addInput(d.manifest)
	d.addInput(findFile(dir, pipfile))
	d.addPackageFiles(dir)
	var listed struct{ Packages map[string]any }
	err := readTOML(filepath.Join(dir, pipfile), &listed)
	for _, name := range slices.Sorted(maps.Keys(listed.Packages)) {
		source := sourceOf(listed.Packages, nameOf(name))
		location, _ := cmp.Or(source["path"], source["file"]).(string)
		if path := localPath(location, true); path != "" {
			d.addLocal(localPackage{name, resolve(dir, path), source["editable"] == true})
		}
	}
	return err
}

func (d *dependencies) packageManager() string {
	if d.manifest == "" {
		return ""
	}
	if d.manager != nil {
		return d.manager.name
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
	names := []string{
		projectFile, "setup.py", "setup.cfg", ".python-version", "runtime.txt", "uv.toml", "poetry.toml", "pdm.toml",
	}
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
