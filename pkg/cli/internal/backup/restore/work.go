package restore

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"

	"fission.local/fission/pkg/cli/internal/backup/snapshot"
	"fission.local/fission/pkg/cli/internal/pause"
	"fission.local/fission/pkg/server/api"
)

// worksUnasked reports whether a copy of obj would do the original's work a second time, or take it away.
func worksUnasked(obj api.Object) bool {
	return api.KindOf(obj) == api.KindTimeTrigger || api.ReadsOutsideBroker(obj) || api.HasWorkers(obj)
}

// toWrite is a step's object as the installation will have it. A trigger that is paused already stays so.
func (p *Plan) toWrite(step *Step) api.Object {
	obj := step.entry.Object
	if route, ok := obj.(*api.HTTPTrigger); ok && p.Public {
		return p.declarePublic(step, route)
	}
	cause := api.PauseOf(obj)
	if existing := p.existing[step.ID]; existing != nil && api.PauseOf(existing) != api.NotPaused {
		cause = api.PauseOf(existing)
	} else if cause == api.NotPaused && worksUnasked(obj) {
		cause = api.PausedByRestore
	}
	if cause != api.PauseOf(obj) {
		obj = obj.DeepCopyObject().(api.Object)
		api.SetPause(obj, cause)
	}
	return obj
}

// keepCredentials gives a trigger that was dumped without its credentials those that the installation has for it.
func keepCredentials(existing, dumped api.Object) {
	if trigger, ok := existing.(*api.MessageQueueTrigger); ok {
		spec := &dumped.(*api.MessageQueueTrigger).Spec
		if stripped, _ := trigger.Spec.WithoutCredentials(); maps.Equal(stripped, spec.Metadata) {
			spec.Metadata = trigger.Spec.Metadata
		}
	}
}

// ImportWork follows Apply, and counts the records that were new. It leaves calls and runs paused, and can be repeated.
func (p *Plan) ImportWork(ctx context.Context) (added int, err error) {
	// The calls come first. Built-in messages run at once, and those that fail would take the calls' room.
	calls, err := p.client.ImportCalls(ctx, p.snapshot.Calls.All(ctx), true)
	if err != nil {
		return 0, fmt.Errorf("restoring the calls: %w", err)
	}
	// The runs too, so that a message finds the one that it has already started.
	runs, err := p.client.ImportRuns(ctx, p.snapshot.Runs.All(ctx))
	if err != nil {
		return 0, fmt.Errorf("restoring the workflow runs: %w", err)
	}
	if p.snapshot.Queues.Count() > 0 {
		lines := snapshot.Lines(p.queueRecords(ctx))
		defer lines.Close()
		if added, err = p.client.ImportQueues(ctx, lines); err != nil {
			return 0, fmt.Errorf("restoring the queues: %w", err)
		}
	}
	return added + calls + runs, nil
}

// queueRecords leaves out the positions of triggers that are not restored.
func (p *Plan) queueRecords(ctx context.Context) iter.Seq2[api.QueueRecord, error] {
	return func(yield func(api.QueueRecord, error) bool) {
		for record, err := range p.snapshot.Queues.All(ctx) {
			trigger := p.byID[snapshot.ID{Kind: api.KindMessageQueueTrigger, Namespace: record.Namespace, Name: record.Trigger}]
			if record.Trigger != "" && (trigger == nil || !trigger.holds()) {
				continue
			}
			if !yield(record, err) {
				return
			}
		}
	}
}

// Paused finds the part of the dump that is paused in the installation.
func (p *Plan) Paused(ctx context.Context) (pause.Work, error) {
	work, err := pause.Find(ctx, p.client, "")
	work.Triggers = slices.DeleteFunc(work.Triggers, func(trigger api.Object) bool {
		step := p.byID[api.KeyOf(trigger)]
		return step == nil || !step.holds()
	})
	maps.DeleteFunc(work.Calls, func(namespace string, _ int) bool { return p.snapshot.Calls.ByNamespace[namespace] == 0 })
	maps.DeleteFunc(work.Runs, func(namespace string, _ int) bool { return p.snapshot.Runs.ByNamespace[namespace] == 0 })
	return work, err
}

// WouldPause counts the triggers that Apply would pause.
func (p *Plan) WouldPause() pause.Group {
	var written []api.Object
	for _, step := range p.where((*Step).writes) {
		written = append(written, p.toWrite(step))
	}
	return pause.Among(written).Total()
}
