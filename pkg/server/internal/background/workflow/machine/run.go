// Package machine decides what a workflow's run does next. A Run is a pure function of the facts that have been
// applied to it: it reads no clock and makes no call. So the facts are all that need be stored, and a release must
// not change what follows from those that an earlier one has stored.
package machine

import (
	"cmp"
	"encoding/json"
	"iter"
	"slices"
	"strconv"
	"time"

	"fission.local/fission/pkg/server/api"
)

const (
	// MaxDocument bounds a run's document, and so a function's answer.
	MaxDocument = 4 << 20
	// DefaultTimeout is how long a run with no timeout may go on after its start, a Wait, or a stop of the server.
	DefaultTimeout = 24 * time.Hour
	recentEvents   = 20
)

// Run is where a run stands. Its JSON is a checkpoint, from which the later facts can be applied.
type Run struct {
	Phase     api.RunPhase    `json:"phase"`
	Finished  time.Time       `json:"finished,omitzero"`
	Deadline  time.Time       `json:"deadline"`
	Revisions map[string]int  `json:"revisions,omitempty"`
	Output    json.RawMessage `json:"output,omitempty"`
	Failure   *Failure        `json:"failure,omitempty"`
	// Retriable is set if going on from where it has stopped could end otherwise.
	Retriable bool `json:"retriable,omitempty"`

	Main thread `json:"main"`
	// Fork is set while Main is at a Parallel or a Map.
	Fork *fork `json:"fork,omitempty"`
	// Attempts counts by step over the whole run, and Forgiven has those that were made before a Retried.
	Attempts map[string]int `json:"attempts"`
	Forgiven map[string]int `json:"forgiven"`
	// Inbox has the events that no state has waited for yet, and Keys the keys of all events.
	Inbox []Fact          `json:"inbox,omitempty"`
	Keys  map[string]bool `json:"keys"`
	// Late has the results that came after the run had failed, which a retry takes up.
	Late   []Fact         `json:"late,omitempty"`
	Seq    int64          `json:"seq"`
	Recent []api.RunEvent `json:"recent"`

	// Observe, if set, is told each line of the history.
	Observe func(api.RunEvent) `json:"-"`

	spec *api.WorkflowSpec
	uid  string
	now  time.Time
	// moving is the thread that has yet to enter its state.
	moving *thread
}

// thread is the run's own way through its states, or that of a branch.
type thread struct {
	// Branch is noBranch for Run.Main.
	Branch int             `json:"branch"`
	State  string          `json:"state"`
	Doc    json.RawMessage `json:"doc,omitempty"`
	Mode   mode            `json:"mode"`
	Due    time.Time       `json:"due,omitzero"`
	// First is the number of the first attempt of this visit to a task.
	First int `json:"first,omitempty"`
	// hops counts the states that it has entered without waiting.
	hops int
}

const noBranch = -1

type mode string

const (
	calling    mode = "calling"
	backingOff mode = "backingOff"
	sleeping   mode = "sleeping"
	listening  mode = "listening"
	joining    mode = "joining"
	failed     mode = "failed"
)

type fork struct {
	// Inputs are those of the branches that have not begun.
	Inputs []json.RawMessage `json:"inputs"`
	// Threads are in the order of their branches.
	Threads []*thread         `json:"threads"`
	Results []json.RawMessage `json:"results"`
	Bytes   int               `json:"bytes"`
}

// New returns a run of a valid workflow, whose first fact must be Started.
func New(spec *api.WorkflowSpec, uid string) *Run {
	return &Run{spec: spec, uid: uid, Attempts: map[string]int{}, Forgiven: map[string]int{}, Keys: map[string]bool{}}
}

// Call is an attempt at a task that has no answer yet.
type Call struct {
	// Step and Attempt identify it within its run. Key is the same for all attempts of one visit to the task.
	Step    string
	Attempt int
	Key     string
	State   string
	// Branch is "" outside a Parallel or a Map.
	Branch string
	Task   api.WorkflowState
	// Doc is the document before the task's inputPath.
	Doc json.RawMessage
}

// Calls yields the calls that are to be made.
func (r *Run) Calls() iter.Seq[Call] {
	return func(yield func(Call) bool) {
		for _, t := range r.threads() {
			if t.Mode != calling || r.Phase.Finished() {
				continue
			}
			step := r.stepOf(t)
			if !yield(Call{
				Step: step, Attempt: r.Attempts[step], Key: r.uid + "/" + step + "/" + strconv.Itoa(t.First),
				State: t.State, Branch: t.branch(), Task: r.stateOf(t), Doc: t.Doc,
			}) {
				return
			}
		}
	}
}

// Wake is when an unfinished run next needs a Clock.
func (r *Run) Wake() time.Time {
	wake := r.Deadline
	for _, t := range r.threads() {
		if !t.Due.IsZero() && t.Due.Before(wake) {
			wake = t.Due
		}
	}
	return wake
}

// Active names the states that an unfinished run is in.
func (r *Run) Active() []string {
	if r.Phase.Finished() {
		return nil
	}
	names := []string{r.Main.State}
	for _, t := range r.threads() {
		if !slices.Contains(names, t.State) {
			names = append(names, t.State)
		}
	}
	return names
}

// threads lists those that may wait for something other than branches.
func (r *Run) threads() []*thread {
	if r.Fork != nil {
		return r.Fork.Threads
	}
	return []*thread{&r.Main}
}

func (r *Run) graphOf(t *thread) api.WorkflowBranch {
	if t.Branch == noBranch {
		return r.spec.Graph()
	}
	branches := r.spec.States[r.Main.State].Branches
	return branches[min(t.Branch, len(branches)-1)] // A Map has one for all.
}

func (r *Run) stateOf(t *thread) api.WorkflowState { return r.graphOf(t).States[t.State] }

func (t *thread) branch() string {
	if t.Branch == noBranch {
		return ""
	}
	return strconv.Itoa(t.Branch)
}

// stepOf is such as "charge", or "pack/3/box" in a branch.
func (r *Run) stepOf(t *thread) string {
	if t.Branch == noBranch {
		return t.State
	}
	return r.Main.State + "/" + t.branch() + "/" + t.State
}

// emit adds a line to the history, which is about a thread's state unless t is nil.
func (r *Run) emit(t *thread, event api.RunEvent) {
	r.Seq++
	event.Seq, event.At = r.Seq, r.now
	if t != nil {
		event.State, event.Branch = cmp.Or(event.State, t.State), t.branch()
	}
	if event.Branch != "" {
		event.Parent = r.Main.State
	}
	if r.Observe != nil {
		r.Observe(event)
	}
	event.Input, event.Output = nil, nil
	r.Recent = append(r.Recent[max(len(r.Recent)+1-recentEvents, 0):], event)
}
