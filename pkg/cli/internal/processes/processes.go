// Package processes keeps apart the release command and workers that a project's files name, and those that a user
// has chosen. A choice outlasts further deployments.
package processes

import (
	"encoding/json"
	"maps"
	"slices"

	"fission.local/fission/pkg/server/api"
)

// detectedAnnotation holds the Set that the project's files last named. Where the function differs, that is a choice.
const detectedAnnotation = "fission.io/detected-processes-v1"

// promotedAnnotation holds the choices that the last promotion brought, which were made for another stage.
const promotedAnnotation = "fission.io/promoted-processes-v1"

// Set has commands by name, as a Procfile does: the one for "release", and the workers. An empty command is none.
type Set map[string]string

// Of returns a function's, which always has an entry for the release command.
func Of(spec *api.FunctionSpec) Set {
	all := Set{api.ReleaseProcess: spec.Release}
	maps.Copy(all, spec.Workers)
	return all
}

// Title names a process at the beginning of a line.
func Title(name string) string {
	if name == api.ReleaseProcess {
		return "Release command"
	}
	return "Worker " + name
}

// Apply changes the processes that the set names, and leaves the others.
func (s Set) Apply(spec *api.FunctionSpec) {
	all := Of(spec)
	maps.Copy(all, s)
	all.replace(spec)
}

func (s Set) replace(spec *api.FunctionSpec) {
	spec.Release, spec.Workers = s[api.ReleaseProcess], s.present()
	delete(spec.Workers, api.ReleaseProcess)
	if len(spec.Workers) == 0 {
		spec.Workers = nil
	}
}

func (s Set) present() Set {
	present := maps.Clone(s)
	maps.DeleteFunc(present, func(_, command string) bool { return command == "" })
	return present
}

func load(fn *api.Function, annotation string) Set {
	record := Set{}
	_ = json.Unmarshal([]byte(fn.Annotations[annotation]), &record) // Without one, all that it has was chosen for it.
	return record
}

func (s Set) store(fn *api.Function, annotation string) {
	annotations := map[string]string{}
	maps.Copy(annotations, fn.Annotations)
	delete(annotations, annotation)
	if len(s) > 0 {
		text, _ := json.Marshal(s)
		annotations[annotation] = string(text)
	}
	fn.Annotations = annotations
}

func recorded(fn *api.Function) Set { return load(fn, detectedAnnotation) }

func (s Set) record(fn *api.Function) { s.present().store(fn, detectedAnnotation) }

// choices are the names in which a function differs from its record, with its own commands.
func choices(fn *api.Function) Set {
	chosen, current, record := Set{}, Of(&fn.Spec), recorded(fn)
	for _, known := range []Set{current, record} {
		for name := range known {
			if current[name] != record[name] {
				chosen[name] = current[name]
			}
		}
	}
	return chosen
}

// Choose gives a function the flags, then its earlier choices, then what its files name now. It returns the result.
func Choose(fn *api.Function, flags, found Set) Set {
	all := Set{}
	for _, set := range []Set{found, choices(fn), flags} {
		maps.Copy(all, set)
	}
	all.replace(&fn.Spec)
	found.record(fn)
	return all
}

// Copy gives a function the processes of another, whose code it is getting.
func Copy(to, from *api.Function) {
	Of(&from.Spec).replace(&to.Spec)
	recorded(from).record(to)
}

// Promote is Copy, except that the choices made for the function itself stay. It returns the result.
func Promote(to, from *api.Function) Set {
	own, brought := choices(to), choices(from)
	for name, command := range load(to, promotedAnnotation) {
		if own[name] == command {
			delete(own, name)
		}
	}
	Copy(to, from)
	own.Apply(&to.Spec)
	for name := range own {
		delete(brought, name)
	}
	brought.store(to, promotedAnnotation)
	all := Of(&to.Spec)
	maps.Copy(all, own)
	return all
}

// Unknown lists the processes of a project's files that the specs of its functions were not written with.
func (s Set) Unknown(functions []*api.Function) (names []string) {
	for name, command := range s.present() {
		knows := func(fn *api.Function) bool { return Of(&fn.Spec)[name] == command || recorded(fn)[name] == command }
		if !slices.ContainsFunc(functions, knows) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// RolledBack is for a function that has just got the spec of an earlier revision. What that changes is no choice.
func RolledBack(fn, before *api.Function) {
	record, earlier := Of(&fn.Spec), recorded(before)
	for name := range choices(before) {
		record[name] = earlier[name]
	}
	record.record(fn)
	brought := load(before, promotedAnnotation)
	for name, command := range brought {
		if Of(&before.Spec)[name] == command {
			brought[name] = Of(&fn.Spec)[name]
		}
	}
	brought.store(fn, promotedAnnotation)
}
