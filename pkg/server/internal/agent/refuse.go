package agent

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"fission.local/fission/internal/confine"
	"fission.local/fission/internal/runtimes"
	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/internal/runtimes/frameworks"
	"fission.local/fission/internal/script"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/workload"
)

// cachesFolder stays writable in a read-only tree. The language's own caches are links into it, since a spare has only
// one folder to give for them all. It is inside the tree, so that a cached module finds the tree's dependencies.
const cachesFolder = ".fission-caches"

// seal is how a tree is made ready for a function whose writes are refused. The zero value is for any other.
type seal struct {
	runtime            api.Builtin
	directory, program string
	// commands has one in each line.
	commands string
	// isServer is set for code that starts by a command, as frameworks do.
	isServer bool
	// byModes is set where Landlock does not do it.
	byModes bool
}

func (a *Agent) sealFor(load *workload.Load) seal {
	spec := &load.Function.Spec
	if spec.Writes != api.RefuseWrites || spec.Debug != (api.Debug{}) { // A runtime changes the files for a debugger.
		return seal{}
	}
	commands := append(slices.Sorted(maps.Values(spec.Workers)), spec.Command, spec.Release)
	return seal{
		runtime: a.runtime.Name, directory: load.Directory, program: spec.Package.FunctionName,
		commands: strings.Join(commands, "\n"), byModes: a.host.config.Confinement == nil,
		isServer: spec.Command != "" || a.runtime.Interpreter == nil,
	}
}

// apply is for a tree that no process has used yet, whose code is at path. It returns the framework's caches.
func (s seal) apply(dir, path string) (caches []string, _ error) {
	app, err := descriptor.AppFolder(dir, s.directory)
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	// The archive may have a link of this name, and that must not be what is granted. A folder stays, as a template
	// may have been granted it.
	unwanted := cachesFolder
	if info, err := root.Lstat(cachesFolder); err == nil && info.IsDir() {
		unwanted += "/all"
	}
	if err := cmp.Or(root.RemoveAll(unwanted), root.MkdirAll(cachesFolder+"/all", 0o755)); err != nil {
		return nil, err
	}
	s.prepareScripts(app, path)
	top, _ := filepath.Rel(dir, app)
	for number, cache := range s.languageCaches(dir, top) {
		if err := linkCache(root, cache, filepath.Join(cachesFolder, "all", strconv.Itoa(number))); err != nil {
			return nil, err
		}
	}
	caches = s.frameworkCaches(root, top)
	if s.byModes {
		err = makeReadOnly(dir, append(caches, filepath.Join(dir, cachesFolder))...)
	}
	return caches, err
}

// frameworkCaches stay where they are, since their files refer to the app's by relative paths.
func (s seal) frameworkCaches(root *os.Root, app string) (caches []string) {
	for _, name := range frameworks.Caches(s.runtime) {
		if s.isServer {
			_ = root.MkdirAll(filepath.Join(app, name), 0o755) // A file in its place stays read-only.
		}
		// Neither a link in the archive nor one that the app makes in another cache may decide what is granted.
		path := filepath.Join(root.Name(), app, name)
		resolved, _ := filepath.EvalSymlinks(path)
		nested := slices.ContainsFunc(caches, func(cache string) bool { return strings.HasPrefix(path, cache+"/") })
		if resolved == path && !nested && descriptor.IsFolder(path) {
			caches = append(caches, path)
		}
	}
	return caches
}

// prepareScripts does what a process does for itself where it may write.
func (s seal) prepareScripts(app, path string) {
	for line := range strings.Lines(s.commands) {
		if strings.TrimSpace(line) != "" {
			script.PrepareCommand(app, line)
		}
	}
	if s.runtime == api.Binary {
		script.PrepareCommand(app, "./"+cmp.Or(s.program, filepath.Base(path)))
	}
}

// languageCaches takes and returns paths in the tree.
func (s seal) languageCaches(dir, app string) (paths []string) {
	if s.runtime != api.Python {
		return []string{"node_modules/.cache", filepath.Join(app, "node_modules/.cache")}
	}
	// Python carries on without these, but would compile the app at each start.
	seen, installed := map[string]bool{}, runtimes.Get(api.Python).Dependencies
	_ = fs.WalkDir(os.DirFS(dir), ".", func(path string, _ fs.DirEntry, _ error) error {
		if filepath.Base(path) == installed { // The build has compiled those.
			return fs.SkipDir
		}
		if cache := filepath.Join(filepath.Dir(path), "__pycache__"); strings.HasSuffix(path, ".py") && !seen[cache] {
			seen[cache] = true
			if !descriptor.IsFolder(filepath.Join(dir, cache)) {
				paths = append(paths, cache)
			}
		}
		return nil
	})
	return paths
}

// linkCache moves a cache, with what the build left in it. It passes over one for which the app has no place.
func linkCache(root *os.Root, cache, target string) error {
	if parent, err := root.Stat(filepath.Dir(cache)); err != nil || !parent.IsDir() {
		return nil
	}
	info, err := root.Lstat(cache)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = root.Mkdir(target, 0o755)
	case err == nil && info.IsDir():
		err = root.Rename(cache, target)
	default:
		return err
	}
	return cmp.Or(err, root.Symlink(filepath.Join(root.Name(), target), cache))
}

const keepAdvice = "the app's folder is read-only, since files written there would be lost; " +
	"to keep them, deploy with `--writes keep`, or for scratch files use TMPDIR"

// adviceFor returns what explains output that tells of a refused access. It gives "" for any other.
func (h *Host) adviceFor(own folders) func(output string) string {
	confined := h.config.Confinement != nil
	return func(output string) string {
		if !confined && own.readOnly == "" || !confine.ShowsRefusal(output) {
			return ""
		}
		switch {
		case own.readOnly != "" && confine.PathOutside(output, own.readOnly) == "":
			return keepAdvice
		case confined:
			return confine.Advice
		}
		return ""
	}
}
