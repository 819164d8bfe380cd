// Package golang is the built-in runtime for Go. Its builder makes executables that hold their own server.
package golang

import (
	"bytes"
	"embed"
	"errors"

	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/internal/runtimes/gohost"
	"fission.local/fission/internal/script"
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
		Suffixes:       []string{".go"},
		Manifests:      []string{"go.mod"},
		NeedsBuild:     func(string) bool { return true },
		Scaffold:       descriptor.Scaffold{Language: "go", Files: scaffold, Entrypoint: "Handler"},
		Build:          build,
		Compiled:       true,
		DefaultFile:    "main.go",
		BuildVariables: []string{
			"GOROOT", "GOPATH", "GOCACHE", "GOMODCACHE", "GOENV", "GOTOOLCHAIN", "GOPROXY", "GONOPROXY", "GOPRIVATE",
			"GOSUMDB", "GONOSUMDB", "GOINSECURE", "GOAUTH", "GOVCS",
		},
		Program:  program,
		Requests: 1000,
	}
}

func program(load *descriptor.Load) ([]string, error) {
	if head, _ := script.Head(load.Path); !script.Compiled(head) || !bytes.Contains(head, []byte(gohost.BuildID)) {
		return nil, errors.New("the Go runtime runs only what its builder made, and this package's deployment archive is " +
			"something else, such as source or a plugin; deploy the source with --src, " +
			"or build it again with `fission pkg rebuild`")
	}
	return []string{load.Path}, nil
}
