package python

import (
	"cmp"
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
	"fission.local/fission/internal/textfile"
)

// manager is a tool other than pip. It installs its own projects into a virtualenv, as only it knows which index each
// package may come from.
type manager struct {
	// name is for users, and module is also the name of its package and of its program.
	name, module, lock string
	// versions are those that the commands below work with, and pinned those that a project asks for, or "".
	versions string
	pinned   func(*project) string
	// beside limits a dependency that the manager itself leaves too open.
	beside string
	// owns reports whether a project without a lock file is the manager's.
	owns func(dir string, p *project) bool
	// locked and unlocked install the dependencies, and itself then adds the project. Each is a list of arguments.
	locked, unlocked, itself string
	// viaMirror, if set, may install the dependencies in another way, for an environment that replaces the public index.
	viaMirror func(i *installation, ctx context.Context, mirror string) (done bool, err error)
	// mirrorVariable does that for a manager which has such a setting.
	mirrorVariable string
}

func managers() []*manager {
	return []*manager{{
		name: "uv", module: "uv", lock: uvLock, versions: "<1",
		pinned: func(p *project) string { return p.Tool.UV.RequiredVersion },
		owns: func(dir string, p *project) bool {
			marked := p.configures("uv") || findFile(dir, "uv.toml") != "" || p.BuildSystem.Backend == "uv_build"
			return marked && len(p.Tool.Poetry.Dependencies) == 0 // uv would not read those.
		},
		locked:   "sync --locked --no-default-groups --no-install-project",
		unlocked: "sync --no-default-groups --no-install-project", itself: "sync --frozen --no-default-groups --inexact",
		viaMirror: (*installation).uvViaMirror,
	}, {
		name: "Poetry", module: "poetry", lock: poetryLock, versions: ">=2,<3",
		pinned: func(p *project) string { return p.Tool.Poetry.RequiresPoetry },
		owns:   func(_ string, p *project) bool { return p.configures("poetry") },
		locked: "install --only main --no-root", unlocked: "install --only main --no-root", itself: "install --only-root",
		viaMirror: (*installation).poetryViaMirror,
	}, {
		name: "PDM", module: "pdm", lock: "pdm.lock", versions: ">=2,<3", beside: " 'hishel<2'",
		owns:   func(dir string, p *project) bool { return p.configures("pdm") || findFile(dir, "pdm.toml") != "" },
		locked: "install --prod --check --frozen-lockfile --no-self", unlocked: "install --prod --no-self",
		itself: "sync --prod", mirrorVariable: "PDM_PYPI_URL",
	}, {
		name: "Pipenv", module: "pipenv", lock: pipfile + ".lock",
		owns:   func(dir string, _ *project) bool { return findFile(dir, pipfile) != "" },
		locked: "verify; sync", unlocked: "install", mirrorVariable: "PIPENV_PYPI_MIRROR",
	}}
}

// installation is one run of a manager.
type installation struct {
	*descriptor.Build
	*dependencies
	// tool is the Python that has the manager.
	tool string
}

// runManager installs into a virtualenv.
func runManager(ctx context.Context, b *descriptor.Build, needs *dependencies, python interpreter, venv string) error {
	i := &installation{Build: b, dependencies: needs}
	if err := i.fetch(ctx, python); err != nil {
		return err
	}
	program := filepath.Join(venv, "bin", "python")
	defer b.Use(slices.Concat(b.Variables, []string{
		"VIRTUAL_ENV=" + venv, "UV_PROJECT_ENVIRONMENT=" + venv, "UV_PYTHON=" + program, "PDM_PYTHON=" + program,
		// Installed files are changed afterwards, so they must not be links into a cache.
		"UV_LINK_MODE=copy", "PDM_INSTALL_CACHE=false", "UV_PYTHON_DOWNLOADS=never",
		"POETRY_NO_INTERACTION=1", "POETRY_KEYRING_ENABLED=false", "PDM_CHECK_UPDATE=false", "PIPENV_VERBOSITY=-1",
		"PIPENV_NOSPIN=1", "NO_COLOR=1",
	}))()
	defer keepFiles(filepath.Join(i.top, i.manager.lock), filepath.Join(b.Dir, projectFile), b.Dir+"/.pdm-python")()
	itself, err := i.installDependencies(ctx)
	if err != nil && i.isLocked() {
		return fmt.Errorf("%w; if %s is out of date, run `%s lock` and deploy again", err, i.manager.lock, i.manager.module)
	}
	if err == nil && itself != "" && i.project.isPackage() && i.run(ctx, b.Dir, itself) != nil {
		fmt.Fprintln(b.Log, "Warning: the project itself could not be installed as a package, so it runs from its folder.")
	}
	return cmp.Or(err, ctx.Err())
}

func (i *installation) isLocked() bool { return filepath.Base(i.manifest) == i.manager.lock }

// installDependencies returns the arguments that add the project itself.
func (i *installation) installDependencies(ctx context.Context) (itself string, err error) {
	m := i.manager
	mirror := i.Variable("PIP_INDEX_URL")
	if m.mirrorVariable != "" && mirror != "" {
		i.Variables = slices.Concat([]string{m.mirrorVariable + "=" + mirror}, i.Variables)
	}
	if m.viaMirror != nil {
		if done, err := m.viaMirror(i, ctx, mirror); done || err != nil {
			return "pip install --no-deps --editable .", err
		}
	}
	if i.isLocked() {
		return m.itself, i.run(ctx, i.Dir, m.locked)
	}
	return m.itself, i.run(ctx, i.Dir, m.unlocked)
}

