// Package pods holds "fission pods".
package pods

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/watch"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

type options struct {
	*cmdutil.Factory
	format     cmdutil.Format
	all, watch bool
}

// Command is "fission pods".
func Command(f *cmdutil.Factory) *cobra.Command {
	o := &options{Factory: f}
	cmd := &cobra.Command{
		Use:     "pods",
		Aliases: []string{"pod", "po"},
		Short:   "List generic, specialized, builder and control pods, or follow their changes",
		Example: "fission pods\nfission pods --all-namespaces --watch -o json",
		RunE:    func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) },
	}
	cmdutil.OutputFlag(cmd, &o.format)
	cmd.Flags().BoolVarP(&o.all, "all-namespaces", "A", false, "List the pods of every namespace")
	cmd.Flags().BoolVarP(&o.watch, "watch", "w", false, "Go on to print each change; with -o json, one object a line")
	return cmd
}

func (o *options) columns() []view.Column[api.Pod] {
	namespace := view.InPipes
	if o.all {
		namespace = view.Always
	}
	return []view.Column[api.Pod]{
		{Header: "NAME", Value: func(p api.Pod) string { return p.Name }},
		{Header: "NAMESPACE", Value: func(p api.Pod) string { return cmp.Or(p.Namespace, "-") }, Shown: namespace},
		{Header: "ROLE", Value: func(p api.Pod) string { return string(p.Role) }},
		{Header: "FOR", Value: view.PodPurpose},
		{Header: "STATE", Value: view.PodState},
		{Header: "IN_FLIGHT", Value: func(p api.Pod) string { return strconv.Itoa(p.InFlight) }},
		{Header: "MEMORY", Value: view.PodMemory},
		{Header: "RESTARTS", Value: func(p api.Pod) string { return strconv.Itoa(p.Restarts) }},
		{Header: "STARTED", Value: func(p api.Pod) string { return o.IO.When(p.Created, o.Now()) }},
		{Header: "WHERE", Value: view.PodPlace, Shown: view.WhenWide},
		{Header: "MESSAGE", Value: func(p api.Pod) string { return p.Message }, Shown: view.WhenWide},
	}
}

func (o *options) run(ctx context.Context) error {
	client, err := o.Client(ctx)
	if err != nil {
		return err
	}
	namespace := o.Namespace()
	if o.all {
		namespace = ""
	}
	if !o.watch {
		live, err := client.Live(ctx, namespace)
		if err != nil {
			return err
		}
		return cmdutil.Print(o.IO, o.format, o.columns(), live.Pods)
	}
	var known []api.Pod
	for live, err := range client.WatchLive(ctx, namespace) {
		if err == nil {
			err = o.print(changes(known, live.Pods), known == nil)
		}
		if err != nil {
			return err
		}
		known = live.Pods
	}
	return errors.New("the server ended the watch")
}

// changes leaves out a pod whose memory alone has changed, as that never stands still.
func changes(before, after []api.Pod) (found []api.Change[api.Pod]) {
	key := func(p api.Pod) string { return p.Namespace + "/" + p.Name + "/" + p.Instance }
	gone := map[string]api.Pod{}
	for _, pod := range before {
		gone[key(pod)] = pod
	}
	for _, pod := range after {
		old, known := gone[key(pod)]
		delete(gone, key(pod))
		old.MemoryBytes, old.Created = pod.MemoryBytes, pod.Created
		if !known {
			found = append(found, api.Change[api.Pod]{Type: watch.Added, Object: pod})
		} else if old != pod {
			found = append(found, api.Change[api.Pod]{Type: watch.Modified, Object: pod})
		}
	}
	for _, pod := range slices.Backward(before) {
		if _, went := gone[key(pod)]; went {
			found = slices.Insert(found, 0, api.Change[api.Pod]{Type: watch.Deleted, Object: pod})
		}
	}
	return found
}

func (o *options) print(changes []api.Change[api.Pod], first bool) error {
	if !o.format.Structured() {
		o.printRows(changes, first)
		return nil
	}
	for _, change := range changes {
		line, err := json.Marshal(change)
		if err == nil && o.format == cmdutil.YAML {
			o.IO.Linef("---")
			err = o.format.Encode(o.IO, change)
		} else if err == nil {
			o.IO.Text(string(line))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// printRows pads to fixed widths, since the rows to come are unknown.
func (o *options) printRows(changes []api.Change[api.Pod], first bool) {
	widths := map[string]int{"NAME": 32, "NAMESPACE": 12, "ROLE": 11, "FOR": 16, "STATE": 16, "MEMORY": 9}
	printRow := func(lead string, cell func(view.Column[api.Pod]) string) {
		for _, column := range o.columns() {
			if column.Shown != view.WhenWide || o.format == cmdutil.Wide {
				text := term.OneLine(cell(column))
				lead += "  " + text + strings.Repeat(" ", max(max(widths[column.Header], len(column.Header))-len(text), 0))
			}
		}
		o.IO.Text(strings.TrimRight(lead, " "))
	}
	if first {
		printRow("TIME      CHANGE  ", func(column view.Column[api.Pod]) string { return column.Header })
	}
	for _, change := range changes {
		printRow(fmt.Sprintf("%s  %-8s", o.Now().Format(time.TimeOnly), change.Type),
			func(column view.Column[api.Pod]) string { return column.Value(change.Object) })
	}
}
