package dump

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/backup/restore"
	"fission.local/fission/pkg/cli/internal/backup/snapshot"
	"fission.local/fission/pkg/cli/internal/backup/source"
	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/plan"
	"fission.local/fission/pkg/server/api"
)

type restoreOptions struct {
	*common
	dryRun     bool
	resume     bool
	public     bool
	users      bool
	onConflict restore.OnConflict
	images     restore.Images
	oldServer  string
	timeout    time.Duration
	format     cmdutil.Format
	target     *api.ServerSettings

	overwriteData, dataRestored, stateRestored bool
}

// Restore is "fission restore".
func Restore(f *cmdutil.Factory) *cobra.Command {
	cmd := newRestore(f, "")
	cmd.Short = "Bring a dump into this installation"
	cmd.Long = `Bring a dump into this installation, or with -n one namespace of it. It reads what "fission dump",
"tpr2crd dump" and "upgrade dump" of any release have written, and converts what is old.

The whole file is checked, and every conflict found, before anything is written. The objects
are then written as one change. Restoring again changes nothing.

Timers, the restored calls and runs, and the triggers that read outside brokers are paused until "fission resume".
A dump of an installation that was more closed than this one is refused.`
	cmd.Example = `fission restore --file backup.tgz
fission restore --file fission-tpr.json --dry-run
fission restore --file backup.tgz --on-conflict replace --map-image acme/node-env=node`
	return cmd
}

func newRestore(f *cmdutil.Factory, defaultFile string) *cobra.Command {
	o := &restoreOptions{}
	cmd := &cobra.Command{Use: "restore", RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) }}
	o.common = newCommon(f, cmd, defaultFile, `Dump to read, or "-" for standard input`)
	flags := cmd.Flags()
	flags.BoolVar(&o.dryRun, "dry-run", false, "Print the plan, and write nothing")
	flags.BoolVar(&o.resume, "resume", false, "Start the restored timers, calls, runs and queue triggers at once")
	flags.BoolVar(&o.public, "public", false,
		"Go on although that opens what was closed in the dumped installation, or is protected in this one")
	flags.BoolVar(&o.users, "users", false, "Let in the dump's users although this installation has been used")
	cmdutil.Choice(cmd, &o.onConflict, "on-conflict", "",
		"What to do where an existing object differs", restore.Skip, restore.Replace)
	flags.BoolVar(&o.overwriteData, "overwrite-data", false, "Replace apps' data and keyed state with the dump's")
	flags.BoolVar(&o.images.Keep, "keep-images", false,
		"Keep an old dump's well-known images, in place of built-in runtimes")
	flags.Func("map-image",
		"Replace an image by another, or by node, python, go or binary, as `OLD=NEW` (repeatable)", o.mapImage)
	flags.StringVar(&o.oldServer, "old-server", "", "Old controller through which to fetch the archives that a dump lacks")
	o.addArchiveFlags(cmd)
	flags.DurationVar(&o.timeout, "timeout", 2*time.Minute,
		"How long to wait for the functions to be ready; 0 does not wait")
	cmdutil.OutputFlag(cmd, &o.format)
	return cmd
}

func (o *restoreOptions) mapImage(pair string) error {
	from, to, _ := strings.Cut(pair, "=")
	if from == "" || to == "" {
		return errors.New("write OLD=NEW, as in fission/node-env=ghcr.io/fission/node-env")
	}
	if o.images.Map == nil {
		o.images.Map = map[string]string{}
	}
	o.images.Map[from] = to
	return nil
}

