package cmdflags

import (
	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/project"
	"fission.local/fission/pkg/server/api"
)

// WritesFlags adds --writes and the flags of the volume. What it returns gives them once the command runs.
func WritesFlags(cmd *cobra.Command) func() project.WritesFlags {
	flags := cmd.Flags()
	var given project.WritesFlags
	cmdutil.Choice(cmd, &given.Writes, "writes", "", "What becomes of files that it writes in its folder",
		api.KeepWrites, api.DiscardWrites, api.RefuseWrites)
	size := flags.String("data-size", "",
		"With --writes keep on Kubernetes: the `size` of its volume (default "+api.DefaultDataSize+")")
	class := flags.String("data-class", "", "With --writes keep on Kubernetes: the storage `class` of its volume")
	return func() project.WritesFlags {
		cmdutil.Set(flags, "data-size", &given.Size, size)
		cmdutil.Set(flags, "data-class", &given.Class, class)
		return given
	}
}
