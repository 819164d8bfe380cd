package flow

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

// Failure puts an error's type before its cause. It is "" if there is neither.
func Failure(errorType, cause string) string {
	if errorType == "" || cause == "" {
		return errorType + cause
	}
	return errorType + ": " + cause
}

// Name says which branch a state is in, as in "pack[2].label".
func Name(parent, branch, state string) string {
	if branch == "" {
		return state
	}
	return fmt.Sprintf("%s[%s].%s", parent, branch, state)
}

// Detail says what a step calls or waits for, and how far it has come.
func Detail(step api.RunStep, now time.Time) string {
	var parts []string
	add := func(applies bool, text string) {
		if applies {
			parts = append(parts, text)
		}
	}
	add(step.Function != "", step.Function)
	add(step.Event != "", "event "+step.Event)
	add(step.Total > 0, fmt.Sprintf("%d of %d done", step.Done, step.Total))
	next := "until"
	if step.Type == api.StateTask {
		next = "next attempt at"
	}
	add(!step.Due.IsZero(), fmt.Sprintf("%s %s (in %s)", next, step.Due.UTC().Format(time.RFC3339),
		duration.HumanDuration(max(step.Due.Sub(now), 0))))
	return strings.Join(parts, ", ")
}

// Progress draws a run that Describe has read: a line for each state, with the ways out of it.
func Progress(run *api.WorkflowRun, now time.Time) string {
	status := &run.Status
	p := progress{outcomes: outcomesOf(status), now: now}
	p.graph(status.Definition.Graph(), place{}, "")
	lines := []string{fmt.Sprintf("%s of workflow %s: %s", run.Name, run.Spec.WorkflowRef, view.RunPhase(run))}
	if note := cmp.Or(Failure(status.ErrorType, status.Cause), status.Message); note != "" {
		lines = append(lines, note)
	}
	lines = append(append(lines, ""), term.Align(p.rows)...)
	return strings.Join(append(lines, p.failures...), "\n")
}

type progress struct {
	outcomes map[place]api.RunStep
	now      time.Time
	rows     [][]string
	failures []string
}

func (p *progress) graph(graph api.WorkflowBranch, at place, indent string) {
	marks := map[api.RunPhase]string{
		api.RunSucceeded: "✓", api.RunFailed: "✗", api.RunRunning: "▶", api.RunWaiting: "◔", api.RunCancelled: "-",
	}
	for _, name := range graph.Reachable() {
		state, step := graph.States[name], p.outcomes[place{at.parent, at.branch, name}]
		detail, unmarked := Detail(step, p.now), "○"
		if state.Type == api.StateChoice { // The history does not say whether the run has passed one.
			unmarked = "◇"
		}
		if step.Attempts > 1 {
			detail += ", " + view.Plural(step.Attempts, "attempt")
		}
		if step.Total > 0 {
			const width = 10
			filled := width * step.Done / step.Total
			detail = strings.Repeat("█", filled) + strings.Repeat("░", width-filled) + " " + detail
		}
		mark := cmp.Or(marks[step.Phase], unmarked)
		p.rows = append(p.rows, []string{indent + mark + " " + name, string(state.Type), detail})
		if step.ErrorType != "" {
			p.failures = append(p.failures, "", Name(step.Parent, step.Branch, name)+": "+Failure(step.ErrorType, step.Cause))
		}
		if step.ErrorType != "" && step.RequestID != "" {
			p.failures = append(p.failures, "  fission inspect "+step.RequestID)
		}
		for i, branch := range state.Branches {
			p.graph(branch, branchPlace(name, &state, i), indent+"  ┃ ")
		}
		for _, way := range ways(&state) {
			if way.to != "" {
				p.rows = append(p.rows, []string{indent + "  └→ " + way.to, "", way.when})
			}
		}
	}
}
