package cluster

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"fission.local/fission/internal/version"
	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/server/api"
)

// Version is "fission version".
func Version(f *cmdutil.Factory) *cobra.Command {
	var clientOnly bool
	var format cmdutil.Format
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Show the versions of this program and of the server",
		Example: "fission version\nfission version --client-only",
		RunE: func(cmd *cobra.Command, _ []string) error {
			const component = "fission/core"
			versions := map[string]map[string]api.BuildInfo{"client": {component: version.Info()}}
			if !clientOnly {
				if info, err := serverInfo(cmd.Context(), f); err != nil {
					f.IO.Warnf("the server's version is unknown: %s", err)
				} else {
					versions["server"] = map[string]api.BuildInfo{component: info.Build}
				}
			}
			if format != cmdutil.JSON {
				format = cmdutil.YAML
			}
			return format.Encode(f.IO, versions)
		},
	}
	cmd.Flags().BoolVar(&clientOnly, "client-only", false, "Do not ask the server")
	cmdutil.OutputFlag(cmd, &format)
	return cmd
}

func serverInfo(ctx context.Context, f *cmdutil.Factory) (api.ServerInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	f.AllowAnyProtocol()
	client, err := f.Client(ctx)
	if err != nil {
		return api.ServerInfo{}, err
	}
	return client.Info(ctx)
}
