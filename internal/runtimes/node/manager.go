package node

import (
	"regexp"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
)

// manager is the package manager of one folder.
type manager struct {
	// name is that of its program, and lock that of its lock file, if the folder has one.
	name, lock string
	// tool is the npm package that provides the program. It is "" for npm, which comes with Node.
	tool string
	// install is a command line that installs exactly what is locked.
	install string
}

func plainNPM() manager { return manager{name: "npm", install: "npm install"} }

// managerOf goes by the "packageManager" field, and then by the lock files.
func managerOf(m *manifest) manager {
	name, version, _ := strings.Cut(m.PackageManager, "@")
	version, _, _ = strings.Cut(version, "+")
	if !regexp.MustCompile(`^\d[\w.-]*$`).MatchString(version) {
		version = ""
	}
	locks := [][2]string{
		{"npm", "npm-shrinkwrap.json"}, {"npm", "package-lock.json"}, {"pnpm", "pnpm-lock.yaml"}, {"yarn", "yarn.lock"},
	}
	if m.has("pnpm-workspace.yaml") && name == "" && !m.has("package-lock.json") && !m.has("yarn.lock") {
		name = "pnpm"
	}
	lock := ""
	for _, each := range locks {
		if lock == "" && m.has(each[1]) && (name == "" || name == each[0]) {
			name, lock = each[0], each[1]
		}
	}
	switch {
	case name == "pnpm":
		return pnpm(version, lock, readText(m.dir, "pnpm-lock.yaml"))
	case name == "yarn":
		return yarn(version, lock, readText(m.dir, "yarn.lock"))
	case lock != "":
		return manager{name: "npm", lock: lock, install: "npm ci"}
	}
	return plainNPM()
}

func pnpm(version, lock, text string) manager {
	if version == "" {
		version = "10"
		// A pnpm reads only the formats of its own time.
		for format, writer := range map[string]string{`5\.[0-3]`: "6", `5\.4`: "7", `6\.`: "8"} {
			if regexp.MustCompile(`^lockfileVersion: '?` + format).MatchString(text) {
				version = writer
			}
		}
		if strings.HasPrefix(text, "---") {
			version = "latest"
		}
	}
	install := "pnpm install --frozen-lockfile"
	if lock == "" {
		install = "pnpm install --no-frozen-lockfile"
	}
	return manager{name: "pnpm", lock: lock, tool: "pnpm@" + version, install: install}
}

func yarn(version, lock, text string) manager {
	if format := regexp.MustCompile(`(?m)^__metadata:\n +version: (\d+)`).FindStringSubmatch(text); version == "" {
		switch {
		case format == nil:
			version = "1"
		case len(format[1]) == 1 && format[1] < "7":
			version = "3"
		default:
			version = "4"
		}
	}
	m := manager{name: "yarn", lock: lock, tool: "@yarnpkg/cli-dist@" + version, install: "yarn install"}
	exact := " --immutable"
	if version == "1" || strings.HasPrefix(version, "1.") {
		m.tool, m.install, exact = "yarn@"+version, "yarn install --non-interactive", " --frozen-lockfile"
	}
	if lock != "" {
		m.install += exact
	}
	return m
}

// only limits an installation to some members of a workspace, given by their folders. Yarn cannot both do that and
// check its lock file, so it installs them all.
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
