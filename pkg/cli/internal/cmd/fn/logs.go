package fn

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/cmdflags"
	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/server/api"
)

func logs(f *cmdutil.Factory) *cobra.Command {
	var name string
	cmd := &cobra.Command{
		Use:     "logs NAME",
		Aliases: []string{"log"},
		Short:   "Show what a function has printed, in all its instances",
		Example: "fission fn logs hello\nfission fn logs hello --recordcount 100 --detail",
	}
	f.Existing(cmd, api.KindFunction, &name)
	show := cmdflags.LogFlags(f, cmd, 20)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return show(cmd.Context(), f.Namespace(), name) }
	// A function's log always covers all its pods, wherever they run.
	cmd.Flags().Bool("all-pods", true, "")
	cmd.Flags().String("pod-namespace", "", "")
	cmdutil.Hide(cmd.Flags(), "all-pods", "pod-namespace")
	addLogStoreFlag(cmd)
	return cmd
}

func addLogStoreFlag(cmd *cobra.Command) {
	cmd.Flags().Func("dbtype", "", func(name string) error {
		if !strings.EqualFold(name, "kubernetes") {
			return errors.New("InfluxDB and other log stores are not supported: " +
				"the cluster keeps logs itself, so leave this flag out")
		}
		return nil
	})
	cmdutil.Hide(cmd.Flags(), "dbtype")
}
