package python

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"fission.local/fission/internal/runtimes/descriptor"
)

// installedFolder is where a build puts dependencies, in the app's folder. The runtime knows the name too.
const installedFolder = ".site-packages"

// installJob is the installer's argument.
type installJob struct {
	Root     string `json:"root"`
	Dir      string `json:"dir"`
	Target   string `json:"target"`
	Manifest string `json:"manifest"`
	// Venv is where a manager installs. The other fields are for pip.
	Venv string `json:"venv"`
	// Requirements are those of a pyproject.toml, as arguments.
	Requirements []string `json:"requirements"`
	IsPackage    bool     `json:"isPackage"`
	Editable     bool     `json:"editable"`
}

func needsBuild(path string) bool {
	dir, _ := filepath.Abs(path)
	if !descriptor.IsFolder(dir) {
		return false
	}
	needs, err := readDependencies(dir, "")
	return err != nil || descriptor.HasContent(needs.manifest) // The build reports the error.
}

func build(ctx context.Context, b *descriptor.Build) (descriptor.Result, error) {
	result := descriptor.Result{Path: b.Root}
	for _, name := range []string{requirementsFile, projectFile, uvLock, poetryLock, pipfile} {
		b.Has(b.Dir, name) // This corrects its letter case.
	}
	needs, err := readDependencies(b.Dir, b.Root)
	if err != nil {
		return result, err
	}
	if needs.manifest == "" {
		fmt.Fprintln(b.Log, "There is no requirements.txt, and no project in a pyproject.toml, "+
			"so the source is deployed as it is.")
		return result, nil
	}
	python, err := findInterpreter(ctx, b)
	if err == nil {
		err = os.RemoveAll(filepath.Join(b.Dir, installedFolder))
	}
	if err != nil {
		return result, err
	}
	key := cacheKey(b, needs, python)
	if layer, ok := b.Layer(key); ok {
		fmt.Fprintf(b.Log, "Reusing the dependencies that were installed from %s.\n", filepath.Base(needs.manifest))
		result.Layer = layer
		return result, nil
	}
	before := sourceFiles(b.Root)
	if err := install(ctx, b, needs, python); err != nil {
		return result, err
	}
	// An editable package may generate files in its own folder, such as a compiled extension. No layer has those.
	if slices.Equal(before, sourceFiles(b.Root)) {
		result.Layer, err = b.KeepLayer(key, installedFolder)
	}
	return result, err
}

func install(ctx context.Context, b *descriptor.Build, needs *dependencies, python interpreter) error {
	if err := os.CopyFS(b.Deploy, installer); err != nil {
		return err
	}
	job := installJob{
		Root: b.Root, Dir: b.Dir, Target: installedFolder, Manifest: needs.manifest, Venv: filepath.Join(b.Deploy, "venv"),
		Editable: slices.ContainsFunc(needs.locals, func(local localPackage) bool { return local.Editable }),
	}
	if filepath.Ext(needs.manifest) != ".txt" {
		job.Requirements, job.IsPackage = needs.project.pipArguments(), needs.project.isPackage()
	}
	fmt.Fprintf(b.Log, "Installing the dependencies in %s.\n", filepath.Base(needs.manifest))
	var err, cause error
	if needs.manager == nil || !needs.hasRequirements() {
		err = job.run(ctx, b, python, "pip")
	} else if err = job.run(ctx, b, python, "prepare"); err == nil {
		cause = runManager(ctx, b, needs, python, job.Venv)
		if err = cause; err == nil {
			err = job.run(ctx, b, python, "adopt")
		}
	}
	if err != nil && ctx.Err() == nil {
		advice := ""
		if cause != nil {
			advice = ": " + cause.Error()
		}
		if b.Run(ctx, b.Deploy, "command -v cc", io.Discard) != nil {
			advice += "\nThe builder has no C compiler. If a package above has no wheel and needs one, install it for an " +
				"embedded cluster, or on Kubernetes run: fission env update NAME --builder python:3.13"
		}
		return fmt.Errorf("installing the dependencies in %s failed%s", filepath.Base(needs.manifest), advice)
	}
	return err
}

