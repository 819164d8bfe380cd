// Package processes keeps apart the release command and workers that a project's files name, and those that a user
// has chosen. A choice outlasts further deployments.
package processes

import (
	"encoding/json"
	"maps"

	"fission.local/fission/pkg/server/api"
)

// annotation holds the Set that the project's files last named. Where the function differs, the user has chosen.
const annotation = "fission.io/detected-processes-v1"

// Set has commands by name, as a Procfile does: the one for "release", and the workers. An empty command is none.
type Set map[string]string

// Of returns a function's, which always has an entry for the release command.
func Of(spec *api.FunctionSpec) Set {
	all := Set{api.ReleaseProcess: spec.Release}
	maps.Copy(all, spec.Workers)
	return all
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

func recorded(fn *api.Function) Set {
	record := Set{}
	_ = json.Unmarshal([]byte(fn.Annotations[annotation]), &record) // Without one, all that it has was chosen.
	return record
}

func (s Set) record(fn *api.Function) {
	annotations := map[string]string{}
	maps.Copy(annotations, fn.Annotations)
	delete(annotations, annotation)
	if present := s.present(); len(present) > 0 {
		text, _ := json.Marshal(present)
		annotations[annotation] = string(text)
	}
	fn.Annotations = annotations
}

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

// RolledBack is for a function that has just got the spec of an earlier revision. What that changes is no choice.
func RolledBack(fn, before *api.Function) {
	record, earlier := Of(&fn.Spec), recorded(before)
	for name := range choices(before) {
		record[name] = earlier[name]
	}
	record.record(fn)
}
