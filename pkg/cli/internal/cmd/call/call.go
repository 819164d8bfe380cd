// Package call holds the commands that show and replay asynchronous calls.
package call

import (
	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/server/api"
)

// Command is "fission call".
func Command(f *cmdutil.Factory) *cobra.Command {
	return cmdutil.Group("call calls", "See, replay and cancel asynchronous calls",
		list(f), get(f), retry(f), cancel(f), purge(f))
}

// filterFlags adds the flags that narrow the calls. What it returns gives the filter once the command runs.
func filterFlags(f *cmdutil.Factory, cmd *cobra.Command, states ...api.CallState) func() api.CallFilter {
	var filter api.CallFilter
	var state api.CallState
	namespace := f.NamespacesFlag(cmd)
	cmd.Flags().StringVar(&filter.Function, "function", "", "Only the calls of this `function`")
	f.CompleteFlag(cmd, "function", api.KindFunction)
	cmd.Flags().StringVar(&filter.Trigger, "mqtrigger", "", "Only the messages that this `trigger` has failed on")
	f.CompleteFlag(cmd, "mqtrigger", api.KindMessageQueueTrigger)
	cmd.Flags().StringVar(&filter.Timer, "timer", "", "Only the ticks of this `timer`")
	f.CompleteFlag(cmd, "timer", api.KindTimeTrigger)
	cmdutil.Choice(cmd, &state, "state", "", "Only the calls in this state", states...)
	return func() api.CallFilter {
		filter.Namespace = namespace()
		if state != "" {
			filter.States = []api.CallState{state}
		}
		return filter
	}
}
