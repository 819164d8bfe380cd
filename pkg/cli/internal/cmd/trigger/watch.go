package trigger

import (
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

type watchTrigger = *api.KubernetesWatchTrigger

// Watch is the watch command.
func Watch(f *cmdutil.Factory) *cobra.Command {
	edit := editor[watchTrigger]{
		flags:    func(cmd *cobra.Command) func(watchTrigger) error { return watchFlags(f, cmd) },
		required: []string{"function"},
		initial:  &api.KubernetesWatchTrigger{},
	}
	resource := cmdutil.Resource[watchTrigger]{
		Command: "watch", Sample: "web-pods", Deleted: triggerDeleted, Columns: view.WatchColumns(f.Session),
	}
	return cmdutil.Group("watch w", "Call functions when Kubernetes objects change",
		edit.create(f, "Create a watch trigger",
			"fission watch create web-pods --function hello --type pod --labels app=web"),
		getCommand(f, resource),
		edit.update(f, "Change a watch trigger", "fission watch update web-pods --labels app=web,tier=front"),
		resource.Wait(f),
		resource.Delete(f),
		listCommand(f, resource),
	)
}

func watchFlags(f *cmdutil.Factory, cmd *cobra.Command) func(watchTrigger) error {
	given := api.KubernetesWatchTriggerSpec{Type: "pod"}
	flags, function := cmd.Flags(), functionFlag(f, cmd)
	cmdutil.Choice(cmd, &given.Type, "type", "", "What to watch", "pod", "service", "replicationcontroller", "job")
	selector := flags.String("labels", "", "Watch only objects with all of these labels, as `a=b,c=d`")
	cmdutil.Alias(flags, "labels", "selector")
	flags.StringVar(&given.Namespace, "ns", "", "The namespace to watch, if it is not the trigger's own")
	return func(obj watchTrigger) error {
		wanted, err := labels.ConvertSelectorToLabelsMap(*selector)
		if err != nil {
			return cmdutil.Usagef(`--labels %q is not a selector: write labels and their values, as in "app=web,tier=front"`,
				*selector)
		}
		cmdutil.Set(flags, "labels", &obj.Spec.LabelSelector, map[string]string(wanted))
		cmdutil.Set(flags, "type", &obj.Spec.Type, given.Type)
		cmdutil.Set(flags, "ns", &obj.Spec.Namespace, given.Namespace)
		return function(&obj.Spec.FunctionReference)
	}
}
