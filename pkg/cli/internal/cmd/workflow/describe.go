package workflow

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/flow"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

func describe(f *cmdutil.Factory) *cobra.Command {
	var format cmdutil.Format
	cmd := &cobra.Command{
		Use: "describe RUN", Aliases: []string{"get"}, Short: "Show a run and each of its steps",
		Example: "fission workflow runs describe order-17",
	}
	cmdutil.OutputFlag(cmd, &format)
	return onRun(f, cmd, func(client *api.Client, name string) error {
		run, err := flow.Describe(cmd.Context(), client, f.Namespace(), name)
		if err != nil {
			return err
		}
		if format.Structured() {
			return format.Encode(f.IO, run)
		}
		printRun(f, run)
		printSteps(f, &run.Status)
		return nil
	})
}

func printRun(f *cmdutil.Factory, run *api.WorkflowRun) {
	status := &run.Status
	field := func(label, text string) { view.Field(f.IO, label, text) }
	field("Name", run.Name)
	field("Workflow", run.Spec.WorkflowRef)
	field("Phase", view.RunPhase(run))
	field("Active", strings.Join(status.ActiveStates, ", "))
	field("Held up", status.Message)
	field("Started", f.IO.When(status.StartedAt, f.Now()))
	field("Started by", run.Spec.StartedBy)
	field("Caller", run.Spec.Caller)
	field("Duration", took(f, status.StartedAt, status.FinishedAt))
	field("Input", excerpt(run.Spec.Input))
	field("Output", excerpt(status.Output))
	errorType, cause := status.ErrorType, status.Cause
	var names, attempts []string
	counts := map[string]int{}
	for _, step := range status.Steps {
		if status.ErrorType == "" && step.ErrorType != "" {
			errorType, cause = step.ErrorType, step.Cause
		}
		if step.Attempts > 0 && !slices.Contains(names, step.State) {
			names = append(names, step.State)
		}
		counts[step.State] = max(counts[step.State], step.Attempts)
	}
	for _, name := range names {
		attempts = append(attempts, fmt.Sprintf("%s=%d", name, counts[name]))
	}
	field("Last error", errorType)
	field("Cause", cause)
	field("Attempts", strings.Join(attempts, ", "))
}

func excerpt(document []byte) string {
	const longest = 2000
	if len(document) > longest {
		return strings.ToValidUTF8(string(document[:longest]), "") + "… (-o json has all)"
	}
	return string(document)
}

func took(f *cmdutil.Factory, from, to time.Time) string {
	length := max(cmp.Or(to, f.Now()).Sub(from), 0)
	if length >= time.Minute {
		return length.Round(time.Second).String()
	}
	return length.Round(time.Millisecond).String()
}

// printSteps puts a step's cause and call under its row, where their length does not widen the table.
func printSteps(f *cmdutil.Factory, status *api.WorkflowRunStatus) {
	if len(status.Steps) == 0 {
		return
	}
	rows := [][]string{{"STEP", "TYPE", "PHASE", "ATTEMPTS", "TOOK", "DETAIL"}}
	for _, step := range status.Steps {
		rows = append(rows, []string{
			flow.Name(step.Parent, step.Branch, step.State), string(step.Type), string(step.Phase), number(step.Attempts),
			took(f, step.StartedAt, step.FinishedAt), flow.Detail(step, f.Now()),
		})
	}
	lines := term.Align(rows)
	f.IO.Linef("\n%s", term.Bold(lines[0]))
	for i, step := range status.Steps {
		f.IO.Linef("%s", lines[i+1])
		if step.ErrorType != "" {
			f.IO.Linef("  %s", term.Red(strings.ReplaceAll(flow.Failure(step.ErrorType, step.Cause), "\n", "\n  ")))
		}
		if step.RequestID != "" {
			f.IO.Linef("  %s", term.Dim("fission inspect "+step.RequestID))
		}
	}
	if status.OmittedSteps > 0 {
		f.IO.Notef("%s that succeeded earlier are not shown; see: fission workflow runs history",
			view.Plural(status.OmittedSteps, "step"))
	}
}

func number(count int) string {
	if count == 0 {
		return "-"
	}
	return strconv.Itoa(count)
}

func history(f *cmdutil.Factory) *cobra.Command {
	var format cmdutil.Format
	cmd := &cobra.Command{
		Use: "history RUN", Short: "List all that has happened in a run",
		Example: "fission workflow runs history order-17 --io",
	}
	payloads := cmd.Flags().Bool("io", false, "Show inputs and outputs too")
	cmdutil.OutputFlag(cmd, &format)
	type event = api.RunEvent
	columns := []view.Column[event]{
		{Header: "SEQ", Value: func(e event) string { return strconv.FormatInt(e.Seq, 10) }},
		{Header: "AT", Value: func(e event) string { return e.At.UTC().Format("2006-01-02T15:04:05.000Z") }},
		{Header: "EVENT", Value: func(e event) string { return string(e.Type) }},
		{Header: "STATE", Value: func(e event) string { return orDash(flow.Name(e.Parent, e.Branch, e.State)) }},
		{Header: "ATTEMPT", Value: func(e event) string { return number(e.Attempt) }},
		{Header: "REQUEST", Value: func(e event) string { return orDash(e.RequestID) }, Shown: view.WhenWide},
		{Header: "DETAIL", Value: func(e event) string { return eventDetail(f, e) }},
	}
	return onRun(f, cmd, func(client *api.Client, name string) error {
		var events []event
		for next, err := range client.RunHistory(cmd.Context(), f.Namespace(), name, *payloads) {
			if err != nil {
				return err
			}
			events = append(events, next)
		}
		return cmdutil.Print(f.IO, format, columns, events)
	})
}

func eventDetail(f *cmdutil.Factory, event api.RunEvent) string {
	parts := []string{event.Function, event.Note, view.Shortened(f.IO, flow.Failure(event.ErrorType, event.Cause))}
	if len(event.Input) > 0 {
		parts = append(parts, "in="+string(event.Input))
	}
	if len(event.Output) > 0 {
		parts = append(parts, "out="+string(event.Output))
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " ")
}
