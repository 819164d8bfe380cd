// Package node is the built-in runtime for JavaScript.
package node

import (
	"embed"

	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/pkg/server/api"
)

var (
	//go:embed *.js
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
		NeedsBuild:     needsBuild,
		Scaffold: descriptor.Scaffold{
			Language: "node", Files: scaffold, Entrypoint: "index", Build: "install what src/package.json lists",
		},
		Build:          build,
		DefaultFile:    "index.js",
		BuildVariables: []string{"NPM_", "PNPM_", "YARN_", "VOLTA_", "NODE_EXTRA_CA_CERTS"},
		Interpreter: &descriptor.Interpreter{
			Name: "node", PrintPath: []string{"-p", "process.execPath"}, Files: server, Main: "main.js",
			// Node would otherwise take a script's module type from a package.json further up.
			ParentFiles: map[string]string{"package.json": "{}\n"},
			StartupVariables: []string{
				"NODE_OPTIONS", "NODE_PATH", "NODE_DEBUG", "NODE_EXTRA_", "NODE_ICU_", "NODE_NO_", "NODE_PENDING_",
				"NODE_PRESERVE_", "NODE_USE_", "NODE_V8_", "NODE_COMPILE_", "NODE_REDIRECT_", "UV_",
			},
		},
		Requests: 1000,
	}
}
