// Package fn holds the commands for functions.
package fn

import (
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/pkg/cli/internal/command"
	"fission.local/fission/pkg/cli/internal/pods"
	"fission.local/fission/pkg/server/api"
)

type column = command.Column[*api.Function]

// Command is "fission function".
func Command(f *command.Factory) *cobra.Command {
	resource := command.Resource[*api.Function]{Command: "fn", Sample: "hello", Columns: Columns()}
	remove := resource.Delete(f)
	remove.Short = "Delete a function, with the package and the route that were made for it"
	return command.Group("function fn", "Create, call and inspect functions",
		create(f), update(f), test(f), logs(f), resource.List(f), describe(f), get(f), getMeta(f), listPods(f),
		revisions(f), rollback(f), runContainer(f), updateContainer(f), remove)
}

// Columns are those of "fn list".
func Columns() []command.Column[*api.Function] {
	scale := func(fn *api.Function) *api.ExecutionStrategy { return &fn.Spec.InvokeStrategy.ExecutionStrategy }
	return slices.Concat([]column{
		command.NameColumn[*api.Function](),
		{Header: "ENV", Value: func(fn *api.Function) string { return fn.Spec.Environment.Name }},
		{Header: "EXECUTORTYPE", Value: func(fn *api.Function) string { return string(fn.Spec.Executor()) }},
		{Header: "MINSCALE", Value: func(fn *api.Function) string { return strconv.Itoa(scale(fn).MinScale) }, Shown: command.InPipes},
		{Header: "MAXSCALE", Value: func(fn *api.Function) string { return strconv.Itoa(scale(fn).MaxScale) }, Shown: command.InPipes},
	}, command.ResourceColumns(func(fn *api.Function) *corev1.ResourceRequirements { return &fn.Spec.Resources }), []column{
		{Header: "SECRETS", Value: func(fn *api.Function) string { return names(fn.Spec.Secrets) }, Shown: command.InPipes},
		{Header: "CONFIGMAPS", Value: func(fn *api.Function) string { return names(fn.Spec.ConfigMaps) }, Shown: command.InPipes},
		command.NamespaceColumn[*api.Function](),
		command.StatusColumn[*api.Function](),
		{Header: "PACKAGE", Value: func(fn *api.Function) string { return fn.Spec.Package.PackageRef.Name }, Shown: command.WhenWide},
		{Header: "ENTRYPOINT", Value: func(fn *api.Function) string { return fn.Spec.Package.FunctionName }, Shown: command.WhenWide},
	})
}

func names(references []api.Reference) string {
	words := make([]string, len(references))
	for i, reference := range references {
		words[i] = reference.Name
	}
	return strings.Join(words, ",")
}

// isOf reports whether a target such as "hello@3" is the function or one of its revisions.
func isOf(target, function string) bool {
	return target == function || strings.HasPrefix(target, function+"@")
}

func listPods(f *command.Factory) *cobra.Command {
	var name string
	var format command.Format
	cmd := &cobra.Command{
		Use:     "pods NAME",
		Aliases: []string{"pod", "po"},
		Short:   "List the pods, or the processes, that hold a function",
		Example: "fission fn pods hello",
		RunE: func(cmd *cobra.Command, _ []string) error {
			return pods.List(cmd.Context(), f, format, api.KindFunction, name, func(pod api.Pod) bool { return isOf(pod.Function, name) })
		},
	}
	f.Existing(cmd, api.KindFunction, &name)
	command.OutputFlag(cmd, &format)
	return cmd
}
