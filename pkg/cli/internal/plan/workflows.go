package plan

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/server/api"
)

// pastAnnotation holds the JSON of a workflow's Past.
const pastAnnotation = "fission.io/past-v1"

// Past is what "fission rollback" needs of a workflow, which has no revisions.
type Past struct {
	// Replaced are the definitions that deploys have replaced, oldest first.
	Replaced []replaced `json:"replaced,omitempty"`
	// Undone are the deploys that have been rolled back.
	Undone []int64 `json:"undone,omitempty"`
}

type replaced struct {
	// Deploy is as in api.Origin.
	Deploy int64            `json:"deploy"`
	Spec   api.WorkflowSpec `json:"spec"`
}

// PastOf is zero for a workflow that no deploy has changed.
func PastOf(workflow *api.Workflow) (past Past) {
	_ = json.Unmarshal([]byte(workflow.Annotations[pastAnnotation]), &past) // Most have none.
	return past
}

// LastDeploy is the last that changed the definition and is still in effect, or zero.
func (p Past) LastDeploy() int64 {
	if len(p.Replaced) == 0 {
		return 0
	}
	return p.Replaced[len(p.Replaced)-1].Deploy
}

// store keeps as many as a function keeps revisions, within what Kubernetes allows annotations.
func (p Past) store(workflow *api.Workflow) {
	const most, mostBytes = 10, 128 << 10
	p.Undone = p.Undone[max(len(p.Undone)-most, 0):]
	for len(p.Replaced) > most || len(toJSON(p)) > mostBytes {
		p.Replaced = p.Replaced[1:]
	}
	metav1.SetMetaDataAnnotation(&workflow.ObjectMeta, pastAnnotation, toJSON(p))
}

// keepPast has the update of a workflow remember the definition that it replaces.
func (s *Step) keepPast(deploy int64) {
	live, ok := s.Live.(*api.Workflow)
	if !ok || s.Action != api.Update {
		return
	}
	past := PastOf(live)
	if s.changesMoreThanMetadata() && past.LastDeploy() != deploy { // All saves of one "fission dev" are one deploy.
		past.Replaced = append(past.Replaced, replaced{deploy, live.Spec})
	}
	past.store(s.Object.(*api.Workflow))
}

// UndoWorkflows gives the workflows that a deploy has changed the definitions that they had before it.
func UndoWorkflows(workflows []*api.Workflow, deploy int64) (steps []*Step) {
	for _, workflow := range workflows {
		if past := PastOf(workflow); deploy != 0 && past.LastDeploy() == deploy {
			last, earlier := len(past.Replaced)-1, workflow.DeepCopy()
			earlier.Spec = past.Replaced[last].Spec
			Past{past.Replaced[:last], append(past.Undone, deploy)}.store(earlier)
			steps = append(steps, Updating(earlier, ""))
		}
	}
	return steps
}

// Workflows names those that the plan creates or changes.
func (p *Plan) Workflows() (names []string) {
	for _, step := range p.Steps {
		if key := step.Key(); key.Kind == api.KindWorkflow && step.Action != api.Delete {
			names = append(names, key.Name)
		}
	}
	return names
}
