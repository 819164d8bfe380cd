package view

import (
	"strconv"
	"strings"

	"fission.local/fission/pkg/server/api"
)

// WorkflowColumns is the table of workflows.
func WorkflowColumns() []Column[*api.Workflow] {
	type workflow = *api.Workflow
	return []Column[workflow]{
		NameColumn[workflow](),
		{"STARTAT", func(w workflow) string { return w.Spec.StartAt }, Always},
		{"STATES", func(w workflow) string { return strconv.Itoa(len(w.Spec.States)) }, Always},
		{"VALIDATED", func(w workflow) string { // The condition says the same, but a moment after each write.
			if api.Default(w); api.Validate(w) != nil {
				return "False"
			}
			return "True"
		}, Always},
		{"FUNCTIONS", func(w workflow) string { return strings.Join(w.Spec.Functions(), ",") }, WhenWide},
	}
}

// RunPhase also says if a run is paused.
func RunPhase(run *api.WorkflowRun) string {
	if run.Status.Paused {
		return api.ReasonPaused
	}
	return string(run.Status.Phase)
}
