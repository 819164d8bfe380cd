package logs

import (
	"cmp"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/view"
)

// Inspect is "fission inspect".
func Inspect(f *cmdutil.Factory) *cobra.Command {
	var id string
	var format cmdutil.Format
	cmd := &cobra.Command{
		Use:   "inspect ID",
		Short: "Show one call: where it went, its timing, its cause of failure, its log, and what it led to",
		Long: `Show one call by the X-Fission-Request-Id of its answer, or an asynchronous call's last attempt by
that call's id. Failed and slow calls are kept, and a sample of the others.`,
		Example: "fission inspect $ID",
	}
	cmdutil.Named(cmd, &id)
	cmdutil.OutputFlag(cmd, &format)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		client, err := f.Client(cmd.Context())
		if err != nil {
			return err
		}
		if call, err := client.GetCall(cmd.Context(), id); !apierrors.IsNotFound(err) {
			id = cmp.Or(call.RequestID, id)
		}
		found, err := client.Inspect(cmd.Context(), id)
		if err != nil {
			return err
		}
		if format.Structured() {
			return format.Encode(f.IO, found)
		}
		for _, part := range view.Inspection(found) {
			view.Field(f.IO, part[0], part[1])
		}
		return nil
	}
	return cmd
}
