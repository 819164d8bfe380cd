// Package env holds the commands for environments, and chooses one for code that names none.
package env

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/pkg/cli/internal/command"
	"fission.local/fission/pkg/cli/internal/pods"
	"fission.local/fission/pkg/server/api"
)

type column = command.Column[*api.Environment]

// Command is "fission environment".
func Command(f *command.Factory) *cobra.Command {
	resource := command.Resource[*api.Environment]{
		Command: "env", Sample: "node", Columns: Columns(), Force: "Delete it although functions use it",
	}
	brief := resource
	brief.Columns = Columns()
	for i := 2; i < len(brief.Columns); i++ {
		brief.Columns[i].Shown = command.WhenWide
	}
	return command.Group("environment env", "Manage environments, which run and build the functions of one language",
		create(f), update(f), brief.Get(f), resource.List(f), listPods(f), resource.Delete(f))
}

// Columns are those of "env list".
func Columns() []command.Column[*api.Environment] {
	return slices.Concat([]column{
		command.NameColumn[*api.Environment](),
		{Header: "IMAGE", Value: func(e *api.Environment) string {
			return cmp.Or(e.Spec.Runtime.Image, "builtin:"+string(e.Spec.Runtime.Builtin))
		}},
		{Header: "BUILDER_IMAGE", Value: func(e *api.Environment) string { return e.Spec.Builder.Image }},
		{Header: "POOLSIZE", Value: func(e *api.Environment) string { return strconv.Itoa(e.Spec.GenericInstances()) }},
	}, command.ResourceColumns(func(e *api.Environment) *corev1.ResourceRequirements { return &e.Spec.Resources }), []column{
		{Header: "EXTNET", Value: func(e *api.Environment) string { return strconv.FormatBool(e.Spec.AllowAccessToExternalNetwork) }, Shown: command.InPipes},
		{Header: "GRACETIME", Value: func(e *api.Environment) string { return strconv.FormatInt(e.Spec.TerminationGracePeriod, 10) }, Shown: command.InPipes},
		command.NamespaceColumn[*api.Environment](),
		{Header: "RUNTIME", Value: func(e *api.Environment) string { return string(e.Spec.Runtime.Builtin) }, Shown: command.WhenWide},
		{Header: "FUNCTIONS_PER_CONTAINER", Value: func(e *api.Environment) string {
			return string(cmp.Or(e.Spec.AllowedFunctionsPerContainer, api.SingleFunction))
		}, Shown: command.WhenWide},
	})
}

func listPods(f *command.Factory) *cobra.Command {
	var name string
	var executor api.ExecutorType
	var format command.Format
	cmd := &cobra.Command{
		Use:     "pods NAME",
		Aliases: []string{"pod", "po"},
		Short:   "List an environment's pods, or its processes",
		Example: "fission env pods node",
		RunE: func(cmd *cobra.Command, _ []string) error {
			return pods.List(cmd.Context(), f, format, api.KindEnvironment, name, func(pod api.Pod) bool {
				return pod.Environment == name && (executor == "" || executor == cmp.Or(pod.ExecutorType, api.PoolManager))
			})
		},
	}
	f.Existing(cmd, api.KindEnvironment, &name)
	command.Choice(cmd, &executor, "executortype", "", "Only the pods of this executor type", api.PoolManager, api.NewDeploy)
	command.OutputFlag(cmd, &format)
	return cmd
}
