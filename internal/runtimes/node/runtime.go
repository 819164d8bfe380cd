// Package node is the built-in runtime for JavaScript and TypeScript.
package node

import (
	"embed"
	"path/filepath"

	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/pkg/server/api"
)

var (
	//go:embed *.js supplied.json
	server embed.FS
	//go:embed scaffold
	scaffold embed.FS
)

// Runtime describes Node.
func Runtime() *descriptor.Runtime {
	return &descriptor.Runtime{
		Name:           api.Node,
		Aliases:        []string{"nodejs"},
		VersionCommand: []string{"node", "--version"},
		Image:          "node:22-slim",
		Suffixes:       suffixes(),
		Manifests:      []string{manifestFile},
		Ignored:        []string{modulesDir},
		Dependencies:   modulesDir,
		Detect:         detect,
		HasFunction:    hasFunction,
		NeedsBuild:     needsBuild,
		Scaffold: descriptor.Scaffold{
			Language: "node", Files: scaffold, Entrypoint: "index", Build: "install what src/package.json lists",
		},
		Build:          buildWithFramework,
		DefaultFile:    "index.js",
		BuildVariables: []string{"NPM_", "PNPM_", "YARN_", "BUN_", "VOLTA_", "NODE_EXTRA_CA_CERTS"},
		Interpreter: &descriptor.Interpreter{
			Name: "node", PrintPath: []string{"-p", "process.execPath"}, Files: server, Main: "main.js",
			// Node would otherwise take a script's module type from a package.json further up.
			ParentFiles: map[string]string{"package.json": "{}\n"},
			Preloads:    true, CodeVariables: []string{"NODE_OPTIONS=", "NODE_PATH="},
			StartupVariables: []string{
				"NODE_OPTIONS", "NODE_PATH", "NODE_DEBUG", "NODE_EXTRA_", "NODE_ICU_", "NODE_NO_", "NODE_PENDING_",
				"NODE_PRESERVE_", "NODE_USE_", "NODE_V8_", "NODE_COMPILE_", "NODE_REDIRECT_", "UV_",
			},
		},
		Debugger:         descriptor.Debugger{Name: "Node's inspector", Port: 9229},
		Requests:         1000,
		Kinds:            []api.FunctionKind{api.App, api.Lambda, api.LambdaV1},
		CommandVariables: commandVariables,
		Libraries:        libraries(),
	}
}

// commandVariables lets a command use the programs of the app's packages, as npm's scripts can.
func commandVariables(load *descriptor.Load) (path []string, variables map[string]string) {
	for _, folder := range load.Folders[:min(1, len(load.Folders))] {
		for dir := folder; contains(load.Root, dir); dir = filepath.Dir(dir) {
			path = append(path, filepath.Join(dir, modulesDir, ".bin"))
		}
	}
	return path, map[string]string{
		"NODE_ENV": "production", "NEXT_TELEMETRY_DISABLED": "1",
		// npm would otherwise call the registry and write a log file at each start.
		"npm_config_update_notifier": "false", "npm_config_logs_max": "0",
	}
}
