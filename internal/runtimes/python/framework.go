package python

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"fission.local/fission/internal/pack"
	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/internal/runtimes/frameworks"
	"fission.local/fission/internal/textfile"
	"fission.local/fission/pkg/server/api"
)

// needsFrameworkBuild also holds for a project that lists nothing, but needs its framework.
func needsFrameworkBuild(path string) bool {
	return needsBuild(path) || descriptor.IsFolder(path) && frameworks.Find(api.Python, path).Package != ""
}

// buildWithFramework installs a project's dependencies, and then runs its framework's build.
func buildWithFramework(ctx context.Context, b *descriptor.Build) (descriptor.Result, error) {
	row := frameworks.Find(api.Python, b.Dir)
	if err := require(b, row.Package); err != nil {
		return descriptor.Result{}, err
	}
	result, err := build(ctx, b)
	if err != nil || row.Build == "" {
		return result, err
	}
	if result.Layer != "" && !descriptor.IsFolder(filepath.Join(b.Dir, installedFolder)) {
		if err := pack.UnpackLayer(ctx, result.Layer, b.Root); err != nil {
			return result, err
		}
	}
	python, err := findInterpreter(ctx, b)
	if err != nil {
		return result, err
	}
	fmt.Fprintf(b.Log, "$ %s\n", row.Build)
	line := "PYTHONPATH=" + shellescape.Quote(filepath.Join(b.Dir, installedFolder)) + " " +
		shellescape.Quote(python.path) + " -B" + strings.TrimPrefix(row.Build, "python3")
	// Settings often need the app's secrets, which no build has. The runtime then finds the files in their apps.
	if err := b.Run(ctx, b.Dir, line, b.Log); err != nil {
		fmt.Fprintln(b.Log, "Warning: that failed, so static files are served from where they are, and under their "+
			"own names. If the settings need a variable, give it with --build-var.")
	}
	return result, ctx.Err()
}

// require adds a package to a project that does not list it, as those from Django's generator and for hosts of
// Streamlit and Gradio do not. A project with another manifest is left as it is.
func require(b *descriptor.Build, name string) error {
	if name == "" || b.Has(b.Dir, projectFile) || b.Has(b.Dir, "Pipfile") {
		return nil
	}
	b.Has(b.Dir, requirementsFile)
	if frameworks.Dependencies(api.Python, b.Dir)(name) {
		return nil
	}
	path := filepath.Join(b.Dir, requirementsFile)
	text, _ := textfile.Read(path) // There may be none.
	fmt.Fprintf(b.Log, "Adding %s, which the project uses and does not list.\n", name)
	return os.WriteFile(path, fmt.Appendf(text, "\n%s\n", name), 0o644)
}
