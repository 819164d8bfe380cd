package flow

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"fission.local/fission/pkg/server/api"
)

// Describe reads a run, and works out its steps from its history.
func Describe(ctx context.Context, client *api.Client, namespace, name string) (*api.WorkflowRun, error) {
	run, err := client.GetRun(ctx, namespace, name)
	if err != nil {
		return nil, err
	}
	run.Status.Definition = cmp.Or(run.Status.Definition, &api.WorkflowSpec{})
	f := newFold(run.Status.Definition)
	for event, err := range client.RunHistory(ctx, namespace, name, false) {
		if err != nil {
			return nil, err
		}
		f.add(event)
	}
	run.Status.Steps, run.Status.OmittedSteps = f.result()
	return run, nil
}

// place is where a state is: in a branch of a Parallel or Map state, or with no parent in the workflow itself.
type place struct{ parent, branch, state string }

// branchPlace gives all items of a Map one place, as they share its states.
func branchPlace(parent string, state *api.WorkflowState, index int) place {
	if state.Type == api.StateMap {
		return place{parent: parent}
	}
	return place{parent: parent, branch: strconv.Itoa(index)}
}

// locate finds a step's state in the definition.
func locate(definition *api.WorkflowSpec, step *api.RunStep) (place, api.WorkflowState) {
	parent, nested := definition.States[step.Parent]
	if !nested || len(parent.Branches) == 0 {
		return place{state: step.State}, definition.States[step.State]
	}
	index, _ := strconv.Atoi(step.Branch)
	at := branchPlace(step.Parent, &parent, index)
	at.state = step.State
	return at, parent.Branches[min(max(index, 0), len(parent.Branches)-1)].States[step.State]
}

// outcomesOf gives each state its latest step. Among the items of a Map, it is the one that most needs attention.
func outcomesOf(run *api.WorkflowRunStatus) map[place]api.RunStep {
	urgency := []api.RunPhase{api.RunSucceeded, api.RunCancelled, api.RunWaiting, api.RunRunning, api.RunFailed}
	outcomes, seen := map[place]api.RunStep{}, map[place]bool{}
	for _, step := range slices.Backward(run.Steps) {
		at, _ := locate(run.Definition, &step)
		own := place{step.Parent, step.Branch, step.State}
		if !seen[own] && slices.Index(urgency, step.Phase) > slices.Index(urgency, outcomes[at].Phase) {
			outcomes[at] = step
		}
		seen[own] = true
	}
	return outcomes
}

// fold turns events into steps.
type fold struct {
	definition *api.WorkflowSpec
	steps      []*api.RunStep
	// latest has the last step of the workflow itself and of each branch, by a place with no state.
	latest map[place]*api.RunStep
	// stopped has the steps that a failure elsewhere has ended, as they were before. A retry goes on with them.
	stopped map[*api.RunStep]api.RunStep
}

func newFold(definition *api.WorkflowSpec) *fold {
	return &fold{definition: definition, latest: map[place]*api.RunStep{}, stopped: map[*api.RunStep]api.RunStep{}}
}

func (f *fold) add(event api.RunEvent) {
	step := f.latest[place{parent: event.Parent, branch: event.Branch}]
	if step != nil && (step.State != event.State || step.Phase.Finished()) {
		step = nil
	}
	switch {
	case event.Type == api.EventRunSucceeded:
		f.end(api.RunSucceeded, event)
	case slices.Contains([]api.RunEventType{api.EventRunFailed, api.EventRunCancelled, api.EventRunTimedOut}, event.Type):
		f.abandon("", event)
		f.end(api.RunFailed, event)
	case event.Type == api.EventRunRetried:
		for step, before := range f.stopped {
			*step = before
		}
		clear(f.stopped)
	case event.Type == api.EventStepScheduled || event.Type == api.EventWaitStarted:
		f.begin(step, event)
	case step != nil:
		f.advance(step, event)
	}
}

