package fn

import (
	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/edit"
	"fission.local/fission/pkg/server/api"
)

func rollback(f *cmdutil.Factory) *cobra.Command {
	var name string
	var to int
	cmd := &cobra.Command{
		Use:   "rollback NAME",
		Short: "Go back to an earlier revision's code and settings",
		Long: `Go back to an earlier revision's code and settings.
Each further rollback goes further back. To go forward again, name the revision with --to.`,
		Example: "fission fn rollback hello\nfission fn rollback hello --to 1",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("to") && to < 1 {
				return cmdutil.Usagef("--to takes a revision, and they count from 1")
			}
			revision, err := edit.Rollback(cmd.Context(), f.Session, name, to)
			if err == nil {
				f.IO.Linef("Function '%s' rolled back to revision %d", name, revision)
			}
			return err
		},
	}
	f.Existing(cmd, api.KindFunction, &name)
	cmd.Flags().IntVar(&to, "to", 0, "The `revision` to go back to (default: one step)")
	return cmd
}
