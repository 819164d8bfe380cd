package spec

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/edit"
	"fission.local/fission/pkg/cli/internal/filewatch"
	"fission.local/fission/pkg/cli/internal/plan"
	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/server/api"
)

type applyOptions struct {
	planner
	wait, watch, dryRun bool
}

func applyCommand(f *cmdutil.Factory) *cobra.Command {
	o := &applyOptions{planner: newPlanner(f)}
	cmd := &cobra.Command{
		Use:   "apply",
		Short: "Make the cluster match the specs",
		Long: `Make the cluster match the specs. Nothing is written unless everything validates, and
what is the same already is left alone. Nothing that serves changes until all the functions have
been built and have passed their checks.`,
		Example: "fission spec apply\nfission spec apply --delete --wait",
		RunE:    func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) },
	}
	cmd.Flags().BoolVar(&o.wait, "wait", false,
		"Also wait for the builds of new functions, and show each build")
	cmd.Flags().BoolVar(&o.watch, "watch", false, "Apply again whenever a spec or a packed file changes")
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "Check and show what would change, as diff does, and write nothing")
	o.addApplyFlags(cmd)
	return cmd
}

func (o *applyOptions) run(ctx context.Context) error {
	if o.dryRun {
		if o.watch {
			return cmdutil.Usagef("give either --dry-run or --watch")
		} else if o.wait {
			o.IO.Warnf("--wait has no effect: a dry run builds and loads nothing")
		}
		o.review = true
		return (&diffOptions{planner: o.planner}).run(ctx)
	}
	if o.watch {
		return o.keepApplying(ctx)
	}
	stop := o.IO.Busy("Reading the specs")
	directory, err := o.load(ctx)
	stop()
	defer directory.Close()
	return o.apply(ctx, filewatch.Save{Directory: directory, Err: err})
}

func (o *applyOptions) keepApplying(ctx context.Context) error {
	if _, err := o.Client(ctx); err != nil {
		return err
	}
	return filewatch.Loop{
		Load: func() (*specdir.Directory, error) { return o.load(ctx) },
		Deploy: func(latest context.Context, save filewatch.Save) {
			_, err := o.Reconnect(ctx)
			if err == nil {
				err = o.apply(latest, save)
			}
			if latest.Err() == nil {
				cmdutil.Report(latest, o.IO, nil, err)
				o.IO.Linef("Watching files for changes...")
			}
		},
		Outputs: []io.Writer{o.IO.Out, o.IO.Err},
	}.Run(ctx)
}

func (o *applyOptions) apply(ctx context.Context, save filewatch.Save) error {
	o.warn(save.Directory.Warnings)
	if save.Err != nil {
		return save.Err
	}
	planned, err := o.plan(ctx, save.Directory)
	if err != nil {
		return err
	}
	if !o.IO.OutTerminal { // Scripts search for Fission's counts, which would only hide the changes from a person.
		o.printValid(save.Directory)
	}
	err = planned.Upload(ctx, o.IO, func(upload *specdir.Upload, sent bool) {
		if sent {
			o.IO.Linef("uploading archive %s", upload.Archive().URL)
		} else {
			o.IO.Linef("archive %s exists, not uploading", upload.Archive().URL)
		}
	})
	if err != nil {
		return err
	}
	stop := o.IO.Busy("Applying")
	planned.RollTogether(api.Rollout{})
	err = edit.ShowReleases(ctx, o.Session, planned.Apply)
	stop()
	if _, rejected := errors.AsType[plan.Rejected](err); rejected {
		return fmt.Errorf("%w\nNothing that serves was changed. Correct that, and apply again", err)
	} else if err != nil {
		return err
	}
	o.printDone(planned.Steps)
	defer planned.Paused().Note(o.IO)
	return o.await(ctx, planned)
}

func (o *applyOptions) printDone(steps []*plan.Step) {
	if len(steps) == 0 {
		o.IO.Linef(upToDate)
	}
	for _, words := range wordings() {
		for _, action := range []api.Action{api.Create, api.Update, api.Delete} {
			var names []string
			for _, step := range steps {
				if step.Action == action && step.Key().Kind == words.kind {
					names = append(names, step.Key().Name)
				}
			}
			noun := words.changed
			if len(names) > 1 {
				noun += "s"
			}
			if len(names) > 0 {
				o.IO.Linef("%d %s %sd: %s", len(names), noun, action, strings.Join(names, ", "))
			}
		}
	}
}
