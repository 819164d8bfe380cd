package spec

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/plan"
	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

type listOptions struct {
	location
	deployment specdir.Deployment
	namespace  func() string
	format     cmdutil.Format
	titled     bool
}

func listCommand(f *cmdutil.Factory) *cobra.Command {
	o := &listOptions{location: location{Factory: f}}
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List what the specs have deployed",
		Example: "fission spec list",
		RunE:    func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) },
	}
	deploymentFlag(cmd, &o.deployment.UID, "List the deployment with this `uid`, not that of the specs")
	o.addFlags(cmd)
	o.namespace = f.NamespacesFlag(cmd)
	cmdutil.OutputFlag(cmd, &o.format)
	return cmd
}

func (o *listOptions) run(ctx context.Context) error {
	if o.deployment.UID == "" || o.where.Stage != "" {
		directory, err := specdir.Read(o.options())
		o.deployment.UID = cmp.Or(o.deployment.UID, directory.Deployment.UID)
		if o.deployment.UID == "" || directory.Stage.Name != o.where.Stage {
			return err
		}
		o.Chosen = cmp.Or(directory.Stage.Namespace, o.Chosen)
	}
	client, err := o.Client(ctx)
	if err != nil {
		return err
	}
	live, err := plan.List(ctx, client, plan.Everything(o.namespace()))
	if err != nil {
		return err
	}
	owned := plan.Owned(live, o.deployment)
	if o.format.Structured() {
		return cmdutil.Print(o.IO, o.format, nil, owned)
	}
	if len(owned) == 0 {
		o.IO.Notef("Nothing with the uid %q is deployed here. Other namespaces show with -A.", o.deployment.UID)
	}
	printTable(o, "Functions", view.FunctionColumns(), owned)
	printTable(o, "Environments", view.EnvironmentColumns(), owned)
	printTable(o, "Packages", view.PackageColumns(), owned)
	printTable(o, "Workflows", view.WorkflowColumns(), owned)
	printTable(o, "HTTP Triggers", view.RouteColumns(), owned)
	printTable(o, "MessageQueue Triggers", view.QueueColumns(o.Session), owned)
	printTable(o, "Time Triggers", view.TimerColumns(o.Session), owned)
	printTable(o, "Kube Watchers", view.WatchColumns(o.Session), owned)
	printTable(o, "Canary Configs", view.CanaryColumns(), owned)
	return nil
}

func printTable[T api.Object](o *listOptions, title string, columns []view.Column[T], all []api.Object) {
	var objects []T
	for _, obj := range all {
		if obj, ok := obj.(T); ok {
			objects = append(objects, obj)
		}
	}
	if len(objects) == 0 {
		return
	}
	if o.titled {
		o.IO.Linef("")
	}
	o.titled = true
	o.IO.Linef("%s:", title)
	_ = cmdutil.Print(o.IO, o.format, cmdutil.ForNamespace(o.namespace(), columns), objects) // Only encoding can fail.
}
