package agent

import (
	"context"
	"maps"
	"path/filepath"
	goruntime "runtime"

	"fission.local/fission/pkg/server/internal/driver"
)

// flaskVariable names a folder that the Python runtime searches last for modules.
const flaskVariable = "FISSION_FLASK_DIR"

func pythonRuntime() runtime {
	return runtime{
		interpreter: "python3",
		generic:     true,
		// The system libraries of macOS do not survive a fork.
		forks:            goruntime.GOOS == "linux",
		startupVariables: []string{"PYTHON", "FLASK_", "WERKZEUG_"},
		command: func(ctx context.Context, host *Host, _ *loadRequest) ([]string, error) {
			python, err := host.interpreter(ctx, "python3", "-c", "import sys; print(sys.executable)")
			return []string{python, filepath.Join(host.scratch, "python", "main.py")}, err
		},
	}
}

// supplyFlask gets the Flask that is installed once for an environment, and replaces the
// spares with ones that have imported it.
func (a *Agent) supplyFlask(ctx context.Context, load *driver.Load) error {
	flask, err := a.host.code.acquire(ctx, load.Flask(), false, "")
	if err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	// The tree is never released, as instances import from it for as long as they run.
	if a.variables[flaskVariable] == "" {
		a.variables = maps.Clone(a.variables)
		a.variables[flaskVariable] = flask.path
		a.retireForker()
		a.discardSpares(0)
		a.wake.Raise()
	}
	return nil
}
