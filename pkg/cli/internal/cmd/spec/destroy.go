package spec

import (
	"context"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/backlog"
	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/plan"
	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/server/api"
)

type destroyOptions struct {
	location
	everything bool
}

func destroyCommand(f *cmdutil.Factory) *cobra.Command {
	o := &destroyOptions{location: location{Factory: f}}
	cmd := &cobra.Command{
		Use:   "destroy",
		Short: "Delete what the specs deployed",
		Long: "Delete the objects that the specs name. One that they did not make, " +
			"or that a remaining function uses, is kept.",
		Example: "fission spec destroy",
		RunE:    func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) },
	}
	cmd.Flags().BoolVarP(&o.everything, "force", "f", false,
		"Delete all that has this deployment's uid, in any namespace, named in the specs or not")
	o.addFlags(cmd)
	o.addNamespaceFlag(cmd)
	return cmd
}

func (o *destroyOptions) run(ctx context.Context) error {
	directory, err := specdir.Read(o.options())
	if err != nil && (!o.everything || directory.Deployment.UID == "" || directory.Stage.Name != o.where.Stage) {
		return err
	}
	client, err := o.Client(ctx)
	if err != nil {
		return err
	}
	planned, err := plan.Destroy(ctx, client, directory, o.everything)
	if err != nil {
		return err
	}
	o.warn(slices.Concat(directory.Misspelt, planned.Warnings))
	left := o.findBacklogs(ctx, client, planned.Steps)
	if err := planned.Apply(ctx, nil); err != nil {
		return err
	}
	for _, step := range planned.Steps {
		o.IO.Linef("Deleted %s %s/%s", step.Key().Kind, step.Key().Namespace, step.Key().Name)
	}
	if len(planned.Steps) == 0 {
		o.IO.Notef("There is nothing to delete.")
	}
	for _, work := range left {
		work.Note(o.IO)
	}
	return nil
}

// findBacklogs returns the work that the deletions leave in each namespace. A store that is down prevents none.
func (o *destroyOptions) findBacklogs(ctx context.Context, client *api.Client, steps []*plan.Step) []*backlog.Backlog {
	going := map[string][]api.Key{}
	for _, step := range steps {
		key := step.Key()
		going[key.Namespace] = append(going[key.Namespace], key)
	}
	var left []*backlog.Backlog
	for _, namespace := range slices.Sorted(maps.Keys(going)) {
		work, err := backlog.Find(ctx, client, namespace, going[namespace])
		if err != nil {
			o.IO.Warnf("cannot tell whether runs, calls or messages stay in namespace %q: %v", namespace, err)
			continue
		}
		left = append(left, work)
	}
	return left
}
