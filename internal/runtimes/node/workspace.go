package node

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"fission.local/fission/internal/runtimes/descriptor"
)

// project is an app with the local packages that it depends on. Its paths are absolute.
type project struct {
	app *manifest
	// root holds the lock file: the workspace's top, or else the app.
	root *manifest
	// members are all packages of the workspace, needed or not.
	members []*manifest
	// packages are the app and the local packages that it needs, each after its own dependencies.
	packages []*manifest
	// tarballs are the files that "file:" dependencies name.
	tarballs []string
}

// loadProject looks for a workspace no higher than top.
func loadProject(dir, top string) (*project, error) {
	app, err := readManifest(dir)
	if err != nil {
		return nil, err
	}
	p := &project{app: app, root: app}
	if err := p.findWorkspace(top); err != nil {
		return nil, err
	}
	visited := map[string]bool{}
	// The top's dependencies are installed with the app's, so what they link to must be there too.
	if p.root.dir != app.dir {
		visited[app.dir] = true
		if err := p.visitDependencies(p.root, visited); err != nil {
			return nil, err
		}
	}
	return p, p.visit(app, visited)
}

// installed are the packages whose dependencies a build installs. The top of a workspace may start any of its members.
func (p *project) installed() []*manifest {
	if p.root.dir == p.app.dir {
		unneeded := slices.DeleteFunc(slices.Clone(p.members), func(member *manifest) bool {
			return slices.ContainsFunc(p.packages, func(m *manifest) bool { return m.dir == member.dir })
		})
		return append(unneeded, p.packages...)
	}
	return append([]*manifest{p.root}, p.packages...)
}

func (p *project) findWorkspace(top string) error {
	for dir := p.app.dir; p.app.exists; dir = filepath.Dir(dir) {
		root, _ := readManifest(dir) // A broken file further up may have nothing to do with this project.
		if folders := memberFolders(root); len(folders) > 0 && (dir == p.app.dir || slices.Contains(folders, p.app.dir)) {
			p.root = root
			for _, folder := range folders {
				member, err := readManifest(folder)
				if err != nil {
					return err
				}
				p.members = append(p.members, member)
			}
			return nil
		}
		if dir == top || dir == filepath.Dir(dir) || root.has(".git") {
			break
		}
	}
	return nil
}

// memberFolders is empty unless the manifest is that of a workspace's top.
func memberFolders(root *manifest) (folders []string) {
	var listed struct{ Packages []string }
	if json.Unmarshal(root.Workspaces, &listed.Packages) != nil {
		_ = json.Unmarshal(root.Workspaces, &listed)
	}
	_ = yaml.Unmarshal([]byte(readText(root.dir, "pnpm-workspace.yaml")), &listed) // pnpm reports what is wrong.
	found := map[string]bool{}
	for _, pattern := range listed.Packages {
		pattern, excluded := strings.CutPrefix(pattern, "!")
		for _, folder := range matchFolders(os.DirFS(root.dir), ".", strings.Split(path.Clean(pattern), "/")) {
			found[folder] = !excluded
		}
	}
	for _, folder := range slices.Sorted(maps.Keys(found)) {
		if found[folder] && folder != "." && root.has(filepath.Join(folder, manifestFile)) {
			folders = append(folders, filepath.Join(root.dir, folder))
		}
	}
	return folders
}

// matchFolders expands the parts of a glob, in which "**" stands for any number of folders.
func matchFolders(files fs.FS, dir string, parts []string) (folders []string) {
	if len(parts) == 0 {
		return []string{dir}
	}
	rest := parts[1:]
	if parts[0] == "**" {
		folders, rest = matchFolders(files, dir, rest), parts
	}
	entries, _ := fs.ReadDir(files, dir)
	for _, entry := range entries {
		name := entry.Name()
		matched, _ := path.Match(parts[0], name)
		if matched && entry.IsDir() && name != modulesDir && (name[0] != '.' || name == parts[0]) {
			folders = append(folders, matchFolders(files, path.Join(dir, name), rest)...)
		}
	}
	return folders
}