// end adds the last state of a run, if that is one with no events of its own.
func (f *fold) end(phase api.RunPhase, event api.RunEvent) {
	kind := f.definition.States[event.State].Type
	if kind == api.StateSucceed || kind == api.StateFail || kind == api.StateChoice {
		f.steps = append(f.steps, &api.RunStep{
			State: event.State, Type: kind, Phase: phase, ErrorType: event.ErrorType, Cause: event.Cause,
			StartedAt: event.At, FinishedAt: event.At,
		})
	}
}

func (f *fold) begin(step *api.RunStep, event api.RunEvent) {
	if event.Parent == "" { // A catch has left them behind for good.
		clear(f.stopped)
	}
	if step == nil {
		step = &api.RunStep{State: event.State, Parent: event.Parent, Branch: event.Branch, StartedAt: event.At}
		_, state := locate(f.definition, step)
		step.Type, step.Event, step.Total = state.Type, state.Event, event.Total
		f.steps = append(f.steps, step)
		f.latest[place{parent: event.Parent, branch: event.Branch}] = step
	}
	step.Phase, step.Due, step.Function = api.RunRunning, event.Due, event.Function
	if step.Type == api.StateTask {
		step.Attempts = event.Attempt
	}
	if event.Type == api.EventWaitStarted {
		step.Phase = api.RunWaiting
	}
}

func (f *fold) advance(step *api.RunStep, event api.RunEvent) {
	step.RequestID, step.Function = cmp.Or(event.RequestID, step.RequestID), cmp.Or(event.Function, step.Function)
	slept := event.Type == api.EventTimerFired && step.Type == api.StateWait && step.Event == ""
	switch {
	case event.Type == api.EventStepFailed:
		if step.Total > 0 {
			f.stopped[step] = *step
		}
		step.Phase, step.Due, step.ErrorType, step.Cause = api.RunWaiting, event.Due, event.ErrorType, event.Cause
		if event.Due.IsZero() {
			finish(step, api.RunFailed, event)
		}
		if step.Total > 0 {
			step.Done = f.countDone(step)
			f.abandon(step.State, event)
		}
	case slept, event.Type == api.EventStepSucceeded, event.Type == api.EventConsumed,
		event.Type == api.EventBranchesJoined:
		finish(step, api.RunSucceeded, event)
		step.Done = step.Total
	}
}

func finish(step *api.RunStep, phase api.RunPhase, event api.RunEvent) {
	step.Phase, step.FinishedAt, step.Due = phase, event.At, time.Time{}
}

// abandon ends the unfinished steps within a Parallel or Map state or, with no parent, all of them.
func (f *fold) abandon(parent string, event api.RunEvent) {
	for _, step := range f.latest {
		if !step.Phase.Finished() && (parent == "" || step.Parent == parent) {
			f.stopped[step] = *step
			step.Done = f.countDone(step)
			finish(step, api.RunCancelled, event)
		}
	}
}

// countDone counts the branches of a Parallel or Map step whose last step has succeeded.
func (f *fold) countDone(parent *api.RunStep) (done int) {
	if parent.Total == 0 {
		return 0
	}
	for _, step := range f.latest {
		if step.Parent == parent.State && step.Phase == api.RunSucceeded && !step.StartedAt.Before(parent.StartedAt) {
			done++
		}
	}
	return done
}

// result leaves out the oldest steps that succeeded if there are too many, but never the last of a state.
func (f *fold) result() (steps []api.RunStep, omitted int) {
	last := map[place]*api.RunStep{}
	for _, step := range f.steps {
		at, _ := locate(f.definition, step)
		last[at] = step
	}
	for _, step := range f.steps {
		if !step.Phase.Finished() {
			step.Done = f.countDone(step)
		}
		at, _ := locate(f.definition, step)
		if step.Phase == api.RunSucceeded && last[at] != step && len(f.steps)-omitted > api.MaxRunSteps {
			omitted++
		} else {
			steps = append(steps, *step)
		}
	}
	return steps, omitted
}
