package dump

import (
	"fmt"
	"slices"
	"strings"

	"fission.local/fission/pkg/cli/internal/backup/restore"
	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/view"
)

// report prints a row for each object, with the problems last, where they stay on screen.
func (o *restoreOptions) report(plan *restore.Plan) error {
	results := restore.Results()
	steps := slices.Clone(plan.Steps)
	slices.SortStableFunc(steps, func(a, b *restore.Step) int {
		return slices.Index(results, a.Result) - slices.Index(results, b.Result)
	})
	for _, step := range steps {
		for _, warning := range step.Warnings {
			o.IO.Warnf("%s: %s", step.ID, warning)
		}
	}
	if !o.dryRun && !o.writes(plan) && !o.format.Structured() {
		// A row that says "created" would be untrue.
		steps = slices.DeleteFunc(steps, func(step *restore.Step) bool { return step.Result != restore.Conflict })
	}
	err := cmdutil.Print(o.IO, o.format, []view.Column[*restore.Step]{
		{Header: "KIND", Value: func(step *restore.Step) string { return string(step.Kind) }},
		{Header: "NAMESPACE", Value: func(step *restore.Step) string { return step.Namespace }},
		{Header: "NAME", Value: func(step *restore.Step) string { return step.Name }},
		{Header: "RESULT", Value: func(step *restore.Step) string { return string(step.Result) }},
		{Header: "WHY", Value: func(step *restore.Step) string { return strings.Join(step.Why, "; ") }},
	}, steps)
	if o.dryRun {
		o.IO.Notef("This is a plan, and nothing was written: %s", totals(plan))
	} else if o.writes(plan) {
		o.IO.Notef("Restored: %s", totals(plan))
	}
	return err
}

func totals(plan *restore.Plan) string {
	var parts []string
	for _, result := range restore.Results() {
		if count := plan.Count(result); count > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", count, result))
		}
	}
	if len(parts) == 0 {
		return "the dump holds no objects"
	}
	return strings.Join(parts, ", ")
}

// namesOf names the first few objects with a result, for those who see only standard error.
func namesOf(plan *restore.Plan, result restore.Result) string {
	const shown = 3
	var names []string
	for _, step := range plan.Steps {
		if step.Result == result {
			names = append(names, step.String())
		}
	}
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

func conflictError(plan *restore.Plan) error {
	return fmt.Errorf("nothing was written, as the dump conflicts with the installation: %s\n"+
		"Keep what exists with --on-conflict skip, or take the dump's with --on-conflict replace",
		namesOf(plan, restore.Conflict))
}

func (o *restoreOptions) leftOutError(plan *restore.Plan) error {
	switch {
	case plan.Count(restore.LeftOut) == 0:
		return nil
	case o.dryRun:
		return fmt.Errorf("a restore would leave out %s\nThe table says why", namesOf(plan, restore.LeftOut))
	}
	return fmt.Errorf("left out %s\nThe table says why. All else is restored", namesOf(plan, restore.LeftOut))
}
