package controller

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/store"
)

// validated is false only for a workflow that kubectl wrote, since the API refuses one with a mistake.
func validated(workflow *api.Workflow) metav1.Condition {
	if err := api.Validate(workflow); err != nil {
		return store.Condition(api.ConditionValidated, false, "Invalid", err.Error())
	}
	return store.Condition(api.ConditionValidated, true, "Valid", "")
}

// catchesNeverReached warns of the catches that follow one for every error.
func catchesNeverReached(workflow *api.Workflow) (warnings []string) {
	for path, state := range workflow.Spec.AllStates() {
		for i := 1; i < len(state.Catch); i++ {
			if state.Catch[i-1].ErrorType == api.ErrorAll {
				warnings = append(warnings, fmt.Sprintf("in workflow %q, %s never uses its catch for %q; put %s last",
					workflow.Name, path, state.Catch[i].ErrorType, api.ErrorAll))
			}
		}
	}
	return warnings
}

// waitsCutShort warns of the waits that the workflow's own timeout does not leave time for.
func waitsCutShort(workflow *api.Workflow) (warnings []string) {
	for path, state := range workflow.Spec.AllStates() {
		if timeout := workflow.Spec.Timeout; timeout != "" && state.Duration.Or(0) >= timeout.Or(0) {
			warnings = append(warnings, fmt.Sprintf("a run of workflow %q times out after %s, before %s has waited for %s",
				workflow.Name, timeout, path, state.Duration))
		}
	}
	return warnings
}
