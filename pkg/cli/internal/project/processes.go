package project

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/internal/runtimes/procfile"
	"fission.local/fission/pkg/server/api"
)

// processesAnnotation holds the release command and the workers that the folder last named. Where the function
// differs from that, the user has chosen, and the choice outlasts further deployments.
const processesAnnotation = "fission.io/detected-processes-v1"

// processes are commands by name, as in a Procfile: the release command, and the workers.
type processes map[string]string

// ProcessFlags are commands by name, of which "release" is no worker. An empty one removes that process.
type ProcessFlags map[string]string

// Apply changes what the flags name.
func (f ProcessFlags) Apply(spec *api.FunctionSpec) {
	all := processesOf(spec)
	maps.Copy(all, f)
	all.setOn(spec)
}

func processesOf(spec *api.FunctionSpec) processes {
	all := processes{api.ReleaseProcess: spec.Release}
	maps.Copy(all, spec.Workers)
	return all
}

func (p processes) setOn(spec *api.FunctionSpec) {
	spec.Release, spec.Workers = p[api.ReleaseProcess], maps.Clone(p)
	maps.DeleteFunc(spec.Workers, func(name, command string) bool { return command == "" || name == api.ReleaseProcess })
	if len(spec.Workers) == 0 {
		spec.Workers = nil
	}
}

// CopyProcesses gives a function those of another, whose code it is getting.
func CopyProcesses(to, from *api.Function) {
	processesOf(&from.Spec).setOn(&to.Spec)
	to.Annotations = maps.Clone(to.Annotations)
	delete(to.Annotations, processesAnnotation)
	if record, recorded := from.Annotations[processesAnnotation]; recorded && to.Annotations != nil {
		to.Annotations[processesAnnotation] = record
	}
}

// chooseProcesses prefers the flags, then an earlier choice, then what was found.
func chooseProcesses(flags ProcessFlags, current, recorded, found processes) processes {
	chosen := maps.Clone(found)
	for _, known := range []processes{current, recorded} {
		for name := range known {
			if current[name] != recorded[name] {
				chosen[name] = current[name]
			}
		}
	}
	maps.Copy(chosen, flags)
	return chosen
}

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
	found := processesOf(&api.FunctionSpec{Release: file.Release, Workers: file.Workers})
	var recorded processes
	_ = json.Unmarshal([]byte(fn.Annotations[processesAnnotation]), &recorded) // Without one, all was chosen.
	chosen := chooseProcesses(a.Processes, processesOf(&fn.Spec), recorded, found)
	chosen.setOn(&fn.Spec)
	a.noteProcesses(fn, chosen, found, project.Release)

	maps.DeleteFunc(found, func(_, command string) bool { return command == "" })
	delete(fn.Annotations, processesAnnotation)
	if record, _ := json.Marshal(found); len(found) > 0 {
		fn.Annotations[processesAnnotation] = string(record)
	}
	return nil
}

// skipProcesses is for an image, which runs its own command alone. Flags are applied so that they are refused.
func (a *App) skipProcesses(fn *api.Function) {
	if file, _ := procfile.Read(a.dir); file.Release != "" || len(file.Workers) > 0 {
		a.deployer.IO.Warnf("the Procfile's release command and workers do not run, as they need a built-in runtime")
	}
	processes{}.setOn(&fn.Spec)
	delete(fn.Annotations, processesAnnotation)
	a.Processes.Apply(&fn.Spec)
}

// noteProcesses tells the user what will run besides the server, unless that is as it was last told.
func (a *App) noteProcesses(fn *api.Function, chosen, found processes, usualRelease string) {
	var notes []string
	for _, name := range slices.Sorted(maps.Keys(chosen)) {
		title, flag := "Worker "+name, "--worker "+shellescape.Quote(name+"="+found[name])
		if name == api.ReleaseProcess {
			title, flag = "Release command", "--release "+shellescape.Quote(found[name])
		}
		switch command := chosen[name]; {
		case found[name] != "" && command != found[name]:
			notes = append(notes, title+": "+cmp.Or(command, "none")+", as a flag has said. For the project's own, add "+flag)
		case command != "":
			notes = append(notes, title+": "+command)
		case name == api.ReleaseProcess && usualRelease != "":
			notes = append(notes, "No migrations run, as the database is not a file that is kept. "+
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
