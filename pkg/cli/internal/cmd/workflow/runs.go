package workflow

import (
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"fission.local/fission/pkg/cli/internal/cmdflags"
	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/flow"
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

func runs(f *cmdutil.Factory) *cobra.Command {
	return cmdutil.Group("runs", "See and steer the runs of workflows",
		list(f), describe(f), history(f), runGraph(f), send(f), cancel(f), retry(f), deleteRun(f))
}

// onRun completes a command that takes the name of a run.
func onRun(f *cmdutil.Factory, cmd *cobra.Command, do func(client *api.Client, name string) error) *cobra.Command {
	var name string
	cmdutil.Named(cmd, &name)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		client, err := f.Client(cmd.Context())
		if err != nil {
			return err
		}
		return do(client, name)
	}
	return cmd
}

func list(f *cmdutil.Factory) *cobra.Command {
	const screenful = 50
	var filter api.RunFilter
	var phase api.RunPhase
	var format cmdutil.Format
	var limit int
	cmd := &cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Short: "List runs, oldest first",
		Example: "fission workflow runs list\nfission workflow runs list --workflow order --phase Failed",
	}
	cmd.Flags().StringVar(&filter.Workflow, "workflow", "", "Only the runs of this `workflow`")
	f.CompleteFlag(cmd, "workflow", api.KindWorkflow)
	cmdutil.Choice(cmd, &phase, "phase", "", "Only the runs in this phase",
		api.RunRunning, api.RunSucceeded, api.RunFailed, api.RunCancelled, api.RunTimedOut)
	cmd.Flags().Var(cmdflags.Count{Value: &limit}, "limit",
		"Only this many of the newest; 0 is all (default 50 in a terminal)")
	namespace := f.NamespacesFlag(cmd)
	cmdutil.OutputFlag(cmd, &format)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		client, err := f.Client(cmd.Context())
		if err != nil {
			return err
		}
		filter.Namespace = namespace()
		if phase != "" {
			filter.Phases = []api.RunPhase{phase}
		}
		shortened := f.IO.OutTerminal && !format.Structured() && !cmd.Flags().Changed("limit")
		if shortened {
			limit = screenful
		}
		found, err := client.ListRuns(cmd.Context(), filter, limit)
		if err != nil {
			return err
		}
		if shortened && len(found) == screenful {
			defer f.IO.Notef("These are the newest %d; --limit 0 shows all.", screenful)
		}
		return cmdutil.Print(f.IO, format, runColumns(f, filter.Namespace == ""), found)
	}
	return cmd
}

func runColumns(f *cmdutil.Factory, allNamespaces bool) []view.Column[*api.WorkflowRun] {
	type run = *api.WorkflowRun
	columns := []view.Column[run]{
		{Header: "NAME", Value: run.GetName},
		{Header: "WORKFLOW", Value: func(r run) string { return r.Spec.WorkflowRef }},
		{Header: "PHASE", Value: view.RunPhase},
		{Header: "ACTIVE", Value: func(r run) string { return orDash(strings.Join(r.Status.ActiveStates, ",")) }},
		{Header: "AGE", Value: func(r run) string { return duration.HumanDuration(max(f.Now().Sub(r.Status.StartedAt), 0)) }},
		{Header: "STARTED BY", Value: func(r run) string { return orDash(r.Spec.StartedBy) }, Shown: view.WhenWide},
		{Header: view.LastError, Shown: view.WhenWide, Value: func(r run) string {
			return view.Shortened(f.IO, orDash(flow.Failure(r.Status.ErrorType, r.Status.Cause)))
		}},
	}
	if allNamespaces {
		return append(columns, view.Column[run]{Header: "NAMESPACE", Value: run.GetNamespace})
	}
	return columns
}

func send(f *cmdutil.Factory) *cobra.Command {
	cmd := &cobra.Command{
		Use: "send RUN", Short: "Send a run an event, which is kept until it waits for it",
		Example: `fission workflow runs send order-17 --event approval --data '{"approved": true}'`,
	}
	event := cmd.Flags().String("event", "", "The event's `name`")
	data := cmd.Flags().String("data", "", "Its data, as `JSON`, as @FILE, or as @- for standard input")
	cmdutil.Require(cmd, "event")
	return onRun(f, cmd, func(client *api.Client, name string) error {
		if err := api.CheckEventName(*event); err != nil {
			return cmdutil.Usagef("--%v", err)
		}
		document, err := readJSON(f, "--data", *data)
		if err != nil {
			return err
		}
		if err := client.SendEvent(cmd.Context(), f.Namespace(), name, *event, document); err != nil {
			return err
		}
		f.IO.Linef("event '%s' sent to workflow run '%s'", *event, name)
		return nil
	})
}

func cancel(f *cmdutil.Factory) *cobra.Command {
	cmd := &cobra.Command{
		Use: "cancel RUN", Short: "End a run; its catches do not run", Example: "fission workflow runs cancel order-17",
	}
	return onRun(f, cmd, func(client *api.Client, name string) error {
		run, err := client.CancelRun(cmd.Context(), f.Namespace(), name)
		switch {
		case err != nil:
			return err
		case run.Status.Phase == api.RunCancelled:
			f.IO.Linef("workflow run '%s' cancelled", name)
		default:
			f.IO.Linef("workflow run '%s' has already finished as %s", name, run.Status.Phase)
		}
		return nil
	})
}

func retry(f *cmdutil.Factory) *cobra.Command {
	cmd := &cobra.Command{
		Use: "retry RUN", Short: "Continue a failed run from the step that failed, on the latest code",
		Example: "fission workflow runs retry order-16",
	}
	r := newReporter(f, cmd)
	return onRun(f, cmd, func(client *api.Client, name string) error {
		run, err := client.RetryRun(cmd.Context(), f.Namespace(), name)
		if err != nil {
			return err
		}
		return r.report(cmd.Context(), client, run, "retried")
	})
}

func deleteRun(f *cmdutil.Factory) *cobra.Command {
	var name string
	cmd := &cobra.Command{
		Use: "delete RUN", Aliases: []string{"rm"}, Short: "Delete a finished run and its history, which frees its id",
		Example: "fission workflow runs delete order-16\nfission workflow runs delete --failed --workflow order",
	}
	cmdutil.OptionallyNamed(cmd, &name)
	failed := cmd.Flags().Bool("failed", false, "In place of one run: all of --workflow that have failed or timed out")
	workflow := cmd.Flags().String("workflow", "", "With --failed: the `workflow`")
	f.CompleteFlag(cmd, "workflow", api.KindWorkflow)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if (name == "") != *failed || (*workflow != "") != *failed {
			return cmdutil.Usagef("name one run, or give both --failed and --workflow")
		}
		client, err := f.Client(cmd.Context())
		if err != nil {
			return err
		}
		done := "workflow run '" + name + "'"
		if *failed {
			var count int
			count, err = client.DiscardRuns(cmd.Context(), api.RunFilter{
				Namespace: f.Namespace(), Workflow: *workflow, Phases: []api.RunPhase{api.RunFailed, api.RunTimedOut},
			})
			done = view.Plural(count, "failed run")
		} else {
			err = client.DeleteRun(cmd.Context(), f.Namespace(), name)
		}
		if err == nil {
			f.IO.Linef("%s deleted", done)
		}
		return err
	}
	return cmd
}
