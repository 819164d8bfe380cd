package agent

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"

	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/pkg/server/internal/workload"
)

// supply gets a library that is installed once for an environment, so that the next process finds it.
func (a *Agent) supply(ctx context.Context, library descriptor.Library, load *workload.Load) error {
	installed, err := a.host.code.acquireLibrary(ctx, library.Archive(load.Environment))
	if err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	// The tree is never released, as instances import from it for as long as they run.
	if library.Link != "" {
		// Whoever may change an environment decides what it installs, so other namespaces must not import that.
		return linkLibrary(installed.path, a.host.code.namespaceFolder(load.Function.Namespace), library.Link)
	}
	if a.variables[library.Variable] == "" {
		a.variables = maps.Clone(a.variables)
		a.variables[library.Variable] = installed.path
		a.retireForker()
		a.discardSpares(0)
		a.wake.Raise()
	}
	return nil
}

// linkLibrary keeps a link that is there already, since running processes import through it.
func linkLibrary(folder, above, path string) error {
	link := filepath.Join(above, path)
	err := cmp.Or(os.MkdirAll(filepath.Dir(link), 0o700), os.Symlink(filepath.Join(folder, path), link))
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// suppliedLibraries returns the folders of libraries by name.
func (a *Agent) suppliedLibraries() map[string]string {
	folders := map[string]string{}
	for _, library := range a.runtime.Libraries {
		if folder := a.currentVariables()[library.Variable]; folder != "" {
			folders[library.Name] = folder
		}
	}
	return folders
}
