package api

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The limits of a workflow.
const (
	MaxWorkflowStates = 100
	MaxBranches       = 10
	MaxBranchStates   = 20
	MaxMapItems       = 10000
	MaxStepAttempts   = 10
	// MaxWorkflowDuration bounds every duration in a workflow.
	MaxWorkflowDuration = 3660 * day
)

const day = 24 * time.Hour

// ConditionValidated says whether a workflow's definition is free of mistakes.
const ConditionValidated = "Validated"

// Workflow is a durable sequence of calls, choices and waits.
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=wf
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=StartAt,type=string,JSONPath=`.spec.startAt`
// +kubebuilder:printcolumn:name=Validated,type=string,JSONPath=`.status.conditions[?(@.type=="Validated")].status`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type Workflow struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              WorkflowSpec `json:"spec"`
	Status            Status       `json:"status,omitzero"`
}

// WorkflowSpec is what a user states about a Workflow.
// +kubebuilder:object:generate=true
type WorkflowSpec struct {
	StartAt string                   `json:"startAt"`
	States  map[string]WorkflowState `json:"states"`
	// DefaultRetry is for the tasks that have no retry of their own.
	DefaultRetry *RetryPolicy `json:"defaultRetry,omitempty"`
	// Timeout bounds a whole run. Unset, a run has a day from its start, and from the end of each Wait.
	Timeout          Duration          `json:"timeout,omitempty"`
	HistoryRetention *HistoryRetention `json:"historyRetention,omitempty"`
}

// HistoryRetention says which of a workflow's finished runs are kept.
type HistoryRetention struct {
	MaxCount int      `json:"maxCount,omitempty"`
	MaxAge   Duration `json:"maxAge,omitempty"`
}

// StateType says what a state does.
type StateType string

// The values of StateType.
const (
	StateTask     StateType = "Task"
	StateChoice   StateType = "Choice"
	StateParallel StateType = "Parallel"
	StateMap      StateType = "Map"
	StateWait     StateType = "Wait"
	StateSucceed  StateType = "Succeed"
	StateFail     StateType = "Fail"
)

// WorkflowState is one state. Its type decides which fields it may have.
// +kubebuilder:object:generate=true
type WorkflowState struct {
	Type     StateType          `json:"type"`
	Function *FunctionReference `json:"function,omitempty"`
	// Timeout bounds one attempt of a task.
	Timeout Duration     `json:"timeout,omitempty"`
	Retry   *RetryPolicy `json:"retry,omitempty"`
	Catch   []Catch      `json:"catch,omitempty"`

	Choices []ChoiceRule `json:"choices,omitempty"`
	Default string       `json:"default,omitempty"`

	Branches       []WorkflowBranch `json:"branches,omitempty"`
	ItemsPath      string           `json:"itemsPath,omitempty"`
	MaxConcurrency int              `json:"maxConcurrency,omitempty"`

	// Duration is how long a Wait sleeps. With Event, it is how long it waits before it fails with ErrorTimeout.
	Duration Duration `json:"duration,omitempty"`
	// Event is the name of the event that a Wait waits for. The event's data is the state's result.
	Event string `json:"event,omitempty"`

	InputPath  string `json:"inputPath,omitempty"`
	ResultPath string `json:"resultPath,omitempty"`
	OutputPath string `json:"outputPath,omitempty"`
	Next       string `json:"next,omitempty"`
	End        bool   `json:"end,omitempty"`
}

// WorkflowBranch is a graph of states whose targets stay inside it.
// +kubebuilder:object:generate=true
type WorkflowBranch struct {
	StartAt string `json:"startAt"`
	// A CRD's schema cannot refer to itself, so only Validate checks these.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	States map[string]WorkflowState `json:"states"`
}

// RetryPolicy says how often a task is tried.
// +kubebuilder:object:generate=true
type RetryPolicy struct {
	// MaxAttempts counts the first too. Unset means 1.
	MaxAttempts *int     `json:"maxAttempts,omitempty"`
	BackoffBase Duration `json:"backoffBase,omitempty"`
	BackoffCap  Duration `json:"backoffCap,omitempty"`
	// Jitter defaults to true.
	Jitter *bool `json:"jitter,omitempty"`
}

// Catch leads from an error to another state.
type Catch struct {
	ErrorType string `json:"errorType"`
	Next      string `json:"next"`
	// ResultPath is where the error is written in the document. Unset, it replaces the document.
	ResultPath string `json:"resultPath,omitempty"`
}

// The types of error that the platform raises. A function may answer with any other.
const (
	// ErrorAll is for a Catch, where it matches every error.
	ErrorAll             = "Fission.All"
	ErrorFunction        = "Fission.FunctionError"
	ErrorTimeout         = "Fission.Timeout"
	ErrorPermanent       = "Fission.PermanentError"
	ErrorInvalidPath     = "Fission.InvalidPath"
	ErrorNoChoiceMatched = "Fission.NoChoiceMatched"
	ErrorBranchFailed    = "Fission.BranchFailed"
	ErrorFailed          = "Fission.Failed"
)