// fetch gives the manager a virtualenv of its own, as it would take packages on its path for the project's.
func (i *installation) fetch(ctx context.Context, python interpreter) error {
	m := i.manager
	requirement := m.module + m.versions
	// pip would also take a path or an address, and run its code where all apps' tools are kept.
	versions := regexp.MustCompile(`^[\d<>=!~][\w<>=!~,.* ]*$`)
	if top, _ := readProject(i.top); m.pinned != nil && versions.MatchString(m.pinned(top)) {
		// A bare version means exactly that one.
		requirement = m.module + regexp.MustCompile(`^\d`).ReplaceAllString(m.pinned(top), "==$0")
	}
	line := fmt.Sprintf(`%[1]s -m venv --without-pip . && %[1]s -m pip install --disable-pip-version-check --retries 1 `+
		`--target "$(bin/python -c 'import site; print(site.getsitepackages()[0])')" %s # %q`,
		shellescape.Quote(python.path), shellescape.Quote(requirement)+m.beside, python.version)
	dir, err := i.Tool(ctx, m.name, line)
	i.tool = filepath.Join(dir, "bin", "python")
	return err
}

// run takes lists of arguments, with semicolons between them.
func (i *installation) run(ctx context.Context, dir, commands string) error {
	for arguments := range strings.SplitSeq(commands, "; ") {
		fmt.Fprintf(i.Log, "$ %s %s\n", i.manager.module, arguments)
		line := fmt.Sprintf("%s -I -m %s %s", shellescape.Quote(i.tool), i.manager.module, arguments)
		if err := i.Run(ctx, dir, line, i.Log); err != nil {
			return cmp.Or(ctx.Err(), errors.New(i.manager.name+" could not install them"))
		}
	}
	return nil
}

// uvViaMirror allows for uv's lock, which has the address of each file and so would pass a mirror by. Only a lock with
// nothing but public packages is installed by name, since a private one must not come from anywhere else.
func (i *installation) uvViaMirror(ctx context.Context, mirror string) (done bool, err error) {
	mirror = cmp.Or(i.Variable("UV_DEFAULT_INDEX"), i.Variable("UV_INDEX_URL"), mirror)
	direct := slices.DeleteFunc(slices.Clone(i.Variables), func(variable string) bool {
		return strings.HasPrefix(variable, "UV_DEFAULT_INDEX=") || strings.HasPrefix(variable, "UV_INDEX_URL=")
	})
	mirrored := slices.Concat(direct, []string{"UV_DEFAULT_INDEX=" + mirror})
	settings := textOf(filepath.Join(i.top, projectFile)) + textOf(filepath.Join(i.top, "uv.toml"))
	if mirror == "" || regexp.MustCompile(`\bdefault *= *true|(?m)^ *index-url *=`).MatchString(settings) {
		i.Variables = direct // The project's own default index stays.
		return false, nil
	}
	publicIndex, err := i.uvPublicIndex(ctx)
	if err != nil {
		return false, err
	}
	lock := textOf(filepath.Join(i.top, uvLock))
	public := strings.Count(lock, `registry = "`+publicIndex)
	switch {
	case lock == "":
		i.Variables = mirrored
		return false, nil
	case public == 0:
		return false, nil
	case public < strings.Count(lock, `registry = "`):
		i.Variables = direct
		return false, nil
	}
	const list = `"$DEPLOY_PKG/locked.txt"`
	i.Variables = direct
	if err := i.run(ctx, i.Dir, "export --quiet --locked --no-default-groups --no-emit-project -o "+list); err != nil {
		return false, err
	}
	i.Variables = mirrored
	return true, i.run(ctx, i.top, "pip install --no-deps -r "+list)
}

// uvPublicIndex asks uv for the index that it uses when nothing names another.
func (i *installation) uvPublicIndex(ctx context.Context) (string, error) {
	output, err := i.Output(ctx, i.Dir, "env -u UV_DEFAULT_INDEX -u UV_INDEX_URL "+shellescape.Quote(i.tool)+
		" -I -m uv pip compile --no-config --offline --emit-index-url /dev/null")
	index := regexp.MustCompile(`(?m)^--index-url (\S+)`).FindStringSubmatch(output)
	if index == nil {
		return "", cmp.Or(err, errors.New("uv did not name its default index"))
	}
	return index[1], nil
}

// poetryViaMirror uses Poetry's only way to a mirror, which is a source in the project. Locking keeps the versions.
func (i *installation) poetryViaMirror(ctx context.Context, mirror string) (done bool, err error) {
	if mirror == "" || len(i.project.Tool.Poetry.Source) > 0 {
		return false, nil
	}
	commands := `source add --priority primary mirror "$PIP_INDEX_URL"`
	if i.isLocked() {
		commands = i.manager.locked + " --dry-run; " + commands + "; lock"
	}
	return false, i.run(ctx, i.Dir, commands)
}

// textOf is "" for a file that cannot be read. The tool that needs the file reports why.
func textOf(path string) string {
	text, _ := textfile.Read(path)
	return string(text)
}

// keepFiles returns a function that undoes what a manager does to some files. They may come to hold an index's
// password, and a build that finds the dependencies in the cache would not make them.
func keepFiles(paths ...string) (restore func()) {
	kept := map[string][]byte{}
	for _, path := range paths {
		if content, err := os.ReadFile(path); err == nil {
			kept[path] = content
		}
	}
	return func() {
		for _, path := range paths {
			// The folder is the build's own, so neither can fail while there is room.
			if content, existed := kept[path]; existed {
				_ = os.WriteFile(path, content, 0o644)
			} else {
				_ = os.Remove(path)
			}
		}
	}
}
