package trigger

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/pause"
	"fission.local/fission/pkg/cli/internal/plan"
	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/server/api"
)

type resumeOptions struct {
	*cmdutil.Factory
	// namespace is "" unless the command line itself names one, as for a restore.
	namespace, stage, specDir string
}

// Resume is "fission resume".
func Resume(f *cmdutil.Factory) *cobra.Command {
	o := &resumeOptions{Factory: f}
	cmd := &cobra.Command{
		Use:   "resume",
		Short: "Start the triggers, workers, calls and runs that a restore or a preview left paused",
		Long: `Start the timers, queue triggers, workers, calls and workflow runs that a restore left paused, in every
namespace or in the one that -n names. Stop the installation that was dumped first, or both will do the work.

A preview's triggers and workers may take the real stage's work, so they start only if --stage or -n
names the preview. A trigger that was given --paused stays so until an update with --paused=false.`,
		Example: "fission resume\nfission resume -n shop",
		RunE:    func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) },
	}
	cmdutil.StageFlag(cmd, &o.stage)
	cmd.Flags().StringVar(&o.specDir, "specdir", specdir.DefaultPath, "With --stage, the project's spec `directory`")
	checkStage := cmd.PreRunE
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error { // Before the settings are loaded.
		o.namespace = f.ChosenNamespace()
		if cmd.Flags().Changed("specdir") && o.stage == "" {
			return cmdutil.Usagef("--specdir needs --stage")
		}
		return checkStage(cmd, args)
	}
	return cmd
}

func (o *resumeOptions) run(ctx context.Context) error {
	if err := o.enterStage(); err != nil {
		return err
	}
	client, err := o.Client(ctx)
	if err != nil {
		return err
	}
	started, left := []api.Pause{api.PausedByRestore}, []api.Pause{api.PausedByUser}
	if o.namespace != "" {
		started = append(started, api.PausedInPreview)
	} else {
		left = append(left, api.PausedInPreview)
	}
	var work pause.Work
	err = plan.Retry(func() (err error) {
		if work, err = pause.Find(ctx, client, o.namespace); err != nil {
			return err
		}
		return work.Only(started...).Resume(ctx, client)
	})
	if err != nil {
		return err
	}
	if counts := work.Only(started...).Total().Counts(); counts != "" {
		o.IO.Linef("Resumed %s", counts)
	} else {
		o.IO.Linef("Nothing to resume")
	}
	work.Only(left...).Note(o.IO)
	return nil
}

func (o *resumeOptions) enterStage() error {
	if o.stage == "" {
		return nil
	}
	if o.specDir != specdir.DefaultPath && !specdir.Exists(o.specDir) {
		return errors.New("there are no specs in " + o.specDir + " to say which project the stage belongs to\n" +
			"Name them with --specdir, or the stage's namespace with -n")
	}
	project, config, err := cmdutil.Stages(o.specDir, "")
	if err != nil {
		return err
	}
	found, err := config.Find(project, o.stage)
	o.namespace = found.Namespace
	return err
}
