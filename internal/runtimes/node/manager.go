package node

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
)

// manager is the package manager of one folder.
type manager struct {
	// name is that of its program, and lock that of its lock file, if the folder has one.
	name, lock string
	// tool is the npm package that provides the program. It is "" for the npm that comes with Node, and for a Yarn
	// that the project holds itself, as the script.
	tool, script string
	// install is a command line that installs exactly what is locked.
	install string
}

func plainNPM() manager { return manager{name: "npm", install: "npm install"} }

// lockFiles are in the order in which they count, if a project has several and does not name its manager.
var lockFiles = []struct{ manager, name string }{
	{"npm", "npm-shrinkwrap.json"}, {"npm", "package-lock.json"}, {"pnpm", "pnpm-lock.yaml"}, {"yarn", "yarn.lock"},
	{"bun", "bun.lock"}, {"bun", "bun.lockb"},
}

var managerNames = []string{"npm", "pnpm", "yarn", "bun"}

// managerOf goes by what the manifest names, then by the lock files, and then by any other sign of a manager.
func managerOf(m *manifest) manager { return managerNamed(m, managerName(m)) }

func managerName(m *manifest) string {
	var named []string
	for _, each := range m.namedManagers() {
		named = append(named, each.Name)
	}
	for _, lock := range lockFiles {
		// Bun can write Yarn's lock file beside its own.
		copied := lock.manager == "yarn" && strings.Contains(readText(m.dir, lock.name), "# bun ./bun.lock")
		if m.has(lock.name) && !copied && (len(named) == 0 || slices.Contains(named, lock.manager)) {
			return lock.manager
		}
	}
	switch {
	case len(named) > 0:
		return named[0]
	case m.has("pnpm-workspace.yaml") || m.preferredVersion("pnpm") != "":
		return "pnpm"
	case m.has(".yarnrc.yml") || m.preferredVersion("yarn") != "":
		return "yarn"
	case m.has("bunfig.toml") || m.preferredVersion("bun") != "":
		return "bun"
	}
	return "npm"
}

func managerNamed(m *manifest, name string) manager {
	found := manager{name: name}
	for _, lock := range slices.Backward(lockFiles) {
		if lock.manager == name && m.has(lock.name) {
			found.lock = lock.name
		}
	}
	// lockedOr picks one of two texts.
	lockedOr := func(locked, unlocked string) string {
		return map[bool]string{true: locked, false: unlocked}[found.lock != ""]
	}
	switch name {
	case "pnpm":
		found.tool = "pnpm@" + m.versionOf(name, pnpmVersions(m)...)
		found.install = "pnpm install " + lockedOr("--frozen-lockfile", "--no-frozen-lockfile")
	case "bun":
		found.tool = "bun@" + m.versionOf(name, "1")
		found.install = "bun install" + lockedOr(" --frozen-lockfile", "")
	case "yarn":
		version := m.versionOf(name, yarnVersions(m)...)
		found.tool = "@yarnpkg/cli-dist@" + version
		found.install = "yarn install " + lockedOr("--immutable", "--no-immutable")
		if regexp.MustCompile(`^[\^~=v]?1(\.|$)`).MatchString(version) {
			found.tool, found.install = "yarn@"+version, "yarn install --non-interactive"+lockedOr(" --frozen-lockfile", "")
		}
		if script := yarnPath(m); script != "" && m.has(script) {
			found.tool, found.script = "", filepath.Join(m.dir, script)
		}
	default:
		found.install = lockedOr("npm ci", "npm install")
		if version := m.statedVersion(name); version != "" {
			found.tool = "npm@" + version
		}
	}
	return found
}

// namedManager is an entry of devEngines.packageManager.
type namedManager struct{ Name, Version string }

// namedManagers is that of "packageManager", or else those that "devEngines" allows.
func (m *manifest) namedManagers() (named []namedManager) {
	if name, version, _ := strings.Cut(m.PackageManager, "@"); name != "" {
		version, _, _ = strings.Cut(version, "+")
		named = []namedManager{{name, version}}
	} else if json.Unmarshal(m.DevEngines.PackageManager, &named) != nil {
		named = make([]namedManager, 1)
		_ = json.Unmarshal(m.DevEngines.PackageManager, &named[0]) // npm reports one that is malformed.
	}
	return slices.DeleteFunc(named, func(each namedManager) bool { return !slices.Contains(managerNames, each.Name) })
}

// asRange is "" for anything but a version or a range, as npm would fetch a path or an address too.
func asRange(text string) string {
	return regexp.MustCompile(`^[\d<>=^~v][\w<>=^~|.* -]*$`).FindString(strings.TrimSpace(text))
}

