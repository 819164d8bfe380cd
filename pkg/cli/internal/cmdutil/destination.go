package cmdutil

import (
	"context"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/plan"
)

// Destination adds the flags that choose one. What it returns gives the choice once the command runs.
func (f *Factory) Destination(cmd *cobra.Command) func(context.Context) (plan.Destination, error) {
	redirected := func() (plan.Destination, error) { return nil, nil }
	if f.Redirect != nil {
		redirected = f.Redirect(cmd)
	}
	return func(ctx context.Context) (plan.Destination, error) {
		if destination, err := redirected(); destination != nil || err != nil {
			return destination, err
		}
		return plan.Cluster(ctx, f.Session)
	}
}