func (p *project) visit(m *manifest, visited map[string]bool) error {
	visited[m.dir] = true
	err := p.visitDependencies(m, visited)
	p.packages = append(p.packages, m)
	return err
}

func (p *project) visitDependencies(m *manifest, visited map[string]bool) error {
	dependencies := m.dependencies()
	for _, name := range slices.Sorted(maps.Keys(dependencies)) {
		location := p.locate(m, name, dependencies[name])
		if location == "" || visited[location] {
			continue
		}
		if isFile(location) {
			p.tarballs = append(p.tarballs, location)
			continue
		}
		needed, err := readManifest(location)
		if err == nil && exists(location) { // The package manager reports one that is missing.
			err = p.visit(needed, visited)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// locate returns the path of a dependency, or "" if it comes from a registry.
func (p *project) locate(from *manifest, name, version string) string {
	protocol, rest, found := strings.Cut(version, ":")
	if !found {
		protocol, rest = "", version
	}
	isPath := strings.HasPrefix(rest, "./") || strings.HasPrefix(rest, "../") || rest == ".."
	switch {
	case protocol == "file", protocol == "link", protocol == "portal", isPath:
		if filepath.IsAbs(rest) {
			return ""
		}
		return filepath.Join(from.dir, rest)
	case protocol == "workspace" && strings.LastIndex(rest, "@") > 0: // Another name for a member.
		name = rest[:strings.LastIndex(rest, "@")]
	}
	if at := slices.IndexFunc(p.members, func(member *manifest) bool { return member.Name == name }); at >= 0 {
		return p.members[at].dir
	}
	return ""
}

// checkLocalDependencies names one that could not be installed.
func (p *project) checkLocalDependencies() error {
	for _, m := range p.packages {
		for name, version := range m.dependencies() {
			location, file := p.locate(m, name, version), filepath.Join(m.dir, manifestFile)
			switch {
			case location != "" && !exists(location):
				return fmt.Errorf("%s needs %q from %s, which does not exist", file, name, location)
			case location == "" && strings.HasPrefix(version, "workspace:"):
				return fmt.Errorf("%s needs %q from its workspace, which has no such package; "+
					"list both packages in the \"workspaces\" of the top package.json, or in pnpm-workspace.yaml", file, name)
			}
		}
	}
	return nil
}

// isMember also holds for the workspace's top.
func (p *project) isMember(m *manifest) bool {
	return m.dir == p.root.dir ||
		slices.ContainsFunc(p.members, func(member *manifest) bool { return member.dir == m.dir })
}

// installFiles lists the files and folders that decide what an installation gives.
func (p *project) installFiles() []string {
	const names = "package.json package-lock.json npm-shrinkwrap.json pnpm-lock.yaml pnpm-workspace.yaml yarn.lock " +
		".npmrc .yarnrc .yarnrc.yml .pnpmfile.cjs .yarn/releases .yarn/plugins .yarn/patches patches " +
		"bun.lock bun.lockb bunfig.toml .tool-versions mise.toml .mise.toml"
	paths := slices.Clone(p.tarballs)
	for _, member := range p.members {
		paths = append(paths, filepath.Join(member.dir, manifestFile))
	}
	for _, m := range append([]*manifest{p.root}, p.packages...) {
		for name := range strings.FieldsSeq(names) {
			if m.has(name) {
				paths = append(paths, filepath.Join(m.dir, name))
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// outside returns the top of the archive and what it needs besides the app's folder, or "" if it needs nothing.
func (p *project) outside() (top string, include []string) {
	paths := p.installFiles()
	for _, pattern := range []string{"tsconfig*.json", ".nvmrc", ".node-version"} {
		names, _ := fs.Glob(os.DirFS(p.root.dir), pattern)
		for _, name := range names {
			paths = append(paths, filepath.Join(p.root.dir, name))
		}
	}
	for _, m := range p.packages {
		paths = append(paths, m.dir)
	}
	return descriptor.Outside(p.app.dir, p.root.dir, paths)
}
