package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"fission.local/fission/internal/runtimes/descriptor"
)

// shippedFolder holds, in node_modules, the package managers that the app has when it runs.
const shippedFolder = ".managers"

// settingsFor returns the variables that a package manager has, in a build and at run time.
func settingsFor(name string) []string {
	settings := []string{
		"YARN_ENABLE_TELEMETRY=false", "npm_config_update_notifier=false",
		"YARN_NODE_LINKER=node-modules", // The runtime finds packages in node_modules only.
		"YARN_IGNORE_PATH=1",            // The right version has been chosen, and its file may not be packed.
	}
	if name != "pnpm" { // npm warns of settings that it does not know.
		return settings
	}
	return append(settings, "npm_config_manage_package_manager_versions=false",
		// Dependencies were installed in another folder, which pnpm would take for a reason to install again.
		"npm_config_verify_deps_before_run=false", "pnpm_config_verify_deps_before_run=false")
}

// calledManagers are those, other than npm, that the Procfile or some scripts run, or the scripts that those run.
func (m *manifest) calledManagers(scripts ...string) (names []string) {
	words := regexp.MustCompile(`[\w:.-]+`)
	reached := append(words.FindAllString(readText(m.dir, "Procfile"), -1), scripts...)
	for i := 0; i < len(reached); i++ {
		for _, script := range []string{"pre" + reached[i], reached[i], "post" + reached[i]} {
			for _, word := range words.FindAllString(m.Scripts[script], -1) {
				if !slices.Contains(reached, word) {
					reached = append(reached, word)
				}
			}
		}
	}
	return slices.DeleteFunc([]string{"pnpm", "yarn", "bun"}, func(name string) bool {
		return !slices.Contains(reached, name) && (name != "bun" || !slices.Contains(reached, "bunx"))
	})
}

// runTimeManagers are the project's own and those that its start calls. Bun is so large that it must be called.
func (p *project) runTimeManagers() (all []manager) {
	names := p.app.calledManagers("start")
	if own := managerName(p.root); (own != "bun" || p.app.DevEngines.PackageManager != nil) &&
		!slices.Contains(names, own) {
		names = append(names, own)
	}
	for _, name := range names {
		if m := managerNamed(p.root, name); m.tool != "" || m.script != "" {
			all = append(all, m)
		}
	}
	return all
}

// needsBun reports whether a script must not be run by Node: it has Bun run another script, or a file of Bun's project.
func (m *manifest) needsBun(script string) bool {
	return slices.Contains(strings.Fields(script), "bun") &&
		(managerName(m) == "bun" || m.Scripts[fileOfScript(script)] != "")
}

// pnpmLogins returns the variables with which pnpm finds the logins that the app was given for its .npmrc. It expands
// a variable only in the user's own file, so the build's user gets one with those lines, and with no other of the
// project's.
func (b *builder) pnpmLogins(ctx context.Context, dir string) ([]string, error) {
	var lines string
	for line := range strings.Lines(readText(dir, ".npmrc")) {
		names := regexp.MustCompile(`\$\{(\w+)`).FindAllStringSubmatch(line, -1)
		isForeign := func(name []string) bool {
			return !slices.ContainsFunc(b.AppVariables, func(v string) bool { return strings.HasPrefix(v, name[1]+"=") })
		}
		if len(names) > 0 && !slices.ContainsFunc(names, isForeign) {
			lines += "\n" + line
		}
	}
	if lines == "" {
		return nil, nil
	}
	own, err := b.Output(ctx, dir, `cat "${NPM_CONFIG_USERCONFIG:-${npm_config_userconfig:-$HOME/.npmrc}}" 2>&- || true`)
	if err != nil {
		return nil, err
	}
	file := filepath.Join(filepath.Dir(b.Deploy), "npmrc")
	variables := []string{"NPM_CONFIG_USERCONFIG=" + file, "npm_config_userconfig=" + file}
	return variables, os.WriteFile(file, []byte(own+lines), 0o600)
}