// ChoiceRule is either one comparison, or one of And, Or and Not.
// +kubebuilder:object:generate=true
type ChoiceRule struct {
	Comparison `json:",inline"`
	And        []Comparison `json:"and,omitempty"`
	Or         []Comparison `json:"or,omitempty"`
	Not        *Comparison  `json:"not,omitempty"`
	Next       string       `json:"next"`
}

// Comparison tests the value at the path Variable with exactly one of its other fields.
// +kubebuilder:object:generate=true
type Comparison struct {
	Variable           string             `json:"variable,omitempty"`
	StringEquals       *string            `json:"stringEquals,omitempty"`
	NumericEquals      *resource.Quantity `json:"numericEquals,omitempty"`
	NumericGreaterThan *resource.Quantity `json:"numericGreaterThan,omitempty"`
	NumericLessThan    *resource.Quantity `json:"numericLessThan,omitempty"`
	BooleanEquals      *bool              `json:"booleanEquals,omitempty"`
	IsPresent          *bool              `json:"isPresent,omitempty"`
	IsNull             *bool              `json:"isNull,omitempty"`
}

// Duration is written as Go writes one, such as "1h30m", or as whole days, such as "30d".
type Duration string

// Or returns the duration, or fallback if it is unset or no duration.
func (d Duration) Or(fallback time.Duration) time.Duration {
	if text, inDays := strings.CutSuffix(string(d), "d"); inDays {
		days, _ := strconv.ParseInt(text, 10, 16)
		return cmp.Or(time.Duration(days)*day, fallback)
	}
	length, _ := time.ParseDuration(string(d))
	return cmp.Or(length, fallback)
}

// RetryOf returns the policy of one of the workflow's tasks.
func (s *WorkflowSpec) RetryOf(task *WorkflowState) RetryPolicy {
	return *cmp.Or(task.Retry, s.DefaultRetry, &RetryPolicy{})
}

// Attempts is MaxAttempts, with its default.
func (p RetryPolicy) Attempts() int { return *cmp.Or(p.MaxAttempts, new(1)) }

// Jitters is Jitter, with its default.
func (p RetryPolicy) Jitters() bool { return p.Jitter == nil || *p.Jitter }

// Backoff is the wait after an attempt, counted from 1, before jitter.
func (p RetryPolicy) Backoff(attempt int) time.Duration {
	wait := p.BackoffBase.Or(time.Second)
	limit := p.BackoffCap.Or(max(time.Minute, wait))
	for ; attempt > 1 && wait < limit; attempt-- {
		wait *= 2
	}
	return min(wait, limit)
}

// AttemptTimeout is Timeout, with its default.
func (s *WorkflowState) AttemptTimeout() time.Duration { return s.Timeout.Or(5 * time.Minute) }

// Concurrency is MaxConcurrency, with its default.
func (s *WorkflowState) Concurrency() int { return cmp.Or(s.MaxConcurrency, 10) }

// Transition is a way out of a state.
type Transition struct {
	// Field is the state's field that names the target, such as "catch[0].next".
	Field string
	To    string
}

// Transitions lists the ways out of a state: its choices, its default or next state, and its catches.
func (s *WorkflowState) Transitions() (all []Transition) {
	for i, rule := range s.Choices {
		all = append(all, Transition{fmt.Sprintf("choices[%d].next", i), rule.Next})
	}
	if s.Default != "" {
		all = append(all, Transition{"default", s.Default})
	}
	if s.Next != "" {
		all = append(all, Transition{"next", s.Next})
	}
	for i, catch := range s.Catch {
		all = append(all, Transition{fmt.Sprintf("catch[%d].next", i), catch.Next})
	}
	return all
}

// Graph is the workflow's outermost states.
func (s *WorkflowSpec) Graph() WorkflowBranch { return WorkflowBranch{s.StartAt, s.States} }

// AllStates yields every state, those of branches too, with its path such as "spec.states.pack.branches[0].states.box".
func (s *WorkflowSpec) AllStates() iter.Seq2[string, WorkflowState] {
	return func(yield func(string, WorkflowState) bool) { s.Graph().walk("spec", yield) }
}

func (b WorkflowBranch) walk(path string, yield func(string, WorkflowState) bool) bool {
	for _, name := range slices.Sorted(maps.Keys(b.States)) {
		at := path + ".states." + name
		if !yield(at, b.States[name]) {
			return false
		}
		for i, branch := range b.States[name].Branches {
			if !branch.walk(fmt.Sprintf("%s.branches[%d]", at, i), yield) {
				return false
			}
		}
	}
	return true
}

// Reachable lists the states that a run can come to, nearest first.
func (b WorkflowBranch) Reachable() (names []string) {
	add := func(name string) {
		if _, exists := b.States[name]; exists && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	add(b.StartAt)
	for i := 0; i < len(names); i++ {
		state := b.States[names[i]]
		for _, transition := range state.Transitions() {
			add(transition.To)
		}
	}
	return names
}

// Functions lists the functions that the tasks call, each once, in order of name.
func (s *WorkflowSpec) Functions() (names []string) {
	for _, state := range s.AllStates() {
		if state.Function != nil {
			names = append(names, state.Function.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (w *Workflow) status() *Status { return &w.Status }

func (w *Workflow) setDefaults() {
	for _, state := range w.Spec.AllStates() {
		if state.Function != nil {
			state.Function.setDefaults()
		}
	}
}
