package e2e

import "slices"

// isKnownFault keeps generated scripts off the combinations in which a release is known to go wrong. The model has
// the right outcome for each, so FISSION_MODEL_SCRIPT shows the fault, and its fix deletes its case.
func isKnownFault(m *model, step modelStep) bool {
	var stage modelStage
	if len(step.args) > 0 && m.stages[step.args[0]] != nil {
		stage = *m.stages[step.args[0]]
	}
	has := func(word string) bool { return slices.Contains(step.args, word) }
	switch {
	case has("crashing"):
		// An app that listens and then exits is deployed.
		return true
	case step.name == "label" && stage.rejected == "unhealthy",
		step.name == "deploy" && has("unchecked"):
		// Code that failed --check goes live with the next change that lacks the flag.
		return true
	case step.name == "protect" && has("unhealthy"):
		// A deploy that fails its check still changes the route.
		return true
	case step.name == "apply" && has("broken") && stage.version == 0:
		// "spec apply" of a new function that cannot load exits with 0.
		return true
	}
	return false
}
