package dump

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/backup/legacy"
	"fission.local/fission/pkg/cli/internal/backup/snapshot"
	"fission.local/fission/pkg/cli/internal/backup/source"
	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/server/api"
)

// The default files of the old commands.
const (
	tprFile = "fission-tpr.json"
	v01File = "fission-v01-state.json"
)

// TPR2CRD is "fission tpr2crd".
func TPR2CRD(f *cmdutil.Factory) *cobra.Command {
	o := &oldDumpOptions{}
	dump := o.command(f, tprFile)
	dump.Short = "Save the state of Fission v0.2.1 or 0.3.0, with its archives"
	dump.Long = dump.Short +
		".\nIt reads the controller that --server or FISSION_URL names, or else the cluster of your kubeconfig."
	dump.Example = "fission tpr2crd dump --server 192.168.99.100:31313\n" +
		"fission tpr2crd dump --from-cluster --file state.json"
	o.addClusterFlags(dump)
	o.addArchiveFlags(dump)
	return cmdutil.Group("tpr2crd",
		"Move from ThirdPartyResources, as Fission 0.4 did", dump, newDelete(f), oldRestore(f, "tpr2crd", tprFile))
}

// Upgrade is "fission upgrade".
func Upgrade(f *cmdutil.Factory) *cobra.Command {
	dump := (&oldDumpOptions{v01: true}).command(f, v01File)
	dump.Short = "Save the state of Fission v0.1"
	dump.Long = dump.Short + ", whose controller --server or FISSION_URL names.\n" +
		"To choose other new names, edit \"namechanges\" in the file."
	dump.Example = "fission upgrade dump --server 192.168.99.100:31313"
	return cmdutil.Group("upgrade", "Move from Fission v0.1", dump, oldRestore(f, "upgrade", v01File))
}

func oldRestore(f *cmdutil.Factory, group, defaultFile string) *cobra.Command {
	cmd := newRestore(f, defaultFile)
	cmd.Short = `Do as "fission restore" does, with ` + defaultFile
	cmd.Example = fmt.Sprintf("fission %[1]s restore\nfission %[1]s restore --file state.json --dry-run", group)
	return cmd
}

// oldDumpOptions writes the JSON that the old commands wrote, so that what reads or edits it still can.
type oldDumpOptions struct {
	*common
	origin
	v01 bool
}

func (o *oldDumpOptions) command(f *cmdutil.Factory, defaultFile string) *cobra.Command {
	cmd := &cobra.Command{Use: "dump", RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) }}
	o.common = newCommon(f, cmd, defaultFile, `File to write, or "-" for standard output`)
	return cmd
}

func (o *oldDumpOptions) run(ctx context.Context) error {
	defer o.spool.Close()
	if o.v01 && o.Server == "" {
		return cmdutil.Usagef("name the controller of Fission v0.1 with --server or FISSION_URL")
	}
	foreign, err := o.either(o.common)
	if err != nil {
		return err
	}
	var document *legacy.Document
	err = o.save(func(file io.Writer) (err error) {
		if document, err = o.read(ctx, foreign); err != nil {
			return err
		}
		return o.IO.DetailedStep("Writing "+o.fileName("the dump"), func(progress snapshot.Progress) error {
			return legacy.Write(ctx, file, document, progress)
		})
	})
	if err == nil {
		o.done("Done: Saved %s", oldSummary(document))
	}
	return err
}

func (o *oldDumpOptions) read(ctx context.Context, foreign source.Foreign) (*legacy.Document, error) {
	document, s, err := o.readForeign(ctx, foreign)
	switch {
	case err != nil:
		return nil, err
	case document.V01 && !o.v01:
		return nil, errors.New("the server is Fission v0.1, which has no TPRs\nSave it with: fission upgrade dump")
	case !document.V01 && o.v01:
		return nil, errors.New("the server is not a v0.1 server\nSave it with: fission dump --server URL --file FILE")
	}
	noSettings := func(context.Context, snapshot.ID) (api.Object, error) { return nil, source.ErrNoSettings }
	if err := source.AddSettings(ctx, s, noSettings, true); err != nil {
		return nil, err
	}
	fetcher, _, err := o.gather(ctx, s, foreign.Storage)
	if err != nil {
		return nil, err
	}
	document.Fetched = fetcher.Fetched
	return document, nil
}

// oldSummary is worded as the old commands' last line was.
func oldSummary(d *legacy.Document) (packages string) {
	count := func(kind api.Kind) int { return len(d.Objects[kind]) }
	if !d.V01 {
		packages = fmt.Sprintf("%d packages, ", count(api.KindPackage))
	}
	return packages +
		fmt.Sprintf("%d functions, %d HTTP triggers, %d watches, %d message queue triggers, %d time triggers.",
			count(api.KindFunction), count(api.KindHTTPTrigger), count(api.KindKubernetesWatchTrigger),
			count(api.KindMessageQueueTrigger), count(api.KindTimeTrigger))
}
