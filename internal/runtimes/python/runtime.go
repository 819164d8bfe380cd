// Package python is the built-in runtime for Python.
package python

import (
	"embed"
	"path/filepath"
	"runtime"
	"strings"

	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/pkg/server/api"
)

var (
	//go:embed *.py fission_runtime/*.py fission_runtime/for_children/*.py
	server embed.FS
	//go:embed installer/*.py installer/fission_installer/*.py
	installer embed.FS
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
		Manifests:      []string{requirementsFile, projectFile, "pipfile"},
		Ignored:        []string{"__pycache__", ".venv"},
		Dependencies:   installedFolder,
		Detect:         detect,
		HasFunction:    hasFunction,
		NeedsBuild:     needsFrameworkBuild,
		Scaffold: descriptor.Scaffold{
			Language: "python", Files: scaffold, Entrypoint: "main.main", Build: "install what src/requirements.txt lists",
		},
		Build:          buildWithFramework,
		DefaultFile:    "main.py",
		BuildVariables: []string{"PIP_", "UV_", "POETRY_", "PDM_", "PIPENV_", "PYENV_", "VIRTUAL_ENV", "REQUESTS_CA_BUNDLE"},
		Interpreter: &descriptor.Interpreter{
			Name: "python3", PrintPath: []string{"-c", "import sys; print(sys.executable)"}, Files: server, Main: "main.py",
			Forks:            runtime.GOOS == "linux", // The system libraries of macOS do not survive a fork.
			StartupVariables: []string{"PYTHON", "FLASK_", "WERKZEUG_"},
			Preloads:         runtime.GOOS == "linux",
			CodeVariables:    []string{"PYTHONPATH=", "PYTHONHOME=", "PYTHONUSERBASE=", "PYTHONWARNINGS="},
		},
		Kinds:            []api.FunctionKind{api.App, api.Lambda, api.LambdaV1},
		CommandVariables: commandVariables,
		Requests:         64, // Each takes a thread.
		Debugger:         descriptor.Debugger{Name: "debugpy", Port: 5678},
		Libraries: []descriptor.Library{
			library("Flask", "flask>=2,<4\n"),
			library("uvicorn", "uvicorn<1\nwsproto<2\n"),
			library("FastAPI", "fastapi<1\npython-multipart<1\n"),
			library("debugpy", "debugpy>=1.8,<2\n"),
			library("Django", "django\n"), // "django-admin startproject" lists no dependencies.
		},
	}
}

// commandVariables lets a function's command find the programs and modules that its build installed.
func commandVariables(load *descriptor.Load) (path []string, variables map[string]string) {
	variables = map[string]string{"PYTHONUNBUFFERED": "1"}
	if len(load.Folders) == 0 {
		return nil, variables
	}
	installed := filepath.Join(load.Folders[0], installedFolder)
	variables["PYTHONPATH"] = strings.TrimPrefix(load.Variables["PYTHONPATH"]+":"+installed, ":")
	return []string{filepath.Join(installed, "bin")}, variables
}

func library(title, requirements string) descriptor.Library {
	return descriptor.Library{
		Name: strings.ToLower(title), Title: title, Variable: "FISSION_" + strings.ToUpper(title) + "_DIR",
		Manifest: requirementsFile, Content: requirements,
		Advice: "Let pip reach an index (set PIP_INDEX_URL or PIP_FIND_LINKS with --builder-env), " +
			"put " + title + " in the function's package, or use an interpreter or image that has it",
	}
}
