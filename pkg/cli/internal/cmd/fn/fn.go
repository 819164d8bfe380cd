// Package fn holds the commands for functions.
package fn

import (
	"strings"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

// Command is "fission function". Its command run-local is made with that of "fission dev".
func Command(f *cmdutil.Factory, runLocal *cobra.Command) *cobra.Command {
	resource := cmdutil.Resource[*api.Function]{Command: "fn", Sample: "hello", Columns: view.FunctionColumns()}
	remove := resource.Delete(f)
	remove.Short = "Delete a function, with the package and the route that were made for it"
	pods := resource.Pods(f, func(pod api.Pod, name string) bool { return isOf(pod.Function, name) })
	pods.Short = "List the pods, or the processes, that hold a function"
	return cmdutil.Group("function fn", "Create, call and inspect functions",
		create(f), update(f), test(f), logs(f), resource.List(f), describe(f), get(f), getMeta(f), pods,
		revisions(f), rollback(f), state(f), tools(f), resource.Wait(f), runLocal, runContainer(f), updateContainer(f),
		remove)
}

// isOf reports whether a target such as "hello@3" is the function or one of its revisions.
func isOf(target, function string) bool {
	return target == function || strings.HasPrefix(target, function+"@")
}
