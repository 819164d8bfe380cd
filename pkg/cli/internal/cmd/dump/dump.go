// Package dump holds the commands that move an installation: dump and restore, and the
// older tpr2crd and upgrade.
package dump

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/backup/snapshot"
	"fission.local/fission/pkg/cli/internal/backup/source"
	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/server/api"
)

type dumpOptions struct {
	*common
	origin
	secrets, noData bool
}

// Dump is "fission dump".
func Dump(f *cmdutil.Factory) *cobra.Command {
	o := &dumpOptions{}
	cmd := &cobra.Command{
		Use:   "dump",
		Short: "Save every object, archive and piece of unfinished work to one file",
		Long: `Save every object of every namespace, or of the one that -n names, with the content of every
archive, the data of apps, keyed state, the ConfigMaps in use, the waiting and failed calls, the unfinished messages,
the workflow runs, and the triggers' positions on outside brokers. "fission restore" brings the file into
any installation.

The source is this installation, unless --server names the controller of an old Fission (v0.1
to v1.19) or --from-cluster reads a Fission's TPRs or CRDs from Kubernetes.`,
		Example: `fission dump --file backup.tgz
fission dump --file backup.tgz --secrets -n shop
fission dump --file old.tgz --server 192.168.99.100:31313
fission dump --file - --from-cluster --kubeconfig old.yaml | fission restore --file -`,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) },
	}
	o.common = newCommon(f, cmd, "", `File to write, or "-" for standard output`)
	cmd.Flags().BoolVar(&o.secrets, "secrets", false,
		"Also save the Secrets in use, the users, and the credentials of calls and queue triggers, unencrypted")
	cmd.Flags().BoolVar(&o.noData, "no-data", false, "Leave out the files that apps have kept, and keyed state")
	o.addClusterFlags(cmd)
	o.addArchiveFlags(cmd)
	return cmd
}

func (o *dumpOptions) run(ctx context.Context) error {
	defer o.spool.Close()
	foreign, err := o.chooseSource(ctx)
	if err != nil {
		return err
	}
	var s *snapshot.Snapshot
	err = o.save(func(file io.Writer) (err error) {
		if s, err = o.read(ctx, foreign); err != nil {
			return err
		}
		return o.IO.DetailedStep("Writing the dump", func(progress snapshot.Progress) error {
			return snapshot.Write(ctx, file, s, progress)
		})
	})
	if err == nil {
		o.done("Saved %s to %s", summary(s), o.fileName("standard output"))
	}
	return err
}

// chooseSource returns nil for an installation of ours.
func (o *dumpOptions) chooseSource(ctx context.Context) (source.Foreign, error) {
	o.AllowAnyProtocol()
	if o.usesCluster() {
		return o.cluster(o.common)
	}
	if !o.serverGiven {
		return nil, nil
	}
	client, err := o.Client(ctx)
	if err != nil {
		return nil, err
	}
	// The token would mean nothing to an old controller, and ours is of no use without one.
	if client.Token != "" {
		if info, err := client.Info(ctx); err == nil && info.Backend != "" {
			return nil, nil
		}
	}
	return source.NewController(o.Server), nil
}

func (o *dumpOptions) read(ctx context.Context, foreign source.Foreign) (s *snapshot.Snapshot, err error) {
	var storage source.Storage
	if foreign != nil {
		storage = foreign.Storage
	}
	err = o.IO.Step("Reading the objects", func() (err error) {
		if foreign == nil {
			s, err = o.readOwn(ctx)
		} else if _, s, err = o.readForeign(ctx, foreign); err == nil {
			if cluster, ok := foreign.(*source.Cluster); ok {
				cluster.AddPullSecrets(ctx, s)
			}
			err = source.AddSettings(ctx, s, foreign.Get, o.secrets)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if err := o.readData(ctx, s); err != nil {
		return nil, err
	}
	if err := o.readState(ctx, s); err != nil {
		return nil, err
	}
	if !o.secrets {
		source.RemoveCredentials(s)
	}
	if o.namespace != "" && len(s.Entries)+len(s.Data)+len(s.State) == 0 {
		s.Warn("namespace %q holds nothing", o.namespace)
	}
	for _, entry := range s.Entries {
		if entry.Object == nil {
			s.Warn("%s is saved as it is, and a restore will leave it out: %s", entry.ID, entry.LeftOut)
		}
	}
	_, _, err = o.gather(ctx, s, storage)
	return s, err
}

func (o *dumpOptions) readOwn(ctx context.Context) (*snapshot.Snapshot, error) {
	client, err := o.Client(ctx)
	if err != nil && o.Server != "" {
		err = fmt.Errorf("%w\nTo dump the old controller that FISSION_URL names, give it with --server", err)
	}
	if err != nil {
		return nil, err
	}
	s, err := source.Installation(ctx, client, o.namespace)
	if err != nil {
		return nil, err
	}
	info, err := client.Info(ctx)
	if err != nil {
		return nil, err
	}
	work := source.Work{Client: client, Spool: &o.spool, Namespace: o.namespace, Secrets: o.secrets}
	if mismatch := api.CheckProtocol(info.Protocol); mismatch != nil {
		s.Warn("the dump leaves behind all calls and messages, workflow runs, users, history, --router-login, "+
			"--routes-only and any field that this program does not know, as %v",
			strings.ReplaceAll(mismatch.Error(), "\n", ". "))
	} else {
		s.Exposure = &info.Settings.Exposure
		if err := work.AddTo(ctx, s); err != nil {
			return nil, err
		}
		if err := source.AddTeam(ctx, client, s, o.namespace, o.secrets); err != nil {
			return nil, err
		}
	}
	get := func(ctx context.Context, id snapshot.ID) (api.Object, error) {
		return client.Objects(id.Kind).Get(ctx, id.Namespace, id.Name)
	}
	if err := source.AddSettings(ctx, s, get, o.secrets); err != nil {
		return nil, err
	}
	return s, source.AddLogin(ctx, s, get, o.namespace, o.secrets)
}