func (o *restoreOptions) run(ctx context.Context) error {
	defer o.spool.Close()
	if o.timeout < 0 {
		return cmdutil.Usagef("--timeout must not be negative")
	}
	s, err := o.load(ctx)
	if err != nil {
		return err
	}
	s.KeepNamespace(o.namespace)
	if o.namespace != "" && len(s.Entries)+len(s.Data)+len(s.State) == 0 {
		return fmt.Errorf("the dump holds nothing in namespace %q\n"+
			"With -n, restore takes that part of a dump; it moves nothing to another namespace", o.namespace)
	}
	client, err := o.Client(ctx)
	if err != nil && o.serverGiven {
		err = fmt.Errorf("%w\n--server names the installation to restore into. "+
			"To fetch archives from an old controller, use --old-server", err)
	}
	if err != nil {
		return err
	}
	missing, err := o.prepare(ctx, client, s)
	if err != nil {
		return err
	}
	team, err := o.planTeam(ctx, client, s)
	if err != nil {
		return err
	}
	plan, err := o.carryOut(ctx, client, s)
	if err != nil {
		return err
	}
	if err := o.report(plan); err != nil {
		return err
	}
	if plan.Count(restore.Conflict) > 0 {
		return conflictError(plan)
	}
	o.warnOfPlainHTTP(ctx, plan)
	if err := o.restoreTeam(ctx, client, team); err != nil {
		return err
	}
	if o.dryRun {
		o.notePlannedWork(plan, s)
		return errors.Join(o.notePlannedData(ctx, client, s), o.notePlannedState(ctx, client, s), o.leftOutError(plan))
	}
	if err := o.importWork(ctx, plan, s); err != nil {
		return err
	}
	return errors.Join(o.wait(ctx, client, plan, missing), o.settlePause(ctx, client, plan), o.leftOutError(plan))
}

// prepare completes the snapshot's archives, and converts it for this installation.
func (o *restoreOptions) prepare(
	ctx context.Context, client *api.Client, s *snapshot.Snapshot,
) (source.Missing, error) {
	info, err := client.Info(ctx)
	if err != nil {
		return nil, err
	}
	o.target = info.Settings
	// What an earlier restore has stored is not fetched again, as its source may be gone by now.
	if err := source.AddStored(ctx, client, s); err != nil {
		return nil, err
	}
	var storage source.Storage
	if o.oldServer != "" {
		storage = source.NewController(o.oldServer).Storage
	}
	adapter := o.images.Convert(s)
	_, missing, err := o.gather(ctx, s, storage)
	if err != nil && storage == nil && missing.InStorageService() {
		err = fmt.Errorf("%w\nIf the old controller still runs, fetch them through it with --old-server URL", err)
	}
	if err != nil {
		return nil, err
	}
	return missing, adapter.Adapt(ctx, &o.spool, info.RunsImages)
}

// carryOut plans again if objects appear meanwhile, as they do while the server finishes an interrupted restore.
func (o *restoreOptions) carryOut(
	ctx context.Context, client *api.Client, s *snapshot.Snapshot,
) (*restore.Plan, error) {
	var planned *restore.Plan
	err := plan.Retry(func() error {
		err := o.IO.Step("Comparing with the installation", func() (err error) {
			planned, err = restore.NewPlan(ctx, client, s, restore.Options{OnConflict: o.onConflict, Public: o.public})
			return err
		})
		if err == nil {
			err = o.checkTarget(ctx, planned)
		}
		if err != nil || !o.writes(planned) {
			return err
		}
		if err := o.restoreData(ctx, client, s); err != nil {
			return err
		}
		if err := o.restoreState(ctx, client, s); err != nil {
			return err
		}
		return o.IO.DetailedStep("Restoring", func(progress snapshot.Progress) error { return planned.Apply(ctx, progress) })
	})
	return planned, err
}

func (o *restoreOptions) writes(plan *restore.Plan) bool {
	return !o.dryRun && plan.Count(restore.Conflict) == 0
}

// wait does not wait for functions whose archives the user has agreed to do without.
func (o *restoreOptions) wait(
	ctx context.Context, client *api.Client, plan *restore.Plan, missing source.Missing,
) error {
	skipped := missing.Functions()
	functions := slices.DeleteFunc(plan.Functions(), func(id snapshot.ID) bool { return skipped[id] })
	if o.timeout == 0 || len(functions) == 0 {
		return nil
	}
	return o.IO.Step("Waiting for "+counted(len(functions), "function")+" to be ready", func() error {
		unready, warnings, err := restore.Wait(ctx, client, functions, o.timeout)
		for _, warning := range warnings {
			o.IO.Warnf("%s", warning)
		}
		if err == nil && len(unready) > 0 {
			err = fmt.Errorf("restored, but not ready: %s\n%s", counted(len(unready), "function"), strings.Join(unready, "\n"))
		}
		return err
	})
}
