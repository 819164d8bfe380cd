// Package cluster holds the commands that start, stop and describe a cluster.
package cluster

import (
	"context"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/cmdflags"
	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/local"
	"fission.local/fission/pkg/server/api"
)

type upOptions struct {
	*cmdutil.Factory
	cluster func() local.UpOptions
	format  cmdutil.Format

	demo, foreground, atBoot bool
}

// Up is "fission up".
func Up(f *cmdutil.Factory) *cobra.Command {
	o := &upOptions{Factory: f}
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Start a cluster on this machine",
		Long: `Start a cluster on this machine, or bring back the one that is there.

With a container engine it is a kind cluster, whose functions run in pods. Without one it
is embedded: one background server, whose functions run as processes. The driver, the
address and the limits are remembered.

On a server, --https gets certificates for the routes' hosts, and --at-boot has systemd
keep the cluster running. A new cluster with --https is embedded, and listens at ports 80
and 443 of every address.`,
		Example: "fission up\nfission up --demo\nfission up --driver embedded --port 8080",
		RunE: func(cmd *cobra.Command, _ []string) error {
			wanted := o.cluster()
			cmdutil.Set(cmd.Flags(), "at-boot", &wanted.AtBoot, &o.atBoot)
			if o.foreground {
				return o.Home.UpInForeground(cmd.Context(), wanted, o.IO)
			}
			return o.run(cmd.Context(), wanted)
		},
	}
	cmd.Flags().BoolVar(&o.demo, "demo", false, "Also deploy a sample function, and call it")
	cmd.Flags().BoolVar(&o.foreground, "foreground", false,
		"Be the embedded server until SIGTERM, and log to standard error, as under a supervisor or in a container")
	cmd.Flags().BoolVar(&o.atBoot, "at-boot", false,
		"Run the embedded server as a systemd service, which starts at boot; --at-boot=false removes that")
	o.cluster = cmdflags.UpFlags(cmd)
	cmdutil.OutputFlag(cmd, &o.format)
	cmd.MarkFlagsMutuallyExclusive("demo", "output", "foreground")
	cmd.MarkFlagsMutuallyExclusive("at-boot", "foreground")
	return cmd
}

func (o *upOptions) run(ctx context.Context, wanted local.UpOptions) error {
	status, err := o.Home.Up(ctx, wanted, o.IO)
	if err != nil {
		return err
	}
	o.UseHome()
	if err := printStatus(ctx, o.Factory, o.format, status); err != nil {
		return err
	}
	if o.demo {
		return demo(ctx, o.Factory, status)
	}
	// No environment means no function yet, and environments are much quicker to list.
	if environments, err := cmdutil.List[*api.Environment](ctx, o.Factory, ""); err == nil && len(environments) == 0 {
		o.IO.Notef("\nNext, deploy a file of yours: %s",
			term.Bold(programName()+" fn create hello --code hello.js --url /hello"))
	}
	return nil
}
