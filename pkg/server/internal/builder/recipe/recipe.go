// Package recipe carries out one build where it is called: in the embedded server, or in a builder pod.
package recipe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"fission.local/fission/internal/limits"
	"fission.local/fission/internal/procgroup"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
)

// Job is all that a build needs to know but its source.
type Job struct {
	// Runtime is empty for a builder that speaks Fission's protocol.
	Runtime     api.Builtin   `json:"runtime,omitempty"`
	Package     string        `json:"package"`
	Command     string        `json:"command,omitempty"`
	Filename    string        `json:"filename,omitempty"`
	KeepArchive bool          `json:"keepArchive,omitempty"`
	Limits      limits.Limits `json:"limits"`
}

// NewJob describes a build for the runtime that its environment has on this backend.
func NewJob(build driver.Build, runtime api.Builtin, bounds limits.Limits) Job {
	return Job{
		Runtime: runtime, Package: build.Package.Name, Command: build.Command(),
		Filename: build.Package.Spec.Source.Filename, KeepArchive: build.Environment.Spec.KeepArchive, Limits: bounds,
	}
}

// Site is a place where builds run.
type Site struct {
	// Dir holds the files of each build while it runs.
	Dir string
	// Variables is the whole environment of a build's commands.
	Variables []string
	Ledger    *procgroup.Ledger
	// Server is the command line of the image's build server, for a job without a Runtime.
	Server []string
	// Started, if set, is told the PID of each command of a built-in runtime's build.
	Started func(pid int)
}

// workshop is a build in progress.
type workshop struct {
	Job
	site Site
	log  io.Writer
	// source is a folder or a file, and deploy is where a build command puts its result.
	source, deploy string
}

// Build does what driver.Builder promises, with the source archive in a local file.
func (s Site) Build(ctx context.Context, job Job, archive string, log, artifact io.Writer) error {
	if job.Runtime == "" {
		return s.buildThroughServer(ctx, job, archive, log, artifact)
	}
	dir, err := os.MkdirTemp(s.Dir, "")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	w := &workshop{Job: job, site: s, log: log, deploy: filepath.Join(dir, "deploy")}
	folder := filepath.Join(dir, "src")
	if w.source, err = job.placeSource(ctx, archive, folder, filepath.Join(folder, job.sourceName())); err != nil {
		return err
	}
	result, err := w.build(ctx)
	if err != nil {
		return err
	}
	if job.Runtime == api.Go {
		return copyFile(artifact, result) // Compressing it would only delay its first request.
	}
	return job.deliver(result, artifact)
}

// sourceName is what a source that is a single file is called.
func (j Job) sourceName() string {
	return cmp.Or(j.Filename, map[api.Builtin]string{api.Node: "index.js", api.Python: "main.py", api.Go: "main.go", api.Binary: "main.sh"}[j.Runtime])
}

// build returns the path of the result.
func (w *workshop) build(ctx context.Context) (string, error) {
	if w.Command != "" && w.Command != driver.BuiltinCommand {
		if err := w.runUsersCommand(ctx); err != nil {
			return "", err
		}
		if err := w.nameSingleResult(); err != nil || w.Runtime != api.Go {
			return w.deploy, err
		}
		return w.compileGo(ctx, folderOf(w.deploy))
	}
	folder := folderOf(w.source)
	switch w.Runtime {
	case api.Node:
		return folder, w.install(ctx, folder, "package.json", npmInstall)
	case api.Python:
		return folder, w.install(ctx, folder, "requirements.txt", pipInstall)
	case api.Go:
		return w.compileGo(ctx, folder)
	default:
		return w.runBuildScript(ctx, folder)
	}
}

// shell runs a command line in a folder. The site's variables win over the defaults.
func (w *workshop) shell(ctx context.Context, dir, line string, defaults ...string) error {
	fmt.Fprintf(w.log, "$ %s\n", line)
	return w.run(ctx, dir, line, w.log, defaults)
}

func (w *workshop) run(ctx context.Context, dir, line string, output io.Writer, defaults []string) error {
	command := exec.Command("/bin/sh", "-c", line)
	command.Dir = dir
	command.Env = slices.Concat(defaults, w.site.Variables, []string{"SRC_PKG=" + w.source, "DEPLOY_PKG=" + w.deploy})
	err := w.site.Ledger.RunAndTell(ctx, command, output, nil, w.site.Started)
	exit, ended := errors.AsType[*exec.ExitError](err)
	if !ended {
		return err
	}
	const notFound = 127
	ending := procgroup.Ending(exit.Sys().(syscall.WaitStatus))
	program := strings.Fields(line)[0]
	if line == w.Command {
		program = "the build command"
	}
	if exit.ExitCode() == notFound {
		return fmt.Errorf("%s %s: a program is missing from the builder's PATH", program, ending)
	}
	return fmt.Errorf("%s %s", program, ending)
}
