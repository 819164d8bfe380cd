package python

import (
	"cmp"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// project is the part of a pyproject.toml that leads to other files.
type project struct {
	Project struct {
		Name                  string
		Dependencies, Dynamic []string
		Optional              map[string][]string `toml:"optional-dependencies"`
	}
	BuildSystem struct {
		Requires []string
		Backend  string `toml:"build-backend"`
	} `toml:"build-system"`
	Tool struct {
		UV struct {
			Sources         map[string]any
			Workspace       *struct{ Members, Exclude []string }
			Package         *bool
			RequiredVersion string `toml:"required-version"`
		}
		Poetry struct {
			Dependencies   map[string]any
			Source         []any
			PackageMode    *bool  `toml:"package-mode"`
			RequiresPoetry string `toml:"requires-poetry"`
		}
		FastAPI struct{ Entrypoint string }
	}
	// tables are those under "tool".
	tables struct{ Tool map[string]any }
}

// readProject returns an empty project if the folder has no pyproject.toml.
func readProject(dir string) (*project, error) {
	found := &project{}
	if path := findFile(dir, projectFile); path != "" {
		return found, cmp.Or(readTOML(path, found), readTOML(path, &found.tables))
	}
	return found, nil
}

// isProject is false for a pyproject.toml that only configures tools.
func (p *project) isProject() bool {
	return p.Project.Name != "" || len(p.Project.Dependencies) > 0 || p.configures("poetry")
}

func (p *project) configures(tool string) bool { return p.tables.Tool[tool] != nil }

// isPackage reports whether the project's own code is meant to be installed.
func (p *project) isPackage() bool {
	return *cmp.Or(p.Tool.UV.Package, p.Tool.Poetry.PackageMode, new(len(p.BuildSystem.Requires) > 0))
}

// hasDynamicRequirements reports whether only the project's build backend knows them.
func (p *project) hasDynamicRequirements() bool {
	return slices.Contains(p.Project.Dynamic, "dependencies")
}

// pipArguments install the dependencies of a project without a manager.
func (p *project) pipArguments() []string {
	if p.hasDynamicRequirements() {
		return []string{"-e", "."}
	}
	return p.Project.Dependencies
}

func (p *project) requirements(withOptional bool) []string {
	lines := slices.Clone(p.Project.Dependencies)
	if withOptional {
		for _, extra := range slices.Sorted(maps.Keys(p.Project.Optional)) {
			lines = append(lines, p.Project.Optional[extra]...)
		}
	}
	lines = append(lines, slices.Sorted(maps.Keys(p.Tool.Poetry.Dependencies))...)
	return slices.DeleteFunc(lines, func(line string) bool { return line == "python" })
}

// nameOf returns the canonical name of the package with which a requirement starts.
func nameOf(requirement string) string {
	name := strings.TrimSpace(requirement)
	isSeparator := func(r rune) bool { return strings.ContainsRune("-_.", r) }
	if end := strings.IndexFunc(name, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !isSeparator(r)
	}); end >= 0 {
		name = name[:end]
	}
	return strings.ToLower(strings.Join(strings.FieldsFunc(name, isSeparator), "-"))
}

// sourceOf returns a dependency's entry in a table of uv's or of Poetry's, or nil.
func sourceOf(table map[string]any, name string) map[string]any {
	for key, value := range table {
		if nameOf(key) == name {
			if choices, ok := value.([]any); ok && len(choices) > 0 {
				value = choices[0]
			}
			source, _ := value.(map[string]any)
			return source
		}
	}
	return nil
}

// addProject adds the local packages that a project depends on, and theirs in turn.
func (d *dependencies) addProject(dir string, p *project, space workspace, withOptional bool) error {
	for _, requirement := range p.requirements(withOptional) {
		local := p.localPackage(requirement, dir, space)
		if local.Path == "" || !d.addLocal(local) {
			continue
		}
		dependency, err := readProject(local.Path)
		if err == nil {
			err = d.addProject(local.Path, dependency, space, true)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// localPackage returns one without a Path for a dependency that is not local.
func (p *project) localPackage(requirement, dir string, space workspace) localPackage {
	local := localPackage{Name: nameOf(requirement)}
	source := sourceOf(p.Tool.UV.Sources, local.Name)
	if source == nil {
		source = sourceOf(p.Tool.Poetry.Dependencies, local.Name)
	}
	if inherited := sourceOf(space.sources, local.Name); source == nil && inherited != nil {
		source, dir = inherited, space.dir
	}
	path, _ := source["path"].(string)
	if path == "" && strings.Contains(requirement, "@") {
		path = localPath(strings.Replace(requirement, "///${PROJECT_ROOT}", ".", 1), false)
	}
	if source["workspace"] == true {
		local.Path, local.Editable = space.member(local.Name), true
	} else if path != "" {
		local.Path, local.Editable = resolve(dir, path), source["editable"] == true || source["develop"] == true
	}
	return local
}

// addPoetryLock takes local packages from the lock file, whose paths are relative even if pyproject.toml's are not.
func (d *dependencies) addPoetryLock(path string) error {
	var lock struct {
		Package []struct {
			Name    string
			Develop bool
			Source  struct{ Type, URL string }
		}
	}
	err := readTOML(path, &lock)
	for _, pkg := range lock.Package {
		if pkg.Source.Type == "directory" || pkg.Source.Type == "file" {
			d.addLocal(localPackage{pkg.Name, resolve(filepath.Dir(path), pkg.Source.URL), pkg.Develop})
		}
	}
	return err
}

// workspace is a uv workspace. A project outside any is one by itself.
type workspace struct {
	dir     string
	members []string
	sources map[string]any
}

// addWorkspace adds what uv reads to check its lock file: the manifest of each member and of each local package,
// whether or not the project needs it.
func (d *dependencies) addWorkspace(space workspace) {
	folders := append([]string{space.dir}, space.members...)
	local := regexp.MustCompile(`(?m)^source = \{ (?:editable|directory|virtual) = "(.+?)"`)
	for _, match := range local.FindAllStringSubmatch(textOf(filepath.Join(space.dir, uvLock)), -1) {
		folders = append(folders, resolve(space.dir, match[1]))
	}
	for _, folder := range folders {
		d.addInput(findFile(folder, projectFile))
	}
	d.addInput(findFile(space.dir, "uv.toml"))
}

func findWorkspace(dir, top string) workspace {
	for above := dir; ; above = filepath.Dir(above) {
		// A broken pyproject.toml further up may have nothing to do with this project.
		if root, _ := readProject(above); root.Tool.UV.Workspace != nil {
			excluded := glob(above, root.Tool.UV.Workspace.Exclude)
			members := slices.DeleteFunc(glob(above, root.Tool.UV.Workspace.Members), func(member string) bool {
				return slices.Contains(excluded, member)
			})
			if members = append(members, above); slices.Contains(members, dir) {
				return workspace{above, members, root.Tool.UV.Sources}
			}
		}
		if above == top || above == filepath.Dir(above) {
			return workspace{dir: dir}
		}
	}
}

func glob(dir string, patterns []string) (paths []string) {
	literal := strings.NewReplacer(`\`, `\\`, "[", `\[`, "*", `\*`, "?", `\?`).Replace(dir)
	for _, pattern := range patterns {
		matches, _ := filepath.Glob(filepath.Join(literal, pattern))
		paths = append(paths, matches...)
	}
	return paths
}

// member returns the folder of the member with that name, or "".
func (w workspace) member(name string) string {
	for _, dir := range w.members {
		if member, _ := readProject(dir); nameOf(member.Project.Name) == name {
			return dir
		}
	}
	return ""
}
