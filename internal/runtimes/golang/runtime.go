// Package golang is the built-in runtime for Go. Its builder makes executables that hold their own server.
package golang

import (
	"embed"

	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/pkg/server/api"
)

//go:embed scaffold
var scaffold embed.FS

// Runtime describes Go.
func Runtime() *descriptor.Runtime {
	return &descriptor.Runtime{
		Name:           api.Go,
		VersionCommand: []string{"go", "version"},
		Image:          "debian:bookworm-slim",
		BuilderImage:   "golang:1.26",
		// What cgo links needs the builder's glibc or a later one, and the plain tag follows Debian's latest release.
		BuilderImageWith: map[string]string{"CGO_ENABLED=1": "golang:1.26-bookworm"},
		// The image sets it to local, which fails a module that needs a later Go.
		BuilderEnv:  []string{"GOTOOLCHAIN=auto", staticVariable},
		Suffixes:    []string{".go"},
		Manifests:   []string{"go.mod", "go.work"},
		Detect:      detect,
		HasFunction: hasFunction,
		NeedsBuild:  func(string) bool { return true },
		Scaffold:    descriptor.Scaffold{Language: "go", Files: scaffold, Entrypoint: "Handler"},
		Build:       build,
		Compiled:    true,
		DefaultFile: "main.go",
		BuildVariables: []string{
			"GOROOT", "GOPATH", "GOCACHE", "GOMODCACHE", "GOENV", "GOTOOLCHAIN", "GOPROXY", "GONOPROXY", "GOPRIVATE",
			"GOSUMDB", "GONOSUMDB", "GOINSECURE", "GOAUTH", "GOVCS",
		},
		Program:          program,
		Kinds:            []api.FunctionKind{api.App},
		CommandVariables: commandVariables,
		Requests:         1000,
		Debugger: descriptor.Debugger{
			Name: "Delve", Port: 2345, Program: "dlv", Install: "go install github.com/go-delve/delve/cmd/dlv@latest",
		},
	}
}
