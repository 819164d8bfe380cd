package project

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/internal/runtimes/procfile"
	"fission.local/fission/pkg/cli/internal/processes"
	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/server/api"
)

func hasWorkers(dir string) bool {
	file, _ := procfile.Read(dir)
	return len(file.Workers) > 0
}

// withoutWeb makes a project of workers alone of one whose Procfile has those and no web line. A web framework
// still serves, as it does on Heroku. Failure is that of detection, which may only have found no server.
func withoutWeb(dir string, found descriptor.Project, failure error) (descriptor.Project, error) {
	file, err := procfile.Read(dir)
	if err != nil || file.Web != "" || len(file.Workers) == 0 || found.Framework != "" {
		return found, failure
	}
	found.Start, found.Candidates, found.Site = descriptor.Start{Kind: api.Worker}, nil, nil
	return found, nil
}

// applyProcesses comes once it is settled whether the function keeps its writes.
func (a *App) applyProcesses(fn *api.Function, project descriptor.Project) (err error) {
	var file procfile.File
	if a.file == "" {
		if file, err = procfile.Read(a.dir); err != nil {
			return err
		}
	}
	// A database elsewhere may be shared, or migrated in another way, so only the user may have that changed.
	if len(project.Data) > 0 && fn.Spec.KeepsData() {
		file.Release = cmp.Or(file.Release, project.Release)
	}
	found := processes.Of(&api.FunctionSpec{Release: file.Release, Workers: file.Workers})
	a.noteProcesses(fn, processes.Choose(fn, a.Processes, found), found, project.Release)
	return nil
}

// skipProcesses is for an image, which runs its own command alone. Flags are applied so that they are refused.
func (a *App) skipProcesses(fn *api.Function) {
	if file, _ := procfile.Read(a.dir); file.Release != "" || len(file.Workers) > 0 {
		a.deployer.IO.Warnf("the Procfile's release command and workers do not run, as they need a built-in runtime")
	}
	processes.Copy(fn, &api.Function{})
	a.Processes.Apply(&fn.Spec)
}

// WarnOfProcfile is for a project with specs, which alone say what runs, so that a line that is added to its Procfile
// is not dropped without a word.
func WarnOfProcfile(streams *term.Streams, directory *specdir.Directory) {
	file, _ := procfile.Read(directory.Root) // One that cannot be read may be meant for another tool.
	found := processes.Of(&api.FunctionSpec{Release: file.Release, Workers: file.Workers})
	for _, name := range found.Unknown(specdir.Objects[*api.Function](directory)) {
		streams.Warnf("the Procfile's line %q is not in the specs, which say what runs; "+
			"to write it there: fission deploy --spec", name+": "+found[name])
	}
}

// noteProcesses tells the user what will run besides the server, unless that is as it was last told.
func (a *App) noteProcesses(fn *api.Function, chosen, found processes.Set, usualRelease string) {
	var notes []string
	for _, name := range slices.Sorted(maps.Keys(chosen)) {
		title, flag := processes.Title(name), "--worker "+shellescape.Quote(name+"="+found[name])
		if name == api.ReleaseProcess {
			flag = "--release " + shellescape.Quote(found[name])
		}
		switch command := chosen[name]; {
		case found[name] != "" && command != found[name]:
			notes = append(notes, title+": "+cmp.Or(command, "none")+", as a flag has said. For the project's own, add "+flag)
		case command != "":
			notes = append(notes, title+": "+command)
		case name == api.ReleaseProcess && usualRelease != "":
			notes = append(notes, "No migrations run, as the database may not be a file that is kept. "+
				"To run them at each release, add --release "+shellescape.Quote(usualRelease))
		}
	}
	if fn.Spec.Kind == api.Worker {
		notes = append(notes, "It gets no requests. To serve some, give its Procfile a web line")
	}
	if text := strings.Join(notes, "\n"); text != a.foundProcesses {
		a.foundProcesses = text
		for _, note := range notes {
			a.deployer.IO.Notef("%s", note)
		}
	}
}
