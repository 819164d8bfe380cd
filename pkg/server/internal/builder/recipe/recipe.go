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

	"fission.local/fission/internal/buildvars"
	"fission.local/fission/internal/limits"
	"fission.local/fission/internal/procgroup"
	"fission.local/fission/internal/runtimes"
	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/internal/script"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
)

// Job describes a build, apart from its source.
type Job struct {
	// Runtime is empty for a builder that speaks Fission's protocol.
	Runtime     api.Builtin   `json:"runtime,omitempty"`
	Package     string        `json:"package"`
	Command     string        `json:"command,omitempty"`
	Filename    string        `json:"filename,omitempty"`
	Directory   string        `json:"directory,omitempty"`
	DebugSource string        `json:"debugSource,omitempty"`
	KeepArchive bool          `json:"keepArchive,omitempty"`
	Fresh       bool          `json:"fresh,omitempty"`
	Imported    bool          `json:"imported,omitempty"`
	Site        bool          `json:"site,omitempty"`
	Limits      limits.Limits `json:"limits"`
	// Variables are the app's, as NAME=VALUE, and some hold the Secrets.
	Variables []string          `json:"variables,omitempty"`
	Secrets   buildvars.Secrets `json:"secrets,omitempty"`
	// EnvironmentVariables names those of the Site's that come from the environment's builder.
	EnvironmentVariables []string `json:"environmentVariables,omitempty"`
}

// NewJob describes a build for the runtime that its environment has on this backend.
func NewJob(build driver.Build, runtime api.Builtin, bounds limits.Limits) Job {
	imported := build.Package.Annotations[api.ImportedSourceAnnotation]
	var names []string
	if container := build.Environment.Spec.Builder.Container; container != nil {
		for _, variable := range container.Env {
			names = append(names, variable.Name)
		}
	}
	return Job{
		Variables: build.Variables.List(build.Package.Spec.BuildDefaults), Secrets: build.Variables.Secrets(),
		EnvironmentVariables: names, Site: build.Package.Spec.BuiltFor.Site,
		Runtime: runtime, Package: build.Package.Name, Command: build.Command(), Fresh: build.Fresh,
		Filename: build.Package.Spec.Source.Filename, KeepArchive: build.Environment.Spec.KeepArchive, Limits: bounds,
		Directory: build.Package.Spec.Directory, DebugSource: build.Package.Spec.DebugSource,
		Imported: imported != "" && imported == build.Package.Spec.Source.SHA256(),
	}
}

// Site is a place where builds run.
type Site struct {
	// Dir holds the files of each build while it runs, and Cache what each runtime keeps between builds.
	Dir, Cache string
	// Tools, if set, replaces the folder in Cache.
	Tools descriptor.Tools
	// Variables is the whole environment of a build's commands.
	Variables []string
	Ledger    *procgroup.Ledger
	// Server is the command line of the image's build server, for a job without a Runtime.
	Server []string
	// Started, if set, is told the PID of each command of a built-in runtime's build.
	Started func(pid int)
}

// builtinBuild is a build in progress.
type builtinBuild struct {
	descriptor.Build
	job     Job
	site    Site
	runtime *descriptor.Runtime
	// source is $SRC_PKG: a folder or a file.
	source string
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
	b := &builtinBuild{job: job, site: s, runtime: runtimes.Get(job.Runtime)}
	if b.runtime.Name == "" {
		return fmt.Errorf("there is no built-in runtime %q", job.Runtime)
	}
	b.Build = descriptor.Build{
		Root: filepath.Join(dir, "src"), Deploy: filepath.Join(dir, "deploy"), Fresh: job.Fresh, Imported: job.Imported,
		Cache: filepath.Join(s.Cache, string(job.Runtime)), Log: log, Run: b.run, Site: job.Site, Tools: s.Tools,
		Variables: slices.Concat(s.Variables, job.Variables), AppVariables: job.Variables, Secrets: job.Secrets,
	}
	if b.Tools.Dir == "" {
		b.Tools = descriptor.ToolsIn(filepath.Join(b.Cache, "tools"))
	}
	b.MachineVariables, b.EnvironmentVariables = job.split(s.Variables)
	if err := os.MkdirAll(b.Cache, 0o700); err != nil {
		return err
	}
	single := filepath.Join(b.Root, cmp.Or(job.Filename, b.runtime.DefaultFile))
	if b.source, err = job.placeSource(ctx, archive, b.Root, single); err != nil {
		return err
	}
	b.SingleFile, b.HasDirectory, b.DebugSource = b.source == single, job.Directory != "", job.DebugSource
	if b.Dir, err = descriptor.AppFolder(b.Root, job.Directory); err != nil {
		return err
	}
	result, err := b.produce(ctx)
	if err == nil {
		err = b.HideSecrets(result.Path)
	}
	if err != nil {
		return err
	}
	// Compressing an executable would only delay its first request.
	return deliver(result, job.KeepArchive || b.runtime.Compiled, artifact)
}

