// Package buildvars decides which of an app's variables its build gets, and keeps the secret ones out of what the
// build leaves behind.
package buildvars

import (
	"archive/zip"
	"encoding/json"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"
)

// publicPrefix starts the names of variables that a framework writes into what browsers download.
type publicPrefix struct {
	prefix string
	// packages are the frameworks that read it.
	packages []string
	// common is set if other apps use such names too, and for secrets. Any other prefix counts for every build script.
	common bool
}

var publicPrefixes = []publicPrefix{
	{prefix: "NEXT_PUBLIC_", packages: []string{"next"}},
	{prefix: "VITE_", packages: []string{"vite"}},
	{prefix: "NUXT_PUBLIC_", packages: []string{"nuxt"}},
	{prefix: "REACT_APP_", packages: []string{"react-scripts"}},
	{prefix: "VUE_APP_", packages: []string{"@vue/cli-service"}},
	{prefix: "GATSBY_", packages: []string{"gatsby"}},
	{prefix: "EXPO_PUBLIC_", packages: []string{"expo"}},
	{prefix: "NG_APP_", packages: []string{"@ngx-env/builder"}},
	{prefix: "PUBLIC_URL", packages: []string{"react-scripts"}, common: true},
	{prefix: "PUBLIC_", packages: []string{"@sveltejs/kit", "astro", "@rsbuild/core", "@builder.io/qwik"}, common: true},
}

// settingsFiles are those in which a package manager replaces ${NAME}, in lower case.
var settingsFiles = []string{
	".npmrc", ".yarnrc", ".yarnrc.yml", "pnpm-workspace.yaml", "bunfig.toml",
	"*requirements*.txt", "*constraints*.txt", "*/requirements/*.txt", "pipfile", "pyproject.toml", "pdm.toml",
	"settings.xml",
}

// loginPrefixes start the variables from which a package manager takes the login of a registry that its settings name.
var loginPrefixes = []string{
	"UV_INDEX_", "POETRY_HTTP_BASIC_", "YARN_NPM_AUTH_", "COMPOSER_AUTH", "CARGO_REGISTRIES_", "BUNDLE_",
}

// IsPublic reports whether a variable's name alone shows that it is meant for browsers.
func IsPublic(name string) bool {
	return slices.ContainsFunc(publicPrefixes, func(each publicPrefix) bool {
		return !each.common && strings.HasPrefix(name, each.prefix)
	})
}

// MayBePublic reports whether any framework would publish a variable.
func MayBePublic(name string) bool {
	return slices.ContainsFunc(publicPrefixes, func(p publicPrefix) bool { return strings.HasPrefix(name, p.prefix) })
}

// Needs is what a source asks of its app's variables.
type Needs struct {
	// prefixes start the names of the public ones, and named are those in the package manager's settings.
	prefixes, named []string
}

// NeedsOf reads the source archive in a file. Own is set for a package that has its own build command.
func NeedsOf(archive string, own bool) Needs {
	var needs Needs
	needs.addPrefixes(own, nil)
	source, err := zip.OpenReader(archive)
	if err != nil {
		return needs // It is a single file, or the build says what is wrong with it.
	}
	defer source.Close()
	for _, file := range source.File {
		name := "/" + strings.ToLower(strings.ReplaceAll(file.Name, `\`, "/"))
		switch {
		case strings.Contains(name, "/node_modules/") || strings.Contains(name, "site-packages/"):
		case path.Base(name) == "package.json":
			needs.addManifest(textOf(file))
		case isSettingsFile(name):
			needs.addNames(textOf(file))
		}
	}
	return needs
}

func isSettingsFile(name string) bool {
	withFolder := "/" + path.Base(path.Dir(name)) + "/" + path.Base(name)
	return slices.ContainsFunc(settingsFiles, func(glob string) bool {
		byName, _ := path.Match(glob, path.Base(name))
		byFolder, _ := path.Match(glob, withFolder)
		return byName || byFolder
	})
}

// textOf drops a byte order mark, and the zeros of UTF-16. The tool that needs a damaged file reports it.
func textOf(file *zip.File) string {
	const mostBytes = 1 << 20
	content, err := file.Open()
	if err != nil {
		return ""
	}
	defer content.Close()
	text, _ := io.ReadAll(io.LimitReader(content, mostBytes))
	return strings.NewReplacer("\uFEFF", "", "\x00", "").Replace(string(text))
}

func (n *Needs) addManifest(text string) {
	var manifest struct{ Scripts, Dependencies, DevDependencies map[string]any }
	_ = json.Unmarshal([]byte(text), &manifest) // The build reports one that is broken.
	n.addPrefixes(manifest.Scripts["build"] != nil, func(name string) bool {
		return manifest.Dependencies[name] != nil || manifest.DevDependencies[name] != nil
	})
}

func (n *Needs) addPrefixes(runsScript bool, dependsOn func(string) bool) {
	for _, each := range publicPrefixes {
		if runsScript && !each.common || dependsOn != nil && slices.ContainsFunc(each.packages, dependsOn) {
			n.prefixes = append(n.prefixes, each.prefix)
		}
	}
}

func (n *Needs) addNames(text string) {
	text = regexp.MustCompile(`(?m)^\s*[#;].*`).ReplaceAllString(text, "")
	for _, match := range regexp.MustCompile(`\$(?:\{(?:env\.)?)?([A-Za-z_]\w*)`).FindAllStringSubmatch(text, -1) {
		if !slices.Contains(n.named, match[1]) {
			n.named = append(n.named, match[1])
		}
	}
}

// Publishes reports whether the build writes a variable into its result.
func (n Needs) Publishes(name string) bool { return hasPrefix(name, n.prefixes) }

// Installs reports whether the package manager reads a variable.
func (n Needs) Installs(name string) bool {
	return slices.Contains(n.named, name) || hasPrefix(name, loginPrefixes)
}

func hasPrefix(name string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}
