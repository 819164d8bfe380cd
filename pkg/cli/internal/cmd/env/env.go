// Package env holds the commands for environments.
package env

import (
	"cmp"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

// Command is "fission environment".
func Command(f *cmdutil.Factory) *cobra.Command {
	resource := cmdutil.Resource[*api.Environment]{
		Command: "env", Sample: "node", Columns: view.EnvironmentColumns(), Force: "Delete it although functions use it",
	}
	brief := resource
	brief.Columns = view.EnvironmentColumns()
	for i := 2; i < len(brief.Columns); i++ {
		brief.Columns[i].Shown = view.WhenWide
	}
	var executor api.ExecutorType
	pods := resource.Pods(f, func(pod api.Pod, name string) bool {
		return pod.Environment == name && (executor == "" || executor == cmp.Or(pod.ExecutorType, api.PoolManager))
	})
	pods.Short = "List an environment's pods, or its processes"
	cmdutil.Choice(pods, &executor, "executortype", "", "Only the pods of this executor type",
		api.PoolManager, api.NewDeploy)
	return cmdutil.Group("environment env", "Manage environments, which run and build the functions of one language",
		create(f), update(f), brief.Get(f), resource.List(f), pods, resource.Delete(f))
}
