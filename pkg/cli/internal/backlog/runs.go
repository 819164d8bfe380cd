package backlog

import (
	"context"
	"slices"

	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

// runs are the workflow runs of a namespace in which some functions and workflows are deleted.
type runs struct {
	counts               []api.RunCounts
	functions, workflows []string
}

func (b *Backlog) findRuns(ctx context.Context, going []api.Key) (err error) {
	for _, key := range going {
		switch key.Kind {
		case api.KindFunction:
			b.runs.functions = append(b.runs.functions, key.Name)
		case api.KindWorkflow:
			b.runs.workflows = append(b.runs.workflows, key.Name)
		}
	}
	if len(b.runs.functions)+len(b.runs.workflows) > 0 {
		b.runs.counts, err = b.client.CountRuns(ctx, b.namespace)
	}
	return err
}

// includeOrphanedRuns adds the runs of workflows that were deleted before.
func (b *Backlog) includeOrphanedRuns(ctx context.Context) error {
	if len(b.runs.counts) == 0 {
		return nil
	}
	workflows, err := api.Of[*api.Workflow](b.client).List(ctx, b.namespace)
	for _, count := range b.runs.counts {
		if !slices.ContainsFunc(workflows, func(w *api.Workflow) bool { return w.Name == count.Workflow }) {
			b.runs.workflows = append(b.runs.workflows, count.Workflow)
		}
	}
	return err
}

func (b *Backlog) noteRuns(streams *term.Streams) {
	for _, count := range b.runs.counts {
		list := "fission workflow runs list --workflow " + count.Workflow + " -n " + b.namespace
		if count.Unfinished > 0 && slices.Contains(b.runs.workflows, count.Workflow) {
			streams.Warnf("workflow %q leaves %s, which will go on with the definition from their start unless "+
				"cancelled\nSee them with: %s", count.Workflow, view.Plural(count.Unfinished, "unfinished run"), list)
		}
		for _, function := range b.runs.functions {
			if needing := count.Functions[function]; needing > 0 {
				streams.Warnf("%s of workflow %q may still call function %q. Such a step fails with %s, "+
					"and can be retried if that name returns\nSee them with: %s",
					view.Plural(needing, "unfinished run"), count.Workflow, function, api.ErrorPermanent, list)
			}
		}
	}
}

// discardRuns deletes the runs of the workflows that have gone.
func (b *Backlog) discardRuns(ctx context.Context, streams *term.Streams) (err error) {
	b.runs.counts = slices.DeleteFunc(b.runs.counts, func(count api.RunCounts) bool {
		if err != nil || !slices.Contains(b.runs.workflows, count.Workflow) {
			return false
		}
		if _, err = b.client.DiscardRuns(ctx, api.RunFilter{Namespace: b.namespace, Workflow: count.Workflow}); err == nil {
			streams.Linef("Discarded %s of workflow %s/%s, %d of them unfinished",
				view.Plural(count.Unfinished+count.Finished, "run"), b.namespace, count.Workflow, count.Unfinished)
		}
		return err == nil
	})
	return err
}
