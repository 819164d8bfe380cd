// Package logs holds the commands that lead from a failed call to its cause: logs, inspect and top.
package logs

import (
	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/cmdflags"
	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/server/api"
)

// Logs is "fission logs".
func Logs(f *cmdutil.Factory) *cobra.Command {
	var name string
	cmd := &cobra.Command{
		Use:     "logs [NAME]",
		Aliases: []string{"tail"},
		Short:   "Show or search what one function, or all, have printed",
		Example: "fission logs\nfission logs hello --since 10m --level warn\nfission logs --grep 'order [0-9]+' -o json",
	}
	cmdutil.OptionallyNamed(cmd, &name)
	f.CompleteName(cmd, api.KindFunction)
	namespace, show := f.NamespacesFlag(cmd), cmdflags.LogFlags(f, cmd, 100)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if name != "" && namespace() == "" {
			return cmdutil.Usagef("a function is in one namespace: give --namespace in place of --all-namespaces")
		}
		return show(cmd.Context(), namespace(), name)
	}
	return cmd
}
