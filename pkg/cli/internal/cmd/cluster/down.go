package cluster

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/local"
)

type downOptions struct {
	*cmdutil.Factory
	delete, now, yes bool
}

// Down is "fission down".
func Down(f *cmdutil.Factory) *cobra.Command {
	o := &downOptions{Factory: f}
	cmd := &cobra.Command{
		Use:   "down",
		Short: "Stop the cluster on this machine",
		Long: "Stop the cluster on this machine, once the requests in flight are answered.\n" +
			"Each gets until its function's timeout, unless --now is given.\n" +
			"It keeps its functions and its URL for the next \"fission up\".",
		Example: "fission down\nfission down --now\nfission down --delete --yes",
		RunE:    func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) },
	}
	cmd.Flags().BoolVar(&o.delete, "delete", false, "Delete the cluster and all that it holds")
	cmd.Flags().BoolVar(&o.now, "now", false, "Cut the requests in flight short")
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "Do not ask before deleting")
	return cmd
}

func (o *downOptions) run(ctx context.Context) error {
	done := "The cluster is stopped. Bring it back with: fission up"
	if o.delete {
		done = "The cluster is deleted."
	}
	if o.delete && !o.yes {
		question := fmt.Sprintf("Delete the cluster of %s, with all its functions?", o.Home.Dir)
		if err := o.IO.Confirm(ctx, question, "--yes"); err != nil {
			return err
		}
	}
	switch err := o.stop(ctx); {
	case errors.Is(err, local.ErrNoCluster):
		done = fmt.Sprintf("There is no cluster in %s.", o.Home.Dir)
	case err != nil:
		return err
	}
	o.IO.Linef("%s", done)
	if o.Home.StartsAtBoot() {
		o.IO.Notef("It also starts at the next boot. To end that: fission up --at-boot=false, and then fission down")
	}
	return nil
}

func (o *downOptions) stop(ctx context.Context) error {
	switch {
	case o.now && o.delete:
		_ = o.Home.DownNow(ctx, o.IO) // Even a cluster that cannot be stopped can be deleted.
		return o.Home.Delete(ctx, o.IO)
	case o.now:
		return o.Home.DownNow(ctx, o.IO)
	case o.delete:
		return o.Home.Delete(ctx, o.IO)
	}
	return o.Home.Down(ctx, o.IO)
}
