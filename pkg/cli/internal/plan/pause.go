package plan

import (
	"maps"

	"fission.local/fission/pkg/cli/internal/pause"
	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/server/api"
)

// settlePause leaves a trigger that exists as paused or as running as it is. The exception is a preview's trigger
// that is about to read something new from an outside broker, where it would take the real stage's messages.
// A preview's first workers are paused likewise.
func (p *Plan) settlePause(step *Step, document *specdir.Document) {
	if !step.Key().Kind.Pauses() {
		return
	}
	if step.Live != nil {
		_, stated := step.Object.GetAnnotations()[api.PausedAnnotation]
		live := api.PauseOf(step.Live)
		differs := (live == api.NotPaused) != (api.PauseOf(step.Object) == api.NotPaused)
		if stated && differs && step.Key().Kind != api.KindFunction {
			p.Warnings = append(p.Warnings, document.Problem("metadata.annotations",
				"%s applies only to a new trigger; change this one with the flag --paused of its update command",
				api.PausedAnnotation))
		}
		if stored := step.Live.GetAnnotations()[api.PausedAnnotation]; stated || stored != "" {
			api.SetPause(step.Object, api.Pause(stored))
		}
	}
	takesWork := api.ReadsOutsideBroker(step.Object) && !readsTheSame(step.Live, step.Object) ||
		api.HasWorkers(step.Object) && !api.HasWorkers(step.Live)
	if p.Directory.Stage.Disposable() && api.PauseOf(step.Object) == api.NotPaused && takesWork {
		api.SetPause(step.Object, api.PausedInPreview)
	}
}

func readsTheSame(live, stated api.Object) bool {
	if live == nil {
		return false
	}
	a, b := &live.(*api.MessageQueueTrigger).Spec, &stated.(*api.MessageQueueTrigger).Spec
	return a.MessageQueueType == b.MessageQueueType && a.Topic == b.Topic && a.Secret == b.Secret &&
		maps.Equal(a.Metadata, b.Metadata)
}

// Paused returns the stated triggers that will be paused after the plan.
func (p *Plan) Paused() pause.Work {
	var objects []api.Object
	for key := range p.stated {
		if obj := p.Outcome(key); obj != nil {
			objects = append(objects, obj)
		}
	}
	return pause.Among(objects)
}
