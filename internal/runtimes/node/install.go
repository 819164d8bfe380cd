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

	"al.essio.dev/pkg/shellescape"

	"fission.local/fission/internal/pack"
	"fission.local/fission/internal/runtimes/descriptor"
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
	if !slices.ContainsFunc(b.withRoot(), func(m *manifest) bool {
		return len(m.dependencies()) > 0 || len(m.installScripts()) > 0 || m.has("binding.gyp")
	}) {
		fmt.Fprintln(b.Log, "There are no dependencies to install.")
		return nil
	}
	// A source that brings its own node_modules may have edited it, and a native addon is compiled from the source.
	if b.app.has(modulesDir) {
		return b.shell(ctx, b.app.dir, plainNPM().install)
	}
	if slices.ContainsFunc(b.packages, func(m *manifest) bool { return m.has("binding.gyp") }) {
		return b.install(ctx)
	}
	layers := pack.Layers(filepath.Join(b.Cache, "layers"))
	key, err := b.layerKey(nodeVersion)
	if err != nil {
		return err
	}
	if layer, ok := layers.Get(key); ok && !b.Fresh {
		fmt.Fprintln(b.Log, "The dependencies are unchanged, and are reused.")
		b.layer, b.unpacked = layer, false
		return b.runInstallScripts(ctx)
	}
	if err := b.install(ctx); err != nil || b.inexact {
		return err
	}
	b.layer, err = layers.Put(key, b.Root, modulesDir)
	return err
}

func (b *builder) withRoot() []*manifest {
	if b.root.dir == b.app.dir {
		return b.packages
	}
	return append([]*manifest{b.root}, b.packages...)
}

func (b *builder) install(ctx context.Context) error {
	for _, each := range b.installations() {
		if each.lock == "" && (exists(each.dir+"/bun.lock") || exists(each.dir+"/bun.lockb")) {
			b.warn("Bun's lock file is not read, so versions may differ; `npm install` writes one that is")
		}
		err := b.provideTool(ctx, each.manager)
		if err == nil {
			err = b.checkYarnLock(each)
		}
		if err == nil {
			err = b.shell(ctx, each.dir, each.install)
		}
		if err != nil && each.lock != "" {
			err = fmt.Errorf("%w; if %s does not match package.json, run `%s install` and deploy again",
				err, each.lock, each.name)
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
	return nil
}

// checkYarnLock does what --frozen-lockfile should: Yarn 1 ignores it for the members of a workspace.
func (b *builder) checkYarnLock(of installation) error {
	if !strings.HasPrefix(of.tool, "yarn@") || of.lock == "" || of.dir != b.root.dir {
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
	for _, m := range b.withRoot() {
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

// provideTool puts pnpm or Yarn on PATH. They come from the registry that npm uses, which corepack would ignore.
func (b *builder) provideTool(ctx context.Context, m manager) error {
	if m.tool == "" {
		return nil
	}
	dir := filepath.Join(b.Cache, "tools", strings.ReplaceAll(m.tool, "/", "-"))
	if !descriptor.IsFolder(dir) {
		if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
			return err
		}
		partial, err := os.MkdirTemp(filepath.Dir(dir), "partial-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(partial)
		if err := b.shell(ctx, partial, "npm install --prefix . "+shellescape.Quote(m.tool)); err != nil {
			return fmt.Errorf("getting %s: %w", m.tool, err)
		}
		// Another build may have been quicker.
		if err := os.Rename(partial, dir); err != nil && !descriptor.IsFolder(dir) {
			return err
		}
	}
	path := filepath.Join(dir, modulesDir, ".bin") + string(os.PathListSeparator) + b.variable("PATH")
	b.Variables = append(slices.Clip(b.Variables), "PATH="+path)
	return nil
}

// variable returns the value that the build's commands get.
func (b *builder) variable(name string) string {
	for _, variable := range slices.Backward(b.Variables) {
		if each, value, _ := strings.Cut(variable, "="); strings.EqualFold(each, name) {
			return value
		}
	}
	return ""
}

// layerKey digests all that decides what ends up in node_modules.
func (b *builder) layerKey(nodeVersion string) (string, error) {
	sum := sha256.New()
	fmt.Fprintln(sum, nodeVersion, runtime.GOOS, runtime.GOARCH, relative(b.Root, b.app.dir))
	for _, variable := range slices.Sorted(slices.Values(b.Variables)) {
		name := strings.ToUpper(variable)
		if slices.ContainsFunc([]string{"NPM_", "PNPM_", "YARN_", "NODE_ENV="}, func(prefix string) bool {
			return strings.HasPrefix(name, prefix)
		}) {
			fmt.Fprintf(sum, "%q\n", variable)
		}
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