// run carries out one step of the installer.
func (j installJob) run(ctx context.Context, b *descriptor.Build, python interpreter, step string) error {
	text, err := json.Marshal(j)
	if err != nil {
		return err
	}
	return b.Run(ctx, b.Deploy, `"$FISSION_PYTHON" installer `+step+` "$FISSION_INSTALL_JOB"`, b.Log,
		"FISSION_PYTHON="+python.path, "FISSION_INSTALL_JOB="+string(text), "PYTHONUNBUFFERED=1",
		// These spare a build the calls and notices that concern only a person at a terminal.
		"PIP_DISABLE_PIP_VERSION_CHECK=1", "PIP_NO_INPUT=1", "PIP_PROGRESS_BAR=off", "PIP_ROOT_USER_ACTION=ignore")
}

// cacheKey digests all that decides what is installed.
func cacheKey(b *descriptor.Build, needs *dependencies, python interpreter) string {
	sum := sha256.New()
	dir, _ := filepath.Rel(b.Root, b.Dir)
	fmt.Fprintf(sum, "python %q %q %q\n", python, dir, b.InstallVariables("PIP", "UV_", "POETRY_", "PDM_"))
	digestFiles(sum, installer, ".")
	for _, input := range needs.inputs {
		// A path that leaves the source names nothing that the user sent.
		if name, _ := filepath.Rel(b.Root, input); filepath.IsLocal(name) {
			digestFiles(sum, os.DirFS(b.Root), name)
		}
	}
	return hex.EncodeToString(sum.Sum(nil))
}

// digestFiles covers a file or a folder. One that cannot be read counts as absent, and pip reports it.
func digestFiles(sum io.Writer, files fs.FS, top string) {
	_ = fs.WalkDir(files, top, func(name string, _ fs.DirEntry, _ error) error {
		if file, err := files.Open(name); err == nil {
			size, _ := io.Copy(sum, file)
			fmt.Fprintf(sum, "%q %d\n", name, size)
			file.Close()
		}
		return nil
	})
}

// sourceFiles lists a source's files, without what any installation leaves behind.
func sourceFiles(root string) (paths []string) {
	_ = filepath.WalkDir(root, func(path string, item fs.DirEntry, err error) error {
		if err != nil || !item.IsDir() {
			paths = append(paths, path)
		} else if name := item.Name(); strings.HasSuffix(name, ".egg-info") ||
			slices.Contains([]string{installedFolder, "__pycache__", "build", ".pdm-build"}, name) {
			return filepath.SkipDir
		}
		return nil
	})
	return paths
}

// interpreter is the program behind python3.
type interpreter struct{ path, version string }

// interpreters holds each that was found, by the variables of the build. Asking takes longer than a cached build does.
var interpreters sync.Map

func findInterpreter(ctx context.Context, b *descriptor.Build) (interpreter, error) {
	key := strings.Join(slices.Concat(b.MachineVariables, b.EnvironmentVariables), "\x00")
	if known, ok := interpreters.Load(key); ok && !b.Fresh && descriptor.HasContent(known.(interpreter).path) {
		return known.(interpreter), nil
	}
	// The answer is shared, so an app's variables must have no say in it.
	defer b.Use(slices.Concat(b.MachineVariables, b.EnvironmentVariables))()
	// In the source, a version manager would obey .python-version, and so choose another Python than functions run on.
	output, err := b.Output(ctx, filepath.Dir(b.Deploy),
		`python3 -c 'import sys; print(); print(sys.executable); print(repr(sys.version))'`)
	lines := strings.Split(strings.TrimSpace(output), "\n")
	if err != nil || len(lines) < 2 {
		return interpreter{}, errors.Join(errors.New("the builder's python3 does not run"), err)
	}
	found := interpreter{lines[len(lines)-2], lines[len(lines)-1]}
	interpreters.Store(key, found)
	return found, nil
}
