package edit

import (
	"context"
	"errors"
	"fmt"

	"fission.local/fission/pkg/cli/internal/plan"
	"fission.local/fission/pkg/cli/internal/session"
	"fission.local/fission/pkg/server/api"
)

// Undone is what Undo has done with one function or workflow.
type Undone struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	// Revision is the one that it went back to. It is zero if the function has none from before the deploy, and stays.
	Revision int `json:"revision"`
	// Workflow marks one of those, which have no revisions.
	Workflow bool `json:"workflow,omitempty"`
}

// Undo takes back, as one change, the last deploy that is in effect on any of a project's functions and workflows.
func Undo(
	ctx context.Context, s *session.Session, functions []*api.Function, workflows []*api.Workflow,
) (undone []Undone, _ error) {
	d, err := InCluster(ctx, s)
	if err != nil {
		return nil, err
	}
	var warnings []string
	steps, err := d.write(ctx, func() (steps []*plan.Step, _ error) {
		histories, err := historiesOf(ctx, s, functions)
		if err != nil {
			return nil, err
		}
		for i, workflow := range workflows { // An earlier attempt may have met a conflict.
			latest, err := d.To.Get(ctx, api.KindWorkflow, workflow.Namespace, workflow.Name)
			if err != nil {
				return nil, err
			}
			workflows[i] = latest.(*api.Workflow)
		}
		last := lastDeploy(histories, workflows)
		definitions := plan.UndoWorkflows(workflows, last)
		var reversals []reversal
		if reversals, undone, err = reversalsOf(histories, last, len(definitions) > 0); err != nil {
			return nil, err
		}
		for _, step := range definitions {
			undone = append(undone, Undone{Name: step.Key().Name, Namespace: step.Key().Namespace, Workflow: true})
		}
		if len(reversals) > 0 {
			steps, warnings, err = planReversals(ctx, reversals, last)
		}
		return append(steps, definitions...), err
	})
	if err != nil {
		return nil, err
	}
	return undone, awaitReversals(ctx, s, steps, warnings)
}

func historiesOf(ctx context.Context, s *session.Session, functions []*api.Function) (all []*history, err error) {
	deployers := map[string]Deployer{}
	for _, fn := range functions {
		if _, known := deployers[fn.Namespace]; !known {
			if deployers[fn.Namespace], err = InCluster(ctx, s.In(fn.Namespace)); err != nil {
				return nil, err
			}
		}
		h, err := deployers[fn.Namespace].history(ctx, fn.Name)
		if err != nil {
			return nil, err
		}
		if h.inEffect() != nil {
			all = append(all, h)
		}
	}
	return all, nil
}

func deployOf(revision *api.FunctionRevision) int64 { return api.OriginOf(revision).Deploy }

// beforeDeploy returns the revision that was in effect before the deploy of the present one, or nil.
func (h *history) beforeDeploy() *api.FunctionRevision {
	present := h.inEffect()
	revision := h.before(present)
	for revision != nil && deployOf(revision) == deployOf(present) {
		revision = h.before(revision)
	}
	return revision
}

// takenBack is the deploy that succeeded and whose version then crashed, so that it serves no longer. It may be zero.
func (h *history) takenBack() int64 {
	if latest := h.latest(); latest != nil && latest.Annotations[api.FailedAnnotation] == api.ReasonCrashLoop {
		return deployOf(latest)
	}
	return 0
}

// lastDeploy passes over a deploy that has been undone but for the functions that it added.
// It is zero if none is known.
func lastDeploy(histories []*history, workflows []*api.Workflow) (last int64) {
	undone := map[int64]bool{}
	for _, workflow := range workflows {
		past := plan.PastOf(workflow)
		last = max(last, past.LastDeploy())
		for _, deploy := range past.Undone {
			undone[deploy] = true
		}
	}
	for _, h := range histories {
		for _, revision := range h.revisions {
			undone[api.OriginOf(revision).Undoes] = true
		}
	}
	for _, h := range histories {
		if deploy := deployOf(h.inEffect()); !undone[deploy] || h.beforeDeploy() != nil {
			last = max(last, deploy)
		}
		last = max(last, h.takenBack())
	}
	return last
}

// reversalsOf also gives up the later changes that have failed, which would otherwise stay in the way.
func reversalsOf(
	histories []*history, deploy int64, changedWorkflows bool,
) (reversals []reversal, undone []Undone, _ error) {
	if deploy == 0 {
		return nil, nil, errors.New("there is no record of a deploy to undo\n" +
			"Take single functions back with: fission fn rollback NAME")
	}
	var failed []reversal
	var added []*api.Function
	for _, h := range histories {
		present, earlier := h.inEffect(), h.beforeDeploy()
		if h.takenBack() == deploy {
			present, earlier = h.latest(), present
		}
		result := Undone{Name: h.fn.Name, Namespace: h.fn.Namespace}
		switch {
		case deployOf(present) == deploy && earlier != nil:
			reversals = append(reversals, reversal{h, earlier})
			result.Revision = earlier.Spec.Revision
			undone = append(undone, result)
			continue
		case deployOf(present) == deploy:
			added = append(added, h.fn)
			undone = append(undone, result)
		}
		if present != h.latest() {
			failed = append(failed, reversal{h, present})
		}
	}
	if len(reversals) == 0 && !changedWorkflows {
		return nil, nil, fmt.Errorf("there is no earlier revision to go back to: what serves is the first deploy of %s\n"+
			"To take a function away, run: fission fn delete %s -n %s", someNames(added), added[0].Name, added[0].Namespace)
	}
	return append(reversals, failed...), undone, nil
}