// statedVersion is that of a manager which the manifest names or a version manager pins, or "".
func (m *manifest) statedVersion(name string) string {
	for _, each := range m.namedManagers() {
		if each.Name == name && asRange(each.Version) != "" {
			return asRange(each.Version)
		}
	}
	pins := readText(m.dir, ".tool-versions") + "\n" + readText(m.dir, "mise.toml") + "\n" + readText(m.dir, ".mise.toml")
	pinned := regexp.MustCompile(`(?m)^` + name + `[ \t="']+(\d[\d.]*)`).FindStringSubmatch(pins)
	return cmp.Or(asRange(m.Volta[name]), append(pinned, "", "")[1])
}

// preferredVersion adds "engines", which is often a wide range.
func (m *manifest) preferredVersion(name string) string {
	engines := map[string]string{"pnpm": m.Engines.PNPM, "yarn": m.Engines.Yarn, "bun": m.Engines.Bun}
	return cmp.Or(m.statedVersion(name), asRange(engines[name]))
}

// versionOf returns the first of the versions that suit the project's files which is also in the range that it
// asks for. If none is, or it asks for one version, that wins.
func (m *manifest) versionOf(name string, suitable ...string) string {
	wanted := m.preferredVersion(name)
	for _, version := range suitable {
		newest := version + strings.Repeat(".999", max(0, 2-strings.Count(version, ".")))
		if version == "latest" {
			newest = "999.0.0"
		}
		if wanted == "" || compareToRange(newest, wanted) == 0 {
			return version
		}
	}
	return wanted
}

// pnpmVersions are those that read a project's files, best first.
func pnpmVersions(m *manifest) []string {
	lock := readText(m.dir, "pnpm-lock.yaml")
	for format, writer := range map[string]string{`5\.[0-3]`: "6", `5\.4`: "7", `6\.`: "8"} {
		if regexp.MustCompile(`^lockfileVersion: '?` + format).MatchString(lock) {
			return []string{writer}
		}
	}
	if strings.HasPrefix(lock, "---") {
		return []string{"latest"}
	}
	// 9 and 10 write the same format, but 10 skips the install scripts of dependencies unless its settings allow them.
	// So 10 is only for a project that shows its marks.
	keys := regexp.MustCompile(`(?m)^\w+`).FindAllString(readText(m.dir, "pnpm-workspace.yaml"), -1)
	isSetting := func(key string) bool { return key != "packages" && !strings.HasPrefix(key, "catalog") }
	marks := regexp.MustCompile(`"ignoredBuiltDependencies"|Checksum: sha256-|hash: [0-9a-f]{64}|"onlyBuiltDependencies"`)
	if slices.ContainsFunc(keys, isSetting) || marks.MatchString(lock+readText(m.dir, manifestFile)) {
		return []string{"10"}
	}
	return []string{"9", "10"}
}

// yarnVersions are those that leave a project's lock file as it is, which each does only with its own format.
func yarnVersions(m *manifest) []string {
	if version := regexp.MustCompile(`yarn-(\d+\.\d+\.\d+)\.c?js$`).FindStringSubmatch(yarnPath(m)); version != nil {
		return version[1:]
	}
	lock := readText(m.dir, "yarn.lock")
	format := regexp.MustCompile(`(?m)^__metadata:\n +version: (\d+)`).FindStringSubmatch(lock)
	switch {
	case format == nil && (lock != "" || !m.has(".yarnrc.yml")):
		return []string{"1"}
	case format == nil:
		return []string{"4"}
	case format[1] == "4" && strings.Contains(lock, "cacheKey: 8"):
		return []string{"3.0"}
	}
	writers := map[string]string{"4": "2", "5": "3.1", "6": "3", "7": "4.0.0-rc.42", "8": "4.13", "9": "4.14"}
	return []string{cmp.Or(writers[format[1]], "4")}
}

// yarnPath is the file that a project keeps its own Yarn in, or "".
func yarnPath(m *manifest) string {
	settings := readText(m.dir, ".yarnrc.yml") + "\n" + readText(m.dir, ".yarnrc")
	match := regexp.MustCompile(`(?m)^(?:yarnPath:|yarn-path) +["']?([^"'\s]+)`).FindStringSubmatch(settings)
	if match == nil || !filepath.IsLocal(match[1]) {
		return ""
	}
	return match[1]
}

// only limits an installation to some members of a workspace, given by their folders. Yarn cannot both do that and
// check its lock file, so it installs them all, and so does Bun.
func (m manager) only(folders []string) manager {
	for _, folder := range slices.Sorted(slices.Values(folders)) {
		switch m.name {
		case "npm":
			m.install += " --workspace " + shellescape.Quote("./"+folder)
		case "pnpm":
			m.install += " --filter " + shellescape.Quote("./"+folder)
		}
	}
	if len(folders) > 0 {
		m.install += map[string]string{"npm": " --include-workspace-root", "pnpm": " --filter ."}[m.name]
	}
	return m
}
