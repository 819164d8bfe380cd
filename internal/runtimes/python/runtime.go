// Package python is the built-in runtime for Python.
package python

import (
	"embed"
	"runtime"

	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/pkg/server/api"
)

var (
	//go:embed *.py fission_runtime/*.py
	server embed.FS
	//go:embed scaffold
	scaffold embed.FS
)

// Runtime describes Python.
func Runtime() *descriptor.Runtime {
	return &descriptor.Runtime{
		Name:           api.Python,
		VersionCommand: []string{"python3", "--version"},
		Image:          "python:3.13-slim",
		Suffixes:       []string{".py"},
		Manifests:      []string{"requirements.txt"},
		Ignored:        []string{"__pycache__", ".venv"},
		NeedsBuild:     needsBuild,
		Scaffold: descriptor.Scaffold{
			Language: "python", Files: scaffold, Entrypoint: "main.main", Build: "install what src/requirements.txt lists",
		},
		Build:          build,
		DefaultFile:    "main.py",
		BuildVariables: []string{"PIP_", "PYENV_", "VIRTUAL_ENV", "REQUESTS_CA_BUNDLE"},
		Interpreter: &descriptor.Interpreter{
			Name: "python3", PrintPath: []string{"-c", "import sys; print(sys.executable)"}, Files: server, Main: "main.py",
			Forks:            runtime.GOOS == "linux", // The system libraries of macOS do not survive a fork.
			StartupVariables: []string{"PYTHON", "FLASK_", "WERKZEUG_"},
		},
		Requests: 64, // Each takes a thread.
		Libraries: []descriptor.Library{{
			Name: "flask", Title: "Flask", Variable: "FISSION_FLASK_DIR",
			Manifest: "requirements.txt", Content: "flask>=2,<4\n",
			Advice: "Let pip reach an index (set PIP_INDEX_URL or PIP_FIND_LINKS with --builder-env), " +
				"put Flask in the function's package, or use an interpreter or image that has it",
		}},
	}
}
