package workflow

import (
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/durable"
	"fission.local/fission/pkg/server/internal/background/trigger"
	"fission.local/fission/pkg/server/internal/background/workflow/machine"
)

// A run is an item of a durable queue. Its payload is an origin, each entry of its journal is an array of facts, and
// its result is a checkpoint. The JSON of all of these is format v1.

// identity is what never changes of a run, and is short.
type identity struct {
	Namespace  string    `json:"namespace"`
	Name       string    `json:"name"`
	UID        string    `json:"uid"`
	Workflow   string    `json:"workflow"`
	Generation int64     `json:"generation,omitempty"`
	StartedBy  string    `json:"startedBy,omitempty"`
	Caller     string    `json:"caller,omitempty"`
	Created    time.Time `json:"created"`
}

func idOf(namespace, name string) string { return namespace + "/" + name }

func (i identity) id() string { return idOf(i.Namespace, i.Name) }

func ownerOf(namespace, workflow string) durable.Owner {
	return durable.Owner{Namespace: namespace, Name: workflow}
}

// origin is what a run begins with.
type origin struct {
	Spec        api.WorkflowSpec  `json:"spec"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	Cause       trigger.Cause     `json:"cause,omitzero"`
	// Facts begin with Started. A run that was restored has all that it had until then.
	Facts []machine.Fact `json:"facts"`
}

// record is what a list needs of a run. It is written with each entry of the journal.
type record struct {
	identity
	Phase     api.RunPhase `json:"phase"`
	Paused    bool         `json:"paused,omitempty"`
	Retriable bool         `json:"retriable,omitempty"`
	Active    []string     `json:"active,omitempty"`
	ErrorType string       `json:"errorType,omitempty"`
	Cause     string       `json:"cause,omitempty"`
	// At is when the run next needs a worker, or when it finished.
	At time.Time `json:"at"`
	// Targets are the functions that an unfinished run may call, such as "charge@3,ship@1".
	Targets string `json:"targets,omitempty"`
	Entries int    `json:"entries,omitempty"`
	// HistoryBytes is the size of the origin and the journal.
	HistoryBytes int64 `json:"historyBytes"`
	// Checkpoint is the number of entries that the checkpoint covers.
	Checkpoint      int   `json:"checkpoint,omitempty"`
	CheckpointBytes int64 `json:"checkpointBytes,omitempty"`
}

// recordBytes is what a run counts for besides its history and its checkpoint.
const recordBytes = 512

// Summary is that of durable.Record. The group's target lets the queue's counts tell, without reading any run, which
// revisions are in use and how many runs have ended in each phase.
func (r record) Summary() durable.Summary {
	summary := durable.Summary{
		ID: r.id(), Group: durable.Group{Owner: ownerOf(r.Namespace, r.Workflow), Target: r.Targets}, At: r.At,
		Bytes: recordBytes + r.HistoryBytes + r.CheckpointBytes, Entries: r.Entries,
	}
	switch {
	case r.Retriable: // It is work that is still owed, and so never gives up its space.
		summary.State, summary.Group.Target = durable.Failed, string(r.Phase)
	case r.Phase.Finished():
		summary.State, summary.Group.Target = durable.Succeeded, string(r.Phase)
	case r.Paused:
		summary.State = durable.Paused
	}
	return summary
}

func finished(counts durable.Counts) int { return counts[durable.Succeeded] + counts[durable.Failed] }

func phaseOf(group durable.Group, state durable.State) api.RunPhase {
	if state == durable.Succeeded || state == durable.Failed {
		return api.RunPhase(group.Target)
	}
	return api.RunRunning
}

func targetsOf(group durable.Group) []string {
	return strings.FieldsFunc(group.Target, func(r rune) bool { return r == ',' })
}

// follow brings a record up to date with its run.
func (r *record) follow(run *machine.Run, now time.Time) {
	r.Phase, r.Active, r.Retriable = run.Phase, run.Active(), run.Retriable
	r.ErrorType, r.Cause = run.Failure.Brief()
	if run.Phase.Finished() {
		r.At, r.Targets, r.Paused = run.Finished, "", false
		return
	}
	var targets []string
	for _, name := range slices.Sorted(maps.Keys(run.Revisions)) {
		targets = append(targets, api.Target{Function: name, Revision: run.Revisions[name]}.String())
	}
	r.At, r.Targets = run.Wake(), strings.Join(targets, ",")
	for range run.Calls() {
		r.At = now
		break
	}
}

// listed is a run as lists show it.
func (r record) listed() *api.WorkflowRun {
	run := api.NewRun(r.Namespace, r.Workflow, r.Name, nil)
	run.UID, run.CreationTimestamp.Time = types.UID(r.UID), r.Created
	run.Spec.WorkflowGeneration, run.Spec.StartedBy, run.Spec.Caller = r.Generation, r.StartedBy, r.Caller
	run.Status = api.WorkflowRunStatus{
		Phase: r.Phase, ActiveStates: r.Active, StartedAt: r.Created, ErrorType: r.ErrorType, Cause: r.Cause,
		Paused: r.Paused,
	}
	if r.Phase.Finished() {
		run.Status.FinishedAt = r.At
	}
	if r.Paused {
		run.Status.Message = "it was restored, and goes on after: fission resume -n " + r.Namespace
	}
	return run
}
