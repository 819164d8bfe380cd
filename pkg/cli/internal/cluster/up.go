// Package cluster holds the commands that start, stop and describe a cluster.
package cluster

import (
	"context"
	"net"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/command"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/local"
	"fission.local/fission/pkg/server/api"
)

type upOptions struct {
	*command.Factory
	cluster func() local.UpOptions
	format  command.Format
	demo    bool
}

// Up is "fission up".
func Up(f *command.Factory) *cobra.Command {
	o := &upOptions{Factory: f}
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Start a cluster on this machine",
		Long: `Start a cluster on this machine, or bring back the one that is there.

With a container engine it is a kind cluster, whose functions run in pods. Without one it
is embedded: one background server, whose functions run as processes. The driver, the
address and the limits are remembered.`,
		Example: "fission up\nfission up --demo\nfission up --driver embedded --port 8080",
		RunE:    func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) },
	}
	cmd.Flags().BoolVar(&o.demo, "demo", false, "Also deploy a sample function, and call it")
	o.cluster = UpFlags(cmd)
	command.OutputFlag(cmd, &o.format)
	cmd.MarkFlagsMutuallyExclusive("demo", "output")
	return cmd
}

// UpFlags adds the flags that shape a local cluster. What it returns gives the options once the command runs.
func UpFlags(cmd *cobra.Command) func() local.UpOptions {
	options, flags := local.UpOptions{Driver: local.Auto}, cmd.Flags()
	var port uint16
	var listen net.IP
	command.Choice(cmd, &options.Driver, "driver", "", "What runs the functions", local.Auto, local.Kind, local.Embedded)
	flags.Uint16Var(&port, "port", 0, "The router's `port`; 0 takes any free one (default 31314)")
	flags.IPVar(&listen, "listen", nil, "The router's IP `address` (default 127.0.0.1)")
	flags.StringVar(&options.NodeImage, "node-image", "", "kind: the `image` of the nodes")
	flags.Var(count{&options.Workers, 0}, "workers", "kind: how many worker nodes to add")
	flags.Var(count{&options.RouterReplicas, 1}, "router-replicas", "kind: how many routers to run (default 1)")
	flags.StringVar(&options.ServerImage, "server-image", "", "kind: the server's `image`, in place of one made from this program")
	options.TurnOff = settingsFlags(flags, &options.Settings)
	flags.StringVar(&options.MetricsAddress, "metrics-address", "", "Serve an embedded cluster's Prometheus metrics at this `host:port`")
	asSettings(flags, "driver", "port", "listen", "node-image", "workers", "router-replicas", "server-image", "metrics-address")
	return func() local.UpOptions {
		command.Set(flags, "port", &options.Port, new(int(port)))
		command.Set(flags, "listen", &options.Listen, listen.String())
		return options
	}
}

func (o *upOptions) run(ctx context.Context) error {
	status, err := o.Home.Up(ctx, o.cluster(), o.IO)
	if err != nil {
		return err
	}
	if err := printStatus(o.IO, o.format, status); err != nil {
		return err
	}
	o.UseHome()
	if o.demo {
		return demo(ctx, o.Factory, status)
	}
	// The first function brings an environment, and those are few where functions may be thousands.
	if environments, err := command.List[*api.Environment](ctx, o.Factory, ""); err == nil && len(environments) == 0 {
		o.IO.Notef("\nNext, deploy a file of yours: %s", term.Bold(programName()+" fn create hello --code hello.js --url /hello"))
	}
	return nil
}
