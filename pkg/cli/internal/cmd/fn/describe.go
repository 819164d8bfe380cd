package fn

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/edit"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/cli/internal/variables"
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

// sectionRows keeps a description to one screen.
const sectionRows = 5

type description struct {
	Function *api.Function `json:"function"`
	// Revision is the latest.
	Revision int                `json:"revision,omitempty"`
	Build    *api.PackageStatus `json:"build,omitempty"`
	Triggers []api.Object       `json:"triggers"`
	api.Live
}

func describe(f *cmdutil.Factory) *cobra.Command {
	var name string
	var format cmdutil.Format
	cmd := &cobra.Command{
		Use:     "describe NAME",
		Short:   "Show a function's state, instances, triggers and last error",
		Example: "fission fn describe hello",
		RunE: func(cmd *cobra.Command, _ []string) error {
			d, err := gather(cmd.Context(), f, name)
			if err != nil {
				return err
			}
			if format.Structured() {
				return format.Encode(f.IO, d)
			}
			d.print(f)
			return nil
		},
	}
	f.Existing(cmd, api.KindFunction, &name)
	cmdutil.OutputFlag(cmd, &format)
	return cmd
}

func gather(ctx context.Context, f *cmdutil.Factory, name string) (*description, error) {
	fn, revisions, err := edit.History(ctx, f.Session, name)
	if err != nil {
		return nil, err
	}
	d := &description{Function: fn}
	if len(revisions) > 0 {
		d.Revision = revisions[len(revisions)-1].Spec.Revision
	}
	if fn.Spec.Executor() != api.Container {
		if p, err := packageOf(ctx, f, fn); err == nil {
			d.Build = &p.Status
		} else if !apierrors.IsNotFound(err) {
			return nil, err
		}
	}
	if d.Triggers, err = triggersOf(ctx, f, fn); err != nil {
		return nil, err
	}
	client, err := f.Client(ctx)
	if err == nil {
		d.Live, err = client.Live(ctx, fn.Namespace)
		d.Kept = api.Kept{} // It is not the function's.
	}
	d.Pods = slices.DeleteFunc(d.Pods, func(pod api.Pod) bool { return !isOf(pod.Function, name) })
	d.Calls = slices.DeleteFunc(d.Calls, func(calls api.Calls) bool { return !isOf(calls.Function, name) })
	d.Events = slices.DeleteFunc(d.Events, func(event api.Event) bool { return !isOf(event.Function, name) })
	slices.SortStableFunc(d.Events, func(a, b api.Event) int { return a.Time.Compare(b.Time) })
	slices.Reverse(d.Events)
	return d, err
}

func (d *description) print(f *cmdutil.Factory) {
	field := func(label, text string) { view.Field(f.IO, label, text) }
	spec := &d.Function.Spec
	field("Name", fmt.Sprintf("%s, in namespace %s", d.Function.Name, d.Function.Namespace))
	field("State", cmp.Or(view.State(d.Function), "Unknown"))
	if d.Revision > 0 {
		field("Revision", fmt.Sprint(d.Revision))
	}
	field("Serving", d.serving())
	field("Environment", spec.Environment.Name)
	field("Code", d.code())
	field("Entrypoint", spec.Package.FunctionName)
	field("Site", view.Site(spec.Site))
	field("Kind", string(spec.Kind))
	field("Command", spec.Command)
	field("Release", spec.Release)
	field("Workers", view.Workers(d.Function))
	field("Writes", view.Writes(spec))
	field("Keyspace", view.KeyedState(d.Function))
	field("Scaling", scaling(spec))
	field("Timeouts", fmt.Sprintf("%s for a request, %s idle", spec.Timeout(), spec.IdleAfter()))
	field("Streaming", describeStreaming(spec.Streaming))
	field("MCP tool", d.Function.ToolName())
	field("Variables", variables.Describe(spec))
	field("Secrets", view.Names(spec.Secrets))
	field("ConfigMaps", view.Names(spec.ConfigMaps))
	field("Calls", d.calls())
	field("Async", describeAsync(spec.Async))
	field("Conditions", section(d.Function.Status.Conditions, conditionRow))
	field("Instances", section(d.Pods, func(pod api.Pod) []string {
		return []string{pod.Name, view.PodState(pod), cmp.Or(pod.Process, fmt.Sprintf("%d in flight", pod.InFlight)),
			f.IO.When(pod.Created, f.Now()), pod.Message}
	}))
	field("Triggers", section(d.Triggers, triggerRow))
	field("Last error", d.lastError(f))
	field("Events", section(d.Events, func(event api.Event) []string {
		return []string{f.IO.When(event.Time, f.Now()), event.Reason, view.FirstLine(event.Message)}
	}))
}

