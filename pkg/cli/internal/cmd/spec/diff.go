package spec

import (
	"cmp"
	"context"
	"regexp"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/plan"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/server/api"
)

const upToDate = "Everything up to date."

type diffOptions struct {
	planner
	format   cmdutil.Format
	exitCode bool
}

// difference is a step as -o json shows it.
type difference struct {
	Action    api.Action    `json:"action"`
	Kind      api.Kind      `json:"kind"`
	Namespace string        `json:"namespace"`
	Name      string        `json:"name"`
	Changes   []plan.Change `json:"changes,omitempty"`
}

func diffCommand(f *cmdutil.Factory) *cobra.Command {
	o := &diffOptions{planner: newPlanner(f)}
	cmd := &cobra.Command{
		Use:     "diff",
		Short:   "Show what apply would do, field by field",
		Example: "fission spec diff\nfission spec diff --delete --exit-code",
		RunE:    func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) },
	}
	o.addApplyFlags(cmd)
	cmd.Flags().BoolVar(&o.exitCode, "exit-code", false, "Exit with 1 if there is anything to do")
	cmdutil.OutputFlag(cmd, &o.format)
	return cmd
}

func (o *diffOptions) run(ctx context.Context) error {
	directory, err := o.load(ctx)
	defer directory.Close() //nolint:staticcheck // A directory comes with an error too, for its warnings.
	o.warn(directory.Warnings)
	if err != nil {
		return err
	}
	planned, err := o.plan(ctx, directory)
	if err != nil {
		return err
	}
	if err := o.print(planned.Steps); err != nil || !o.exitCode || len(planned.Steps) == 0 {
		return err
	}
	return cmdutil.ErrReported
}

func (o *diffOptions) print(steps []*plan.Step) error {
	if o.format.Structured() {
		differences := []difference{}
		for _, step := range steps {
			differences = append(differences,
				difference{step.Action, step.Key().Kind, step.Key().Namespace, step.Key().Name, step.Changes})
		}
		return o.format.Encode(o.IO, differences)
	}
	marks := map[api.Action]term.Styled{api.Create: term.Green("+ create"), api.Update: term.Yellow("~ update"),
		api.Delete: term.Red("- delete")}
	counts := map[api.Action]int{}
	for _, step := range steps {
		counts[step.Action]++
		o.IO.Linef("%s %s", marks[step.Action], step.Key().Unquoted())
		for _, change := range step.Changes {
			o.IO.Linef("    %s: %s -> %s", change.Field, term.Red(o.show(change.From)), term.Green(o.show(change.To)))
		}
	}
	if len(steps) == 0 {
		o.IO.Linef(upToDate)
	} else {
		o.IO.Linef("%d to create, %d to update, %d to delete.", counts[api.Create], counts[api.Update], counts[api.Delete])
	}
	return nil
}

// show shortens digests, which only need to look different.
func (o *diffOptions) show(value string) string {
	if o.format != cmdutil.Wide {
		value = regexp.MustCompile(`(sha256:[0-9a-f]{12})[0-9a-f]{52}`).ReplaceAllString(value, "$1")
	}
	return cmp.Or(value, "(unset)")
}