// split tells the machine's variables from the environment's, each of which is the last of its name. The machine keeps
// a PATH that the environment has set, as a pod then has no other.
func (j Job) split(variables []string) (machine, environment []string) {
	machine = slices.Clone(variables)
	for _, name := range j.EnvironmentVariables {
		for at, variable := range slices.Backward(machine) {
			if strings.HasPrefix(variable, name+"=") {
				environment = append(environment, variable)
				if name != "PATH" {
					machine = slices.Delete(machine, at, at+1)
				}
				break
			}
		}
	}
	return machine, environment
}

// produce runs the package's own command, the runtime's builder, or the one after the other.
func (b *builtinBuild) produce(ctx context.Context) (descriptor.Result, error) {
	own := b.job.Command != "" && b.job.Command != driver.BuiltinCommand
	// Fission never enters a zip's top folder, so a command written for it names that folder.
	if own && !b.HasDirectory && strings.Contains(b.job.Command, filepath.Base(b.Dir)+"/") {
		b.Dir = b.Root
	}
	if !b.SingleFile && !b.HasDirectory {
		b.source = b.Dir
	}
	if own {
		if err := b.runOwnCommand(ctx); err != nil {
			return descriptor.Result{}, err
		}
		result, err := b.nameSingleFile(descriptor.Result{Path: b.Deploy})
		if err != nil || !b.runtime.Compiled {
			return result, err
		}
		b.Root, b.Deploy = folderOf(result.Path), b.Deploy+".compiled"
		if b.Dir, err = descriptor.AppFolder(b.Root, b.job.Directory); err != nil {
			return result, err
		}
	}
	result, err := b.runtime.Build(ctx, &b.Build)
	if err != nil {
		return result, err
	}
	return b.nameSingleFile(result)
}

func (b *builtinBuild) runOwnCommand(ctx context.Context) error {
	script.PrepareCommand(b.Dir, b.job.Command)
	if err := b.Shell(ctx, b.Dir, b.job.Command); err != nil {
		return err
	}
	return checkResult(b.Deploy)
}

// nameSingleFile gives a file at $DEPLOY_PKG the name by which its runtime will find it.
func (b *builtinBuild) nameSingleFile(result descriptor.Result) (descriptor.Result, error) {
	if result.Path != b.Deploy || descriptor.IsFolder(b.Deploy) {
		return result, nil
	}
	name := b.runtime.DefaultFile
	if b.SingleFile { // Otherwise Filename is that of a zip.
		name = cmp.Or(b.job.Filename, name)
	}
	result.Path = filepath.Join(b.Deploy+".d", name)
	return result, errors.Join(os.Mkdir(b.Deploy+".d", 0o755), os.Rename(b.Deploy, result.Path))
}

func (b *builtinBuild) run(ctx context.Context, dir, line string, output io.Writer, defaults ...string) error {
	command := exec.Command("/bin/sh", "-c", line)
	command.Dir = dir
	command.Env = slices.Concat(defaults, b.Variables, []string{"SRC_PKG=" + b.source, "DEPLOY_PKG=" + b.Deploy})
	err := b.site.Ledger.RunAndTell(ctx, command, output, nil, b.site.Started)
	exit, ended := errors.AsType[*exec.ExitError](err)
	if !ended {
		return err
	}
	program := strings.Fields(line)[0]
	if line == b.job.Command {
		program = "the build command"
	}
	const notFound = 127
	if exit.ExitCode() == notFound {
		return fmt.Errorf("%s %s: a program is missing from the builder's PATH", program, procgroup.EndingOf(exit))
	}
	return fmt.Errorf("%s %s", program, procgroup.EndingOf(exit))
}