func describeAsync(policy api.AsyncPolicy) string {
	if policy == (api.AsyncPolicy{}) {
		return ""
	}
	text := fmt.Sprintf("%s within %s", view.Plural(policy.Attempts(), "attempt"), policy.Age())
	for _, to := range [][2]string{
		{"successes to function ", policy.OnSuccess.Function}, {"successes to topic ", policy.OnSuccess.Topic},
		{"failures to function ", policy.OnFailure.Function}, {"failures to topic ", policy.OnFailure.Topic},
	} {
		if to[1] != "" {
			text += ", " + to[0] + to[1]
		}
	}
	return text
}

func section[T any](items []T, row func(T) []string) string {
	var rows [][]string
	for _, item := range items[:min(len(items), sectionRows)] {
		rows = append(rows, row(item))
	}
	lines := term.Align(rows)
	if more := len(items) - len(rows); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return cmp.Or(strings.Join(lines, "\n"), "none")
}

func conditionRow(condition metav1.Condition) []string {
	return []string{condition.Type + "=" + string(condition.Status), condition.Reason, view.FirstLine(condition.Message)}
}

func triggerRow(trigger api.Object) []string {
	what := api.KindOf(trigger).Noun()
	if t, ok := trigger.(*api.HTTPTrigger); ok {
		what = view.Requests(&t.Spec)
	}
	return []string{what, "-> " + view.Functions(*api.FunctionReferenceOf(trigger)),
		view.State(trigger), trigger.GetName()}
}

// serving says which revision gets the requests and, if that is not the latest change, why.
func (d *description) serving() string {
	text := "nothing that has loaded"
	if revision := d.Function.Status.Rollout.ServingRevision; revision > 0 {
		text = fmt.Sprint("revision ", revision)
	}
	current := meta.FindStatusCondition(d.Function.Status.Conditions, api.ConditionUpToDate)
	if current != nil && current.Status != metav1.ConditionTrue {
		lines := strings.Split(strings.TrimSpace(current.Message), "\n")
		text += ", and not the latest change:\n" + strings.Join(lines[:min(len(lines), sectionRows)], "\n")
	}
	return text
}

func (d *description) code() string {
	spec := &d.Function.Spec
	switch {
	case spec.Executor() == api.Container:
		return "image " + codeOf(&api.FunctionRevisionSpec{Function: *spec})
	case d.Build == nil:
		return "package " + spec.Package.PackageRef.Name + ", which does not exist"
	case d.Build.BuildStatus == api.BuildFailed || d.Build.BuildStatus.InProgress():
		return fmt.Sprintf("package %s, build %s\nSee its log with: fission pkg info %[1]s",
			spec.Package.PackageRef.Name, d.Build.BuildStatus)
	}
	return "package " + spec.Package.PackageRef.Name
}

func scaling(spec *api.FunctionSpec) string {
	least := spec.InvokeStrategy.ExecutionStrategy.MinScale
	if spec.Executor() == api.PoolManager {
		least = spec.RetainPods
	}
	most := spec.MaxInstances()
	if spec.KeepsData() {
		most = 1
	}
	text := fmt.Sprintf("%s, %d to %d instances", spec.Executor(), least, most)
	switch {
	case spec.OnceOnly:
		text += ", each for one request"
	case spec.RequestsPerPod > 0:
		text += fmt.Sprintf(", each taking %d at a time", spec.RequestsPerPod)
	case spec.Command == "" && (spec.Kind == api.Lambda || spec.Kind == api.LambdaV1):
		text += ", each taking 1 at a time"
	}
	return text
}

func (d *description) calls() string {
	var sum api.Calls
	for _, calls := range d.Calls {
		sum.Requests += calls.Requests
		sum.ServerErrors += calls.ServerErrors
		sum.ColdStarts += calls.ColdStarts
		sum.Seconds += calls.Seconds
	}
	if sum.Requests == 0 {
		return "none"
	}
	return fmt.Sprintf("%d (%d failed, %d cold), %.1f ms on average", sum.Requests, sum.ServerErrors,
		sum.ColdStarts, 1000*sum.Seconds/float64(sum.Requests))
}

func (d *description) lastError(f *cmdutil.Factory) string {
	at := slices.IndexFunc(d.Events, func(event api.Event) bool { return event.Warning })
	if at < 0 {
		return "none"
	}
	lines := strings.Split(strings.TrimSpace(d.Events[at].Message), "\n")
	return f.IO.When(d.Events[at].Time, f.Now()) + "\n" + strings.Join(lines[:min(len(lines), 2*sectionRows)], "\n")
}
