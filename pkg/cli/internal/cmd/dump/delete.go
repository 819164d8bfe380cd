package dump

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/backup/snapshot"
	"fission.local/fission/pkg/cli/internal/backup/source"
	"fission.local/fission/pkg/cli/internal/cmdutil"
)

type deleteOptions struct {
	*common
	origin
	yes bool
}

func newDelete(f *cmdutil.Factory) *cobra.Command {
	o := &deleteOptions{}
	cmd := &cobra.Command{
		Use:   "delete",
		Short: "Delete Fission's ThirdPartyResources, once a dump holds all that they do",
		Long: `Delete the definitions of Fission's ThirdPartyResources, and with them all their objects. It first
checks that the dump holds every one of those objects as it is now, and asks.
It goes through the 0.4 controller that --server or FISSION_URL names, or else to the cluster of your kubeconfig.`,
		Example: "fission tpr2crd delete --from-cluster\nfission tpr2crd delete --from-cluster --file old.tgz --yes",
		RunE:    func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) },
	}
	o.common = newCommon(f, cmd, tprFile, "Dump to check against, in any format")
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "Do not ask before deleting")
	o.addClusterFlags(cmd)
	o.addArchiveFlags(cmd)
	return cmd
}

func (o *deleteOptions) run(ctx context.Context) error {
	defer o.spool.Close()
	if o.namespace != "" {
		return cmdutil.Usagef("a definition holds the objects of every namespace, so -n cannot limit what is deleted")
	}
	foreign, err := o.either(o.common)
	if err != nil {
		return err
	}
	dumped, err := o.load(ctx)
	if err != nil {
		return fmt.Errorf("%w\nNothing was deleted. First save the objects with: fission tpr2crd dump", err)
	}
	live, err := o.check(ctx, foreign, dumped)
	if err != nil {
		return err
	}
	if !o.yes {
		question := fmt.Sprintf("%s holds all %s. Delete Fission's ThirdPartyResources, and those objects with them?",
			o.fileName("The dump"), counted(len(live.Entries), "object"))
		if err := o.IO.Confirm(ctx, question, "--yes"); err != nil {
			return err
		}
		// The objects may have changed while the question was open.
		if _, err := o.check(ctx, foreign, dumped); err != nil {
			return err
		}
	}
	if err := foreign.DeleteTPRs(ctx); err != nil {
		return err
	}
	o.IO.Linef("Deleted Fission's ThirdPartyResources. Bring their objects into an installation with: "+
		"fission restore --file %s", shellescape.Quote(o.file))
	return nil
}

// check returns the live objects, if the dump holds every one of them.
func (o *deleteOptions) check(
	ctx context.Context, foreign source.Foreign, dumped *snapshot.Snapshot,
) (*snapshot.Snapshot, error) {
	document, live, err := o.readForeign(ctx, foreign)
	if err != nil {
		return nil, err
	} else if document.V01 {
		return nil, errors.New("the server is Fission v0.1, which has no TPRs")
	}
	if dumped.LacksContent() && !o.allowMissing {
		return nil, errors.New("nothing was deleted, as the dump has only the URLs of some archives\n" +
			"Save their content too with: fission tpr2crd dump\n" +
			"To rely on the old storage service instead, add --allow-missing-archives")
	}
	// Only its content tells whether a URL without a checksum is an archive that the dump holds.
	if len(dumped.Archives) > 0 {
		live.Archives = maps.Clone(dumped.Archives)
		if _, _, err := o.fetch(ctx, live, foreign.Storage); err != nil {
			return nil, err
		}
	}
	if gaps := snapshot.Gaps(live, dumped); len(gaps) > 0 {
		return nil, fmt.Errorf("nothing was deleted, as %s does not hold all that the TPRs do:\n%s\n"+
			"Save them again with: fission tpr2crd dump",
			o.fileName("the dump"), strings.Join(gaps, "\n"))
	}
	return live, nil
}
