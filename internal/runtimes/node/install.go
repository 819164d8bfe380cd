package node

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// installation is one run of a package manager.
type installation struct {
	manager
	dir string
}

// installations has one for each package that no other's installation covers, and ends with the app's.
func (p *project) installations() (all []installation) {
	var members []string
	for _, m := range p.packages {
		switch {
		case m.dir == p.root.dir:
		case p.isMember(m):
			members = append(members, relative(p.root.dir, m.dir))
		case !contains(p.root.dir, m.dir) && len(m.dependencies()) > 0:
			all = append(all, installation{managerOf(m), m.dir})
		}
	}
	if p.app.dir == p.root.dir {
		members = nil
	}
	return append(all, installation{managerOf(p.root).only(members), p.root.dir})
}

// provideDependencies installs them, unless the cache has those of the same manifests and lock files.
func (b *builder) provideDependencies(ctx context.Context, nodeVersion string) error {
	if !slices.ContainsFunc(b.installed(), func(m *manifest) bool {
		return len(m.dependencies()) > 0 || len(m.installScripts()) > 0 || m.has("binding.gyp")
	}) && len(b.app.calledManagers("start", "build")) == 0 && managerName(b.root) == "npm" {
		fmt.Fprintln(b.Log, "There are no dependencies to install.")
		return nil
	}
	// A source that brings its own node_modules may have edited it, and a native addon is compiled from the source.
	if b.app.has(modulesDir) {
		if err := b.shell(ctx, b.app.dir, plainNPM().install); err != nil {
			return err
		}
		return b.shipTools(ctx)
	}
	if slices.ContainsFunc(b.packages, func(m *manifest) bool { return m.has("binding.gyp") }) {
		return b.install(ctx)
	}
	key, err := b.layerKey(nodeVersion)
	if err != nil {
		return err
	}
	if layer, ok := b.Layer(key); ok {
		fmt.Fprintln(b.Log, "The dependencies are unchanged, and are reused.")
		b.layer, b.unpacked = layer, false
		return b.runInstallScripts(ctx)
	}
	if err := b.install(ctx); err != nil || b.inexact {
		return err
	}
	b.layer, err = b.KeepLayer(key, modulesDir)
	return err
}

func (b *builder) install(ctx context.Context) error {
	for _, each := range b.installations() {
		err := b.provideTools(ctx, each.manager)
		if err == nil {
			err = b.runManager(ctx, each)
		}
		if err != nil && b.Imported && b.lenient() && each.manager != plainNPM() && ctx.Err() == nil {
			b.warn(fmt.Sprintf("%v. Trying `npm install`, which may choose other versions", err))
			b.inexact = true
			err = b.shell(ctx, each.dir, plainNPM().install)
		}
		if err != nil {
			return err
		}
	}
	return b.shipTools(ctx)
}

func (b *builder) runManager(ctx context.Context, of installation) error {
	if of.name == "pnpm" {
		logins, err := b.pnpmLogins(ctx, of.dir)
		if err != nil {
			return err
		}
		defer b.Use(slices.Concat(b.Variables, logins))()
	}
	err := b.checkYarnLock(of)
	if err == nil {
		err = b.shell(ctx, of.dir, of.install)
	}
	if err != nil && of.lock != "" {
		return fmt.Errorf("%w; if %s does not match package.json, run `%s install` and deploy again", err, of.lock, of.name)
	}
	return err
}

// checkYarnLock does what --frozen-lockfile should: Yarn 1 ignores it for the members of a workspace.
func (b *builder) checkYarnLock(of installation) error {
	if of.name != "yarn" || !strings.Contains(of.install, "--frozen-lockfile") || of.dir != b.root.dir {
		return nil
	}
	lock := readText(of.dir, of.lock)
	for _, m := range slices.DeleteFunc(slices.Clone(b.packages), func(m *manifest) bool { return !b.isMember(m) }) {
		for name, versions := range m.dependencies() {
			sibling := slices.ContainsFunc(b.packages, func(other *manifest) bool { return other.Name == name })
			fromRegistry := !sibling && !strings.Contains(versions, ":") && m.PeerDependencies[name] != versions
			if fromRegistry && !strings.Contains(lock, name+"@"+versions) {
				return fmt.Errorf("%s@%s is not locked", name, versions)
			}
		}
	}
	return nil
}

// runInstallScripts repeats the project's own, since they may read the code or write outside node_modules.
func (b *builder) runInstallScripts(ctx context.Context) error {
	for _, m := range b.installed() {
		for _, name := range m.installScripts() {
			if strings.HasPrefix(m.Scripts[name], "husky") { // It only sets up Git's hooks.
				continue
			}
			if err := b.runScript(ctx, m, name); err != nil {
				return err
			}
		}
	}
	return nil
}

// layerKey digests all that decides what ends up in node_modules.
func (b *builder) layerKey(nodeVersion string) (string, error) {
	sum := sha256.New()
	fmt.Fprintln(sum, nodeVersion, runtime.GOOS, runtime.GOARCH, relative(b.Root, b.app.dir))
	fmt.Fprintf(sum, "%q %v\n", b.InstallVariables("NPM_", "PNPM_", "YARN_", "BUN_", "NODE_ENV="), b.Site)
	for _, m := range b.runTimeManagers() {
		fmt.Fprintf(sum, "%q %q\n", m.name, m.tool)
	}
	// Prisma generates its client from the schema as it is installed.
	paths := append(b.installFiles(), filepath.Join(b.app.dir, "prisma"))
	// pnpm and Yarn copy a "file:" folder where npm links it, as npm does too if .npmrc says so.
	if managerOf(b.root).name != "npm" || b.root.has(".npmrc") {
		for _, m := range b.packages {
			if !b.isMember(m) {
				paths = append(paths, m.dir)
			}
		}
	}
	for _, path := range paths {
		err := filepath.WalkDir(path, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !isFile(path) {
				return err
			}
			content, err := os.ReadFile(path)
			fmt.Fprintf(sum, "%q %x\n", relative(b.Root, path), sha256.Sum256(content))
			return err
		})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil)), nil
}
