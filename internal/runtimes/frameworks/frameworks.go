// Package frameworks is the table of web frameworks: how each is recognised, built and started, and what it writes.
// No code of a project is run to find its row.
package frameworks

import (
	"slices"
	"strings"
	"sync"

	"al.essio.dev/pkg/shellescape"

	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/pkg/server/api"
)

// Row is one framework, in one way of using it.
type Row struct {
	Name string

	// A project has the framework if it has all of Needs as dependencies, and shows all Signs. In the row's commands,
	// {file} is the file that showed the last sign, and {1} is the group of its pattern.
	Needs []string
	Signs []Sign
	// Makers are the classes and functions that make the framework's app object. A row with neither Needs nor Signs
	// is known by them alone.
	Makers []string
	// Package is installed for a project that does not list it.
	Package string

	// Build follows the installation of dependencies, unless BuildIf is set and does not show. A Node project's
	// "build" script takes its place.
	Build          string
	BuildIf        Sign
	BuildVariables []string

	// Start or Site says how it serves. With neither, the language's own rules find that.
	Start descriptor.Start
	Site  *api.Site
	// Replaces matches those start scripts that give way to the row, besides development servers.
	Replaces string
	// Adjust reads the settings that move the build's output.
	Adjust func(dir string, row *Row)
	// Port is the variable from which a compiled app takes its port, if that is not PORT.
	Port string
	// Variables are defaults for the app's commands.
	Variables map[string]string
	Key       Key
	// OneInstance is set if sessions are kept in memory.
	OneInstance bool

	// Caches are written at run time, and may be lost.
	Caches []string
	// Data must last, in a project that shows SQLite and no OtherDatabase. Release brings its schema up to date.
	Data                  []string
	SQLite, OtherDatabase Sign
	Release               string
}

// table lists each language's rows. The first that matches wins, so one that is built on another comes before it.
var table = sync.OnceValue(func() map[api.Builtin][]Row {
	return map[api.Builtin][]Row{
		api.Node: nodeRows(), api.Python: pythonRows(), api.Go: goRows(), api.Java: javaRows(), api.Rust: rustRows(),
		api.Ruby: rubyRows(), api.PHP: phpRows(),
	}
})

// Find returns the row for the project in a folder, or an empty one.
func Find(language api.Builtin, dir string) Row {
	dependsOn := Dependencies(language, dir)
	for _, row := range table()[language] {
		lacks := func(name string) bool { return !dependsOn(name) }
		if len(row.Needs)+len(row.Signs) == 0 || slices.ContainsFunc(row.Needs, lacks) {
			continue
		}
		if last, ok := matchAll(dir, row.Signs); ok {
			return row.fittedTo(dir, last)
		}
	}
	return Row{}
}

func (r Row) fittedTo(dir string, last Match) Row {
	fill := strings.NewReplacer("{file}", shellescape.Quote(last.File), "{1}", shellescape.Quote(last.Group)).Replace
	r.Build, r.Start.Command, r.Release = fill(r.Build), fill(r.Start.Command), fill(r.Release)
	if r.BuildIf.Files != "" && !r.BuildIf.Shows(dir) {
		r.Build = ""
	}
	if !r.SQLite.Shows(dir) || r.OtherDatabase.Shows(dir) {
		r.Data = nil
	}
	if r.Site != nil {
		r.Site = new(*r.Site) // The table's own is shared.
	}
	if r.Adjust != nil {
		r.Adjust(dir, &r)
	}
	return r
}

// Serves reports whether the row says how its projects serve.
func (r Row) Serves() bool { return r.Site != nil || r.Start != descriptor.Start{} }

// Describe adds to a project what the row knows, however the project is started.
func (r Row) Describe(project *descriptor.Project) {
	project.Framework, project.Release, project.Data, project.OneInstance = r.Name, r.Release, r.Data, r.OneInstance
}

// Making names the framework whose app a class or a function makes, or whose module has that name. It may be "".
func Making(language api.Builtin, maker string) string {
	for _, row := range table()[language] {
		if len(row.Makers) > 0 && (slices.Contains(row.Makers, maker) || strings.EqualFold(row.Name, maker)) {
			return row.Name
		}
	}
	return ""
}

// Caches lists the folders, below an app's own, that any framework of a language writes and can do without.
func Caches(language api.Builtin) (folders []string) {
	for _, row := range table()[language] {
		folders = append(folders, row.Caches...)
	}
	slices.Sort(folders)
	return slices.Compact(folders)
}

func needs(names ...string) []string { return names }

func command(line string) descriptor.Start { return descriptor.Start{Command: line} }
