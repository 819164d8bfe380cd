package api

import (
	"maps"
	"strings"
)

// PausedAnnotation keeps a time or queue trigger, or a function's workers, from running. Its value is a Pause.
const PausedAnnotation = "fission.io/paused"

// ReasonPaused is the reason of a paused trigger's Ready condition.
const ReasonPaused = "Paused"

// Pause says why a trigger is paused.
type Pause string

// The values of Pause.
const (
	NotPaused       Pause = ""
	PausedByUser    Pause = "true"
	PausedByRestore Pause = "restore"
	PausedInPreview Pause = "preview"
)

// Pauses reports whether objects of this kind can be paused.
func (k Kind) Pauses() bool {
	return k == KindTimeTrigger || k == KindMessageQueueTrigger || k == KindFunction
}

// HasWorkers reports whether obj is a function with workers. A copy of those may take the original's jobs.
func HasWorkers(obj Object) bool {
	fn, ok := obj.(*Function)
	return ok && len(fn.Spec.Workers) > 0
}

// PauseOf is NotPaused for a kind that cannot be paused. Any unknown value other than "false" is the user's pause.
func PauseOf(obj Object) Pause {
	if kind := KindOf(obj); !kind.Pauses() || kind == KindFunction && !HasWorkers(obj) {
		return NotPaused
	}
	switch pause := Pause(strings.ToLower(obj.GetAnnotations()[PausedAnnotation])); pause {
	case NotPaused, "false":
		return NotPaused
	case PausedByRestore, PausedInPreview:
		return pause
	}
	return PausedByUser
}

// SetPause pauses a trigger, or resumes it with NotPaused.
func SetPause(obj Object, pause Pause) {
	annotations := map[string]string{}
	maps.Copy(annotations, obj.GetAnnotations())
	annotations[PausedAnnotation] = string(pause)
	if pause == NotPaused {
		delete(annotations, PausedAnnotation)
	}
	obj.SetAnnotations(annotations)
}

// ResumeCommand is the command line that starts a paused trigger.
func ResumeCommand(obj Object) string {
	namespace := " -n " + obj.GetNamespace()
	switch {
	case PauseOf(obj) != PausedByUser:
		return "fission resume" + namespace
	case KindOf(obj) == KindFunction:
		return "fission fn update " + obj.GetName() + " --annotation " + PausedAnnotation + "-" + namespace
	case KindOf(obj) == KindTimeTrigger:
		return "fission timer update " + obj.GetName() + " --paused=false" + namespace
	}
	return "fission mqt update " + obj.GetName() + " --paused=false" + namespace
}

// ReadsOutsideBroker reports whether obj is a queue trigger on any broker but the built-in one. A copy of such a
// trigger takes messages that were meant for the original.
func ReadsOutsideBroker(obj Object) bool {
	trigger, ok := obj.(*MessageQueueTrigger)
	if !ok {
		return false
	}
	switch strings.ToLower(trigger.Spec.MessageQueueType) {
	case "", QueueJetStream, QueueNATSStreaming:
		return trigger.Spec.Metadata[serverKey] != ""
	}
	return true
}
