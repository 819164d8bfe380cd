package cmdutil

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

// Wait is the command that waits for a condition of one object.
func (r Resource[T]) Wait(f *Factory) *cobra.Command {
	o := &waitOptions{Factory: f, kind: r.kind()}
	cmd := &cobra.Command{
		Use:     "wait NAME",
		Short:   "Wait until " + r.one() + " is ready, or has another condition",
		Example: fmt.Sprintf("fission %s wait %s --for condition=Ready --timeout 2m", r.Command, r.Sample),
		RunE:    func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) },
	}
	if o.kind == api.KindKubernetesWatchTrigger { // This example holds on any cluster, and Ready only on Kubernetes.
		cmd.Example = strings.Replace(cmd.Example, api.ConditionReady, api.ConditionAccepted, 1)
	}
	f.Existing(cmd, o.kind, &o.name)
	cmd.Flags().StringVar(&o.condition, "for", "condition=Ready",
		"What to wait for, as `condition=TYPE[=False]`: "+strings.Join(view.ConditionTypes(o.kind), ", "))
	cmd.Flags().DurationVar(&o.timeout, "timeout", time.Minute, "Fail after this long")
	return cmd
}

type waitOptions struct {
	*Factory
	kind            api.Kind
	name, condition string
	timeout         time.Duration
	// seen says how things last stood.
	seen string
}

func (o *waitOptions) wanted() (wanted metav1.Condition, _ error) {
	text, prefixed := strings.CutPrefix(strings.ToLower(o.condition), "condition=")
	name, status, stated := strings.Cut(text, "=")
	if !stated {
		status = "true"
	}
	wanted.Status = map[string]metav1.ConditionStatus{
		"true": metav1.ConditionTrue, "false": metav1.ConditionFalse, "unknown": metav1.ConditionUnknown,
	}[status]
	if !prefixed || wanted.Status == "" {
		return wanted, Usagef("--for takes condition=TYPE or condition=TYPE=False, as in condition=Ready")
	}
	known := view.ConditionTypes(o.kind)
	for _, wanted.Type = range known {
		if strings.EqualFold(wanted.Type, name) {
			return wanted, nil
		}
	}
	return wanted, Usagef("--for %s: the conditions of a %s are %s", o.condition, o.kind.Noun(), strings.Join(known, ", "))
}

func (o *waitOptions) run(ctx context.Context) error {
	wanted, err := o.wanted()
	if err != nil {
		return err
	} else if o.timeout <= 0 {
		return Usagef("--timeout must be more than 0, such as 30s")
	}
	client, err := o.Client(ctx)
	if err != nil {
		return err
	}
	waiting, cancel := context.WithTimeout(ctx, o.timeout)
	defer cancel()
	o.seen = "the server has not answered"
	for !o.watch(waiting, client, wanted) {
		select {
		case <-waiting.Done():
			if ctx.Err() != nil {
				return ctx.Err()
			}
			return fmt.Errorf("%s %q did not get %s=%s within --timeout %s\n%s",
				o.kind.Noun(), o.name, wanted.Type, wanted.Status, o.timeout, o.seen)
		case <-time.After(time.Second): // The server may be restarting.
			if restarted, err := o.Reconnect(waiting); err == nil {
				client = restarted
			}
		}
	}
	o.IO.Linef("%s '%s': condition met: %s=%s", o.kind.Noun(), o.name, wanted.Type, wanted.Status)
	return nil
}

// watch reports whether the condition was met before the watch ended.
func (o *waitOptions) watch(ctx context.Context, client *api.Client, wanted metav1.Condition) (met bool) {
	exists := false
	for change, err := range client.Objects(o.kind).Watch(ctx, o.Namespace()) {
		switch {
		case err != nil:
			if ctx.Err() == nil {
				o.seen = err.Error()
			}
		case change.Type == watch.Bookmark && exists, change.Type != watch.Bookmark && change.Object.GetName() != o.name:
		case change.Type == watch.Bookmark || change.Type == watch.Deleted:
			exists, o.seen = false, fmt.Sprintf("It does not exist in namespace %q", o.Namespace())
		default:
			has := view.Condition(change.Object, wanted.Type)
			if has.Status == wanted.Status {
				return true
			}
			exists, o.seen = true, fmt.Sprintf("%s is %s (%s) %s", wanted.Type, has.Status, has.Reason, has.Message)
		}
	}
	return false
}
