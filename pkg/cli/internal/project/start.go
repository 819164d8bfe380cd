package project

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/pkg/server/api"
)

// detectedAnnotation holds how detection last said to start a function. Where the function differs from that,
// the user has chosen, and the choice outlasts further deployments.
const detectedAnnotation = "fission.io/detected"

// StartFlags say how code starts. Each is nil if it was not given, and empty to go back to detection.
type StartFlags struct {
	Entrypoint, Command *string
	Kind                *api.FunctionKind
}

func (f StartFlags) hasCommand() bool { return f.Command != nil && *f.Command != "" }

func startOf(fn *api.Function) descriptor.Start {
	return descriptor.Start{Entrypoint: fn.Spec.Package.FunctionName, Kind: fn.Spec.Kind, Command: fn.Spec.Command}
}

func setStart(fn *api.Function, start descriptor.Start) {
	fn.Spec.Package.FunctionName, fn.Spec.Kind, fn.Spec.Command = start.Entrypoint, start.Kind, start.Command
}

func sameEntry(a, b descriptor.Start) bool {
	return a.Entrypoint == b.Entrypoint && a.Command == b.Command
}

func hasEntry(start descriptor.Start) bool { return !sameEntry(start, descriptor.Start{}) }

// chooseStart prefers the flags, then an earlier choice, then what was found. It also returns what to record
// as detected. Failure is that of detection, which matters only if nothing was chosen.
func chooseStart(
	flags StartFlags, current, recorded descriptor.Start, found descriptor.Project, failure error,
) (start, detected descriptor.Start, err error) {
	var chosen descriptor.Start
	switch {
	case flags.hasCommand():
		chosen.Command = *flags.Command
	case flags.Entrypoint != nil:
		chosen.Entrypoint = *flags.Entrypoint
	case flags.Command == nil && (!sameEntry(current, recorded) || slices.Contains(found.Candidates, current)):
		chosen = descriptor.Start{Entrypoint: current.Entrypoint, Command: current.Command}
	}
	start = found.Start
	switch {
	case hasEntry(chosen):
		known := append(slices.Clone(found.Candidates), found.Start, chosen)
		start = known[slices.IndexFunc(known, func(other descriptor.Start) bool { return sameEntry(other, chosen) })]
	case failure != nil:
		return start, start, failure
	case len(found.Candidates) > 0:
		return start, start, listCandidates(found.Candidates)
	}
	detected = descriptor.Start{Entrypoint: found.Entrypoint, Command: found.Command, Kind: start.Kind}
	if flags.Kind != nil {
		start.Kind = cmp.Or(*flags.Kind, start.Kind)
	} else if current.Kind != recorded.Kind && (sameEntry(start, current) || !hasEntry(chosen) && start.Command == "") {
		start.Kind = current.Kind
	}
	return start, detected, nil
}

func listCandidates(candidates []descriptor.Start) error {
	text := "there is more than one way to start it. Choose with one of these flags:"
	for _, candidate := range candidates {
		if candidate.Command != "" {
			text += "\n  --command " + shellescape.Quote(candidate.Command)
		} else {
			text += "\n  --entrypoint " + shellescape.Quote(candidate.Entrypoint)
		}
	}
	return errors.New(text)
}

// applyStart says on a function how its code starts.
func (a *App) applyStart(fn *api.Function, found descriptor.Project, failure error) error {
	leaveContainer(fn)
	var current, recorded descriptor.Start
	text, isRecorded := fn.Annotations[detectedAnnotation]
	_ = json.Unmarshal([]byte(text), &recorded) // Without a record, all that the function has was chosen.
	// What was chosen for another language, or for other code, says nothing about this code.
	if fn.Spec.Environment.Name == a.Environment && (isRecorded || a.owner().Owns(fn) || !hasEntry(found.Start)) {
		current = startOf(fn)
	} else {
		recorded = descriptor.Start{}
	}
	start, detected, err := chooseStart(a.Start, current, recorded, found, failure)
	if err != nil {
		return fmt.Errorf("%s: %w", a.dir, err)
	}
	record, err := json.Marshal(detected)
	setStart(fn, start)
	fn.Annotations[detectedAnnotation] = string(record)
	if text := describe(a.language, found, start); a.file == "" && text != a.found {
		a.found = text
		a.deployer.IO.Notef("Found %s", text)
		a.noteFramework(fn, found, start)
	}
	// A visitor's requests must reach the process that has the session, however many there are.
	if spec := &fn.Spec; found.OneInstance && !isRecorded && spec.Concurrency == 0 && spec.RequestsPerPod == 0 {
		spec.Concurrency, spec.RequestsPerPod = 1, sessionRequests
	}
	return err
}

// sessionRequests is how many requests the one instance of an app with sessions takes at once. Each open page is one.
const sessionRequests = 1000

func (a *App) noteFramework(fn *api.Function, found descriptor.Project, start descriptor.Start) {
	for _, note := range found.Notes {
		if start == found.Start {
			a.deployer.IO.Notef("%s", note)
		}
	}
	// Only a route's host is known to be the app's, and the runtime is not in front of a command's Django.
	hasHost := a.Address.Host != "" || a.Stage.Name != "" || a.Address.Prefix == "" && a.Router.Local
	if found.Framework == "Django" && fn.Spec.Package.PackageRef.Name == "" && (!hasHost || start.Command != "") {
		a.deployer.IO.Notef("Django answers 400 unless ALLOWED_HOSTS lists the host that callers use")
	}
}

// describe is for the user, as in "Express (node, npm), entrypoint app.js".
func describe(language api.Builtin, found descriptor.Project, start descriptor.Start) string {
	what := "code"
	switch {
	case start.Kind == api.Lambda || start.Kind == api.LambdaV1:
		what = "a Lambda handler"
	case found.Framework != "":
		what = found.Framework
	case start.IsApp():
		what = "an app"
	}
	tools := slices.Compact([]string{string(language), cmp.Or(found.PackageManager, string(language))})
	text := fmt.Sprintf("%s (%s)", what, strings.Join(tools, ", "))
	if start.Command != "" {
		text += ", command: " + start.Command
	} else if start.Entrypoint != "" {
		text += ", entrypoint " + start.Entrypoint
	}
	if found.Root != "" {
		text += ", in the workspace at " + found.Root
	}
	return text
}
