package api

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

const (
	// ReleaseTimeout is the limit on one run of a release command.
	ReleaseTimeout = time.Hour
	maxWorkers     = 32
)

// The names of an app's processes that are no workers, as its log and its pods show them.
const (
	WebProcess     = "web"
	ReleaseProcess = "release"
	RunProcess     = "run"
)

// HasProcesses reports whether the function has a release command or workers, or consists of workers.
func (s *FunctionSpec) HasProcesses() bool {
	return s.Release != "" || len(s.Workers) > 0 || s.Kind == Worker
}

// validateProcesses checks the release command and the workers.
func (s *FunctionSpec) validateProcesses(path *field.Path) field.ErrorList {
	workers := path.Child("workers")
	problems := slices.Concat(
		check(s.Executor() != Container || !s.HasProcesses(), path.Child("release"), field.OmitValueType{},
			"a container function has no release command and no workers"),
		validateCommand(path.Child("release"), s.Release),
		check(len(s.Workers) <= maxWorkers, workers, len(s.Workers), "a function has at most 32 workers"),
		check(s.Kind != Worker || len(s.Workers) > 0, workers, field.OmitValueType{},
			`a function of the kind "worker" needs at least one`),
		check(s.Kind != Worker || s.Executor() == PoolManager, path.Child("kind"), s.Kind,
			"it serves no requests, so it has no replicas; use the executor type poolmgr"))
	for _, name := range slices.Sorted(maps.Keys(s.Workers)) {
		problems = slices.Concat(problems,
			check(IsWorkerName(name), workers, name,
				`a worker's name has up to 63 letters, digits, "_" and "-", and is neither "web" nor "release"`),
			check(s.Workers[name] != "", workers.Key(name), "", "a worker needs a command"),
			validateCommand(workers.Key(name), s.Workers[name]))
	}
	return problems
}

// IsWorkerName reports whether a worker may have this name.
func IsWorkerName(name string) bool {
	fits, _ := regexp.MatchString(`^\w[\w-]{0,62}$`, name)
	return fits && name != WebProcess && name != ReleaseProcess
}

// validateCommand takes "" for no command. It does not show one, which may hold a password.
func validateCommand(path *field.Path, command string) field.ErrorList {
	return check(command == "" || isCommand(command), path, field.OmitValueType{},
		"must be a shell command of at most 32 KiB")
}

func isCommand(text string) bool {
	return strings.TrimSpace(text) != "" && !strings.Contains(text, "\x00") && len(text) <= maxCommandBytes
}
