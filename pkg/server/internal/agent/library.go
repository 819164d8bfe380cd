package agent

import (
	"context"
	"maps"

	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/pkg/server/api"
)

// supply gets a library that is installed once for an environment, and replaces the spares with ones that have it.
func (a *Agent) supply(ctx context.Context, library descriptor.Library, environment *api.Environment) error {
	installed, err := a.host.code.acquire(ctx, library.Archive(environment), false, "")
	if err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	// The tree is never released, as instances import from it for as long as they run.
	if a.variables[library.Variable] == "" {
		a.variables = maps.Clone(a.variables)
		a.variables[library.Variable] = installed.path
		a.retireForker()
		a.discardSpares(0)
		a.wake.Raise()
	}
	return nil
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
