package cmdutil

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

// Pods is the command that lists the pods that belong to the object of a name.
func (r Resource[T]) Pods(f *Factory, belongs func(pod api.Pod, name string) bool) *cobra.Command {
	var name string
	var format Format
	cmd := &cobra.Command{
		Use:     "pods NAME",
		Aliases: []string{"pod", "po"},
		Example: fmt.Sprintf("fission %s pods %s", r.Command, r.Sample),
	}
	f.Existing(cmd, r.kind(), &name)
	OutputFlag(cmd, &format)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		client, err := f.Client(cmd.Context())
		if err != nil {
			return err
		}
		// A misspelt name must not look like an object without pods.
		if _, err := client.Objects(r.kind()).Get(cmd.Context(), f.Namespace(), name); err != nil {
			return err
		}
		live, err := client.Live(cmd.Context(), f.Namespace())
		if err != nil {
			return err
		}
		pods := slices.DeleteFunc(live.Pods, func(pod api.Pod) bool { return !belongs(pod, name) })
		if err := Print(f.IO, format, view.PodColumns(f.Session), pods); err != nil || format.Structured() {
			return err
		}
		for _, pod := range pods {
			if pod.Message != "" {
				f.IO.Notef("%s: %s", pod.Name, pod.Message)
			}
		}
		return nil
	}
	return cmd
}
