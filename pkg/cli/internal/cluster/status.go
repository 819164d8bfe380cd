package cluster

import (
	"strconv"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/command"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/local"
)

// Status is "fission status".
func Status(f *command.Factory) *cobra.Command {
	var format command.Format
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show which cluster commands go to",
		Long:    "Show which cluster commands go to, and its router's URL. Exits with 1 if it is not running.",
		Example: "fission status\nfission status -o json",
		RunE: func(cmd *cobra.Command, _ []string) error {
			status, err := f.Status(cmd.Context())
			if err != nil {
				return err
			}
			if err := printStatus(f.IO, format, status); err != nil || status.Running {
				return err
			}
			if status.Driver != local.Installed {
				f.IO.Notef("\nStart it with: %s", term.Bold("fission up"))
			}
			return command.ErrReported
		},
	}
	command.OutputFlag(cmd, &format)
	return cmd
}

func printStatus(streams *term.Streams, format command.Format, status local.Status) error {
	if format.Structured() {
		return format.Encode(streams, status)
	}
	state := term.Red("stopped")
	if status.Running {
		state = term.Green("running")
	}
	streams.Linef("%-11s %s, %s", "Cluster:", status.Driver, state)
	var pid string
	if status.PID > 0 {
		pid = strconv.Itoa(status.PID)
	}
	for _, field := range [][2]string{
		{"Router:", status.RouterURL}, {"Process:", pid}, {"Log:", status.Log},
		{"Kubeconfig:", status.Kubeconfig}, {"Context:", status.Context}, {"Server:", status.Server}, {"Home:", status.Home},
	} {
		if field[1] != "" {
			streams.Linef("%-11s %s", field[0], field[1])
		}
	}
	return nil
}
