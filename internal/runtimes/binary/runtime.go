// Package binary is the built-in runtime for scripts and compiled programs: one process for each request.
package binary

import (
	"context"
	"embed"
	"fmt"
	"os"
	"path/filepath"

	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/internal/script"
	"fission.local/fission/pkg/server/api"
)

const buildScript = "build.sh"

//go:embed scaffold
var scaffold embed.FS

// Runtime describes scripts and compiled programs.
func Runtime() *descriptor.Runtime {
	return &descriptor.Runtime{
		Name:         api.Binary,
		Image:        "debian:bookworm-slim",
		Suffixes:     []string{".sh"},
		Manifests:    []string{"procfile"},
		RunsAnything: true,
		HasFunction:  hasFunction,
		NeedsBuild:   func(path string) bool { return descriptor.HasContent(filepath.Join(path, buildScript)) },
		Scaffold: descriptor.Scaffold{
			Language: "shell", Files: scaffold, Entrypoint: "main.sh", Build: "run src/build.sh first",
		},
		Build:       build,
		DefaultFile: "main.sh",
		Program: func(*descriptor.Load) ([]string, error) {
			self, err := os.Executable()
			return []string{self, "server", Role}, err
		},
		Requests: 64, // Each takes a process.
	}
}

// build deploys what build.sh leaves at $DEPLOY_PKG, or else the source as it leaves it.
func build(ctx context.Context, b *descriptor.Build) (descriptor.Result, error) {
	source := descriptor.Result{Path: b.Root}
	if b.SingleFile || !b.Has(b.Dir, buildScript) {
		fmt.Fprintln(b.Log, "There is no build.sh, so the source is deployed as it is.")
		return source, nil
	}
	script.PrepareFolder(b.Dir)
	if err := b.Shell(ctx, b.Dir, "./"+buildScript); err != nil || descriptor.HasContent(b.Deploy) {
		return descriptor.Result{Path: b.Deploy}, err
	}
	// Without it, a folder with one other file needs no entrypoint.
	return source, os.RemoveAll(filepath.Join(b.Dir, buildScript))
}
