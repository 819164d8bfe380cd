package call

import (
	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

// action is a command that changes one call, or all that match.
type action struct {
	name api.CallAction
	done string
	// allowed are the states that it can act on. Without --state, it acts on those in all with --all,
	// and otherwise on those in bare.
	allowed, all, bare []api.CallState
	allUsage           string
}

func retry(f *cmdutil.Factory) *cobra.Command {
	return action{
		name: api.RetryCalls, done: "queued again", allUsage: "Retry every failed call",
		allowed: []api.CallState{api.CallFailed, api.CallCancelled, api.CallWaiting, api.CallPaused},
		all:     []api.CallState{api.CallFailed},
	}.command(f, &cobra.Command{
		Use: "retry [ID]", Short: "Run a failed or cancelled call again, or a waiting one now",
		Example: "fission call retry --all --function hello",
	})
}

func cancel(f *cmdutil.Factory) *cobra.Command {
	unfinished := []api.CallState{api.CallWaiting, api.CallRunning, api.CallPaused}
	return action{
		name: api.CancelCalls, done: "cancelled", allUsage: "Cancel every waiting, running and paused call",
		allowed: unfinished, all: unfinished,
	}.command(f, &cobra.Command{
		Use: "cancel [ID]", Short: "Cancel a call; one that is running is disconnected, and may still finish its work",
		Example: "fission call cancel --all --function hello",
	})
}

func purge(f *cmdutil.Factory) *cobra.Command {
	finished := []api.CallState{api.CallSucceeded, api.CallCancelled, api.CallFailed}
	return action{
		name: api.PurgeCalls, done: "deleted", allUsage: "Delete the failed calls too",
		allowed: finished, all: finished, bare: finished[:2],
	}.command(f, &cobra.Command{
		Use: "purge [ID]", Short: "Delete a finished call, or all that succeeded or were cancelled",
		Example: "fission call purge\nfission call purge --state failed --function hello",
	})
}

func (a action) command(f *cmdutil.Factory, cmd *cobra.Command) *cobra.Command {
	var id string
	cmdutil.OptionallyNamed(cmd, &id)
	all, readFilter := cmd.Flags().Bool("all", false, a.allUsage), filterFlags(f, cmd, a.allowed...)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		filter := readFilter()
		filter.ID = id
		switch {
		case id != "":
			err := cmdutil.Refuse(cmd.Flags(), "an id names one call", "all", "function", "mqtrigger", "timer", "state")
			if err != nil {
				return err
			}
		case !*all && a.bare == nil:
			return cmdutil.Usagef("give a call's id, or --all")
		case filter.States == nil && *all:
			filter.States = a.all
		case filter.States == nil:
			filter.States = a.bare
		}
		client, err := f.Client(cmd.Context())
		if err != nil {
			return err
		}
		count, err := client.ChangeCalls(cmd.Context(), a.name, filter)
		switch {
		case err != nil:
		case id != "":
			f.IO.Linef("call '%s' %s", id, a.done)
		default:
			f.IO.Linef("%s %s", view.Plural(count, "call"), a.done)
		}
		return err
	}
	return cmd
}