// fetch returns the folder that holds a manager. It comes from npm's registry, which corepack would not ask.
func (b *builder) fetch(ctx context.Context, m manager) (string, error) {
	const install = "npm install --prefix . --no-audit --no-fund --no-update-notifier --fetch-retries 1 " +
		"--fetch-retry-mintimeout 1000 "
	return b.Tool(ctx, m.tool, install+shellescape.Quote(m.tool))
}

// provideTools puts managers on the build's PATH.
func (b *builder) provideTools(ctx context.Context, managers ...manager) (err error) {
	for _, m := range managers {
		var bin string
		switch {
		case m.script != "":
			bin = filepath.Join(filepath.Dir(b.Deploy), "bin")
			err = writeLauncher(filepath.Join(bin, m.name), "node "+shellescape.Quote(m.script))
		case m.tool != "":
			bin, err = b.fetch(ctx, m)
			bin = filepath.Join(bin, modulesDir, ".bin")
		default:
			continue
		}
		if err != nil {
			return err
		}
		b.Variables = append(slices.Clip(b.Variables), "PATH="+bin+string(os.PathListSeparator)+b.Variable("PATH"))
	}
	return nil
}

// provideCalledTools is for the scripts that a build runs, which may call another manager than the project's.
func (b *builder) provideCalledTools(ctx context.Context) error {
	var managers []manager
	for _, m := range b.installed() {
		for _, name := range m.calledManagers(append(m.installScripts(), "build")...) {
			managers = append(managers, managerNamed(b.root, name))
		}
	}
	return b.provideTools(ctx, managers...)
}

// shipTools puts the managers among the dependencies, where a function's command finds them.
func (b *builder) shipTools(ctx context.Context) error {
	modules := filepath.Join(b.root.dir, modulesDir)
	for _, m := range b.runTimeManagers() {
		launcher := filepath.Join(modules, ".bin", m.name)
		if b.Site || exists(launcher) || b.inexact {
			continue
		}
		const here = `"$(dirname "$0")"/`
		if m.script != "" {
			script := shellescape.Quote(relative(filepath.Dir(launcher), m.script))
			if err := writeLauncher(launcher, "node "+here+script); err != nil {
				return err
			}
			continue
		}
		program, err := b.copyTool(ctx, m, filepath.Join(modules, shippedFolder, m.name))
		if err != nil {
			return err
		}
		command := here + shellescape.Quote(relative(filepath.Dir(launcher), program))
		if err = writeLauncher(launcher, command); m.name == "bun" {
			err = errors.Join(err, writeLauncher(launcher+"x", command+" x"))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// copyTool returns the path of the copy's program.
func (b *builder) copyTool(ctx context.Context, m manager, to string) (string, error) {
	dir, err := b.fetch(ctx, m)
	if err != nil {
		return "", err
	}
	from, program := filepath.Join(dir, modulesDir), filepath.Join(to, modulesDir, ".bin", m.name)
	if m.name == "bun" { // Its packages hold several builds of this one file.
		from, program = filepath.Join(from, ".bin", m.name), filepath.Join(to, m.name)
	}
	copyLine := "mkdir -p " + shellescape.Quote(to) + " && cp -RH " + shellescape.QuoteCommand([]string{from, to})
	_, err = b.Output(ctx, b.Root, copyLine)
	return program, err
}

func writeLauncher(path, command string) error {
	settings := strings.Join(settingsFor(filepath.Base(path)), " ")
	text := fmt.Sprintf("#!/bin/sh\nexport %s\nexec %s \"$@\"\n", settings, command)
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o755))
}

// dropDependencies leaves a site without what only its build needed.
func dropDependencies(root string) error {
	return filepath.WalkDir(root, func(path string, entry os.DirEntry, err error) error {
		// A site's own folder may have one, as some bundlers keep the paths of what they copy.
		if err != nil || entry.Name() != modulesDir || !descriptor.HasContent(filepath.Join(path, "..", manifestFile)) {
			return err
		}
		if err := os.RemoveAll(path); err != nil || !entry.IsDir() {
			return err
		}
		return filepath.SkipDir
	})
}
