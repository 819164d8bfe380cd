// Package descriptor has the types in which a built-in runtime describes itself. The command line, the builder and
// the agent know a language only through them.
package descriptor

import (
	"context"
	"io/fs"

	"fission.local/fission/internal/runtimes/gohost"
	"fission.local/fission/pkg/server/api"
)

// Runtime is all that is known about one built-in runtime.
type Runtime struct {
	Name api.Builtin
	// Aliases are other environment names that mean this runtime.
	Aliases []string
	// VersionCommand prints the version of the program that an embedded cluster needs, if it needs one.
	VersionCommand []string
	// Image runs functions on Kubernetes. It builds them too, unless there is a BuilderImage.
	Image, BuilderImage string
	// BuilderImageWith replaces BuilderImage for an environment whose builder has a variable, given as NAME=VALUE.
	BuilderImageWith map[string]string
	// ImagesFor, if set, gives the images for the version that a project asks for, or nothing if the usual ones do.
	ImagesFor func(dir string) Images
	// BuilderEnv is set in builder pods, over the image's own variables.
	BuilderEnv []string

	// Suffixes and Manifests are the file endings and file names, in lower case, that show a project's language.
	Suffixes, Manifests []string
	// RunsAnything marks the runtime that accepts code of any language. Its own files are weak evidence, since
	// any project may hold a shell script.
	RunsAnything bool
	// ServersOnly marks a language that runs servers and no functions. It has no Scaffold, and few machines have it.
	ServersOnly bool
	// Ignored names the folders that tools generate. They are not source, and are not watched.
	Ignored []string
	// Dependencies names the folders in which a build installs packages. Versions of a function share their files.
	Dependencies string
	// Detect reads a project's folder. It fails, naming the fix, if the project cannot run.
	Detect func(dir string) (Project, error)
	// HasFunction reports whether a folder has a function that runs without an entrypoint. If so, "fn create" and
	// "fn update" deploy that function, even if the folder also holds an app.
	HasFunction func(dir string) bool
	// NeedsBuild reports whether a file or a folder must be built before it can run.
	NeedsBuild func(path string) bool
	Scaffold   Scaffold

	// Build turns source into what is deployed. It runs in the embedded server, or in a builder pod.
	Build func(ctx context.Context, build *Build) (Result, error)
	// Compiled is set if only the result of Build can run. Build then also follows a package's own build command.
	Compiled bool
	// DefaultFile is the name of a source that is one file without a name.
	DefaultFile string
	// BuildVariables are prefixes, in upper case, of the embedded server's variables that build tools get.
	BuildVariables []string

	// A runtime has either an Interpreter, or a Program that gives the command line for one function. Program
	// may change the load. Neither serves a function that has a command.
	Interpreter *Interpreter
	Program     func(load *Load) ([]string, error)
	// Kinds are those that it serves besides plain functions.
	Kinds []api.FunctionKind
	// CommandVariables, if set, gives a function's command the folders to search first for programs, and variables.
	// These replace the function's own, which are in the load.
	CommandVariables func(load *Load) (path []string, variables map[string]string)
	// Requests is how many requests an instance serves at once, unless its function says otherwise.
	Requests int
	Debugger Debugger
	// Libraries are installed for an environment when a function needs them and its package lacks them.
	Libraries []Library
}

// Images run and build one version of a language. Variant tells their environment from the usual one, as "21" does.
type Images struct{ Variant, Runtime, Builder string }

// Debugger is what an editor attaches to. It has no Name for a runtime without one.
type Debugger struct {
	Name string
	// Port is the one that editors expect.
	Port int
	// Program must be on PATH, if it is set, and Install says how to get it.
	Program, Install string
}

// Load tells a runtime's process which function to serve.
type Load = gohost.Load

// Interpreter describes a runtime whose processes can start before their function is known.
type Interpreter struct {
	// Name is looked up on PATH. With the arguments PrintPath, the program prints its own path.
	Name      string
	PrintPath []string
	// Files are the runtime's server, and Main is the one that the interpreter is given.
	Files fs.FS
	Main  string
	// ParentFiles are written, by name, into the folder that holds those and all functions' code.
	ParentFiles map[string]string
	// Forks is set if Main, given the argument "fork", copies itself on request.
	Forks bool
	// StartupVariables are prefixes of the variables that are read as the process starts. A function that sets
	// one gets a new process instead of a spare.
	StartupVariables []string
	// Preloads is set if Main, given the argument "template", reads a Template. It then forks if it Forks, and is
	// otherwise a spare.
	Preloads bool
	// CodeVariables are prefixes of the variables, as NAME=VALUE, that can name code to run as the process starts. An
	// app that has one gets no template.
	CodeVariables []string
}

// Library is a dependency that is built once for an environment. A process asks for it by answering a load with
// its Name in "needs", and the next process finds it through either Variable or Link.
type Library struct {
	// Name is in lower case, and Title is for messages.
	Name, Title string
	// Variable is set to the library's folder, which is then also in each load's "libraries".
	Variable string
	// Link is a path in the library. The folder that holds all functions' code gets a link to it, at the same path.
	Link string
	// The build's source is one file of the name Manifest, with this Content.
	Manifest, Content string
	// Advice says what to do if the build fails.
	Advice string
}

// Archive is the library as built for an environment. Opening it for the first time runs that build.
func (l Library) Archive(environment *api.Environment) api.Archive {
	return api.Archive{URL: "fission://" + l.Name + "/" + environment.Namespace + "/" + environment.Name}
}

// Scaffold is the project that "fission new" writes.
type Scaffold struct {
	// Language is the value of --lang.
	Language string
	// Files holds text templates, as "scaffold/*.tmpl", and those of each framework's app in a folder there.
	Files      fs.FS
	Entrypoint string
	// Build is what a build would add. It is "" for a language that always needs one.
	Build string
}
