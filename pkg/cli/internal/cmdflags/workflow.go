package cmdflags

import (
	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/server/api"
)

// WorkflowFlag adds --workflow to a command that has --function. What it returns points a reference there, if the flag
// was given.
func WorkflowFlag(f *cmdutil.Factory, cmd *cobra.Command) func(*api.FunctionReference) {
	name := cmd.Flags().String("workflow", "", "Start a run of this `workflow`, in place of calling a function")
	f.CompleteFlag(cmd, "workflow", api.KindWorkflow)
	cmd.MarkFlagsMutuallyExclusive("function", "workflow")
	return func(reference *api.FunctionReference) {
		cmdutil.Set(cmd.Flags(), "workflow", reference, api.FunctionReference{Workflow: *name})
	}
}
