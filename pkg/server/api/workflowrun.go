package api

import (
	"encoding/json"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// The limits of a run.
const (
	// MaxRunInput bounds the JSON of a run's input, and of an event's data.
	MaxRunInput = 256 << 10
	// MaxRunSteps bounds WorkflowRunStatus.Steps.
	MaxRunSteps = 500
	// MaxRunCause bounds the characters of a cause in a status, a step or an event.
	MaxRunCause = 1024
)

// KindWorkflowRun is the "kind" field of a WorkflowRun. It is not among Kinds, since runs are not in the store.
const KindWorkflowRun = "WorkflowRun"

// The headers that a step's function is sent.
const (
	// WorkflowRunHeader is the run's UID.
	WorkflowRunHeader = "X-Fission-Workflow-Run"
	// WorkflowAttemptHeader counts a step's attempts from 1.
	WorkflowAttemptHeader = "X-Fission-Workflow-Attempt"
	// WorkflowBranchHeader is the index of the branch or item.
	WorkflowBranchHeader = "X-Fission-Workflow-Branch"
)

// WorkflowRun is one execution of a workflow. Its name is its id, which is unique in its namespace.
type WorkflowRun struct {
	// A type that embeds TypeMeta would be given a CRD.
	APIVersion        string `json:"apiVersion,omitempty"`
	Kind              string `json:"kind,omitempty"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              WorkflowRunSpec   `json:"spec"`
	Status            WorkflowRunStatus `json:"status,omitzero"`
}

// WorkflowRunSpec is what a run was started with.
type WorkflowRunSpec struct {
	WorkflowRef string `json:"workflowRef"`
	// Input is the first document. It is left out of lists.
	Input              json.RawMessage `json:"input,omitempty"`
	WorkflowGeneration int64           `json:"workflowGeneration,omitempty"`
	// StartedBy is such as "route orders" or "timer nightly", and Caller is who passed the route's check.
	// The server sets both.
	StartedBy string `json:"startedBy,omitempty"`
	Caller    string `json:"caller,omitempty"`
}

// RunPhase is a stage in the life of a run, or of one of its steps.
type RunPhase string

// The values of RunPhase.
const (
	RunPending   RunPhase = "Pending"
	RunRunning   RunPhase = "Running"
	RunSucceeded RunPhase = "Succeeded"
	RunFailed    RunPhase = "Failed"
	RunCancelled RunPhase = "Cancelled"
	RunTimedOut  RunPhase = "TimedOut"
	// RunWaiting is for steps alone: one waits for a time, an event or its next attempt.
	RunWaiting RunPhase = "Waiting"
)

// Finished reports whether nothing more happens unless the run is retried.
func (p RunPhase) Finished() bool {
	return p == RunSucceeded || p == RunFailed || p == RunCancelled || p == RunTimedOut
}

// WorkflowRunStatus is how far a run has come.
type WorkflowRunStatus struct {
	Phase        RunPhase  `json:"phase,omitempty"`
	ActiveStates []string  `json:"activeStates,omitempty"`
	StartedAt    time.Time `json:"startedAt,omitzero"`
	FinishedAt   time.Time `json:"finishedAt,omitzero"`
	ErrorType    string    `json:"errorType,omitempty"`
	Cause        string    `json:"cause,omitempty"`
	// Message says what holds an unfinished run up, if anything does.
	Message string `json:"message,omitempty"`
	// Paused marks a run that was restored, and does not go on until it is resumed.
	Paused bool `json:"paused,omitempty"`
	// Repeated is set in the answer to a start whose id was already there, and which so did nothing.
	Repeated bool `json:"repeated,omitempty"`

	// The rest is left out of lists.

	Output json.RawMessage `json:"output,omitempty"`
	// Revisions are those of its functions that the run calls.
	Revisions map[string]int `json:"revisions,omitempty"`
	// Conditions has ConditionAccepted, which Fission's programs look for. It is true of every run that is stored.
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// RecentEvents are the last 20, without their payloads.
	RecentEvents []RunEvent `json:"recentEvents,omitempty"`
	// Steps come from the history, and only `runs describe` fills them in, in the order in which they began.
	// Past MaxRunSteps the oldest that succeeded are left out, but never the latest of a state.
	Steps        []RunStep `json:"steps,omitempty"`
	OmittedSteps int       `json:"omittedSteps,omitempty"`
	// Definition is the workflow as it was when the run began.
	Definition *WorkflowSpec `json:"definition,omitempty"`
}

// RunStep is one visit to a Task, Wait, Parallel or Map state.
type RunStep struct {
	State string    `json:"state"`
	Type  StateType `json:"type"`
	// Parent is the Parallel or Map state that this one is in, and Branch the index of its branch or item.
	Parent string   `json:"parent,omitempty"`
	Branch string   `json:"branch,omitempty"`
	Phase  RunPhase `json:"phase"`
	// Function is the target that a task calls, such as "charge@3".
	Function string `json:"function,omitempty"`
	Attempts int    `json:"attempts,omitempty"`
	// RequestID is that of the last attempt, for `fission inspect`.
	RequestID string `json:"requestId,omitempty"`
	// ErrorType and Cause are those of the last attempt that failed, even if a later one succeeded.
	ErrorType string `json:"errorType,omitempty"`
	Cause     string `json:"cause,omitempty"`
	// Event is the one that a Wait waits for, and Due when a waiting step goes on or gives up.
	Event string    `json:"event,omitempty"`
	Due   time.Time `json:"due,omitzero"`
	// Done counts the branches that have succeeded, of Total.
	Done       int       `json:"done,omitempty"`
	Total      int       `json:"total,omitempty"`
	StartedAt  time.Time `json:"startedAt,omitzero"`
	FinishedAt time.Time `json:"finishedAt,omitzero"`
}

// RunEventType says what happened to a run.
type RunEventType string

// The values of RunEventType.
const (
	EventRunStarted     RunEventType = "RunStarted"
	EventStepScheduled  RunEventType = "StepScheduled"
	EventStepSucceeded  RunEventType = "StepSucceeded"
	EventStepFailed     RunEventType = "StepFailed"
	EventTimerFired     RunEventType = "TimerFired"
	EventBranchesJoined RunEventType = "BranchesJoined"
	EventReceived       RunEventType = "EventReceived"
	EventConsumed       RunEventType = "EventConsumed"
	EventWaitStarted    RunEventType = "WaitStarted"
	EventRunResumed     RunEventType = "RunResumed"
	EventRunRetried     RunEventType = "RunRetried"
	EventRunSucceeded   RunEventType = "RunSucceeded"
	EventRunFailed      RunEventType = "RunFailed"
	EventRunCancelled   RunEventType = "RunCancelled"
	EventRunTimedOut    RunEventType = "RunTimedOut"
)

// RunEvent is one line of a run's history.
type RunEvent struct {
	Seq     int64        `json:"seq"`
	Type    RunEventType `json:"type"`
	At      time.Time    `json:"at"`
	State   string       `json:"state,omitempty"`
	Branch  string       `json:"branch,omitempty"`
	Attempt int          `json:"attempt,omitempty"`
	// Parent is the Parallel or Map state that State is in, and Total the number of branches that such a state starts.
	Parent string `json:"parent,omitempty"`
	Total  int    `json:"total,omitempty"`
	// Due is when a wait ends, or when the next attempt is made.
	Due time.Time `json:"due,omitzero"`
	// Note is a few words more, such as the name of an event.
	Note      string `json:"note,omitempty"`
	ErrorType string `json:"errorType,omitempty"`
	Cause     string `json:"cause,omitempty"`
	Function  string `json:"function,omitempty"`
	RequestID string `json:"requestId,omitempty"`
	// Input and Output come only if asked for.
	Input  json.RawMessage `json:"input,omitempty"`
	Output json.RawMessage `json:"output,omitempty"`
}

// NewRun is a run that is yet to be started. With no id, the server makes one from the workflow's name.
func NewRun(namespace, workflow, id string, input json.RawMessage) *WorkflowRun {
	return &WorkflowRun{
		APIVersion: group + "/v1", Kind: KindWorkflowRun,
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: id},
		Spec:       WorkflowRunSpec{WorkflowRef: workflow, Input: input},
	}
}

// CheckRunID says what is wrong with the name of a run.
func CheckRunID(id string) error {
	if len(id) > 128 || !madeOf(id, "-_.") || !madeOf(id[:1], "") {
		return fmt.Errorf(`%q cannot be a run's id: use at most 128 letters, digits, "-", "_" and ".", `+
			"and begin with a letter or a digit", id)
	}
	return nil
}

// CheckEventName says what is wrong with the name of an event.
func CheckEventName(name string) error {
	return validateWord(field.NewPath("event"), name).ToAggregate()
}
