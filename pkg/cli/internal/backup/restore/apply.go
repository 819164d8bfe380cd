package restore

import (
	"context"
	"strings"

	"fission.local/fission/pkg/cli/internal/backup/snapshot"
	"fission.local/fission/pkg/cli/internal/plan"
	"fission.local/fission/pkg/server/api"
)

// Apply uploads the archives, and then writes all objects as one change.
func (p *Plan) Apply(ctx context.Context, progress snapshot.Progress) error {
	if err := p.upload(ctx, progress); err != nil {
		return err
	}
	progress("%d objects", len(p.where((*Step).writes)))
	return p.submit(ctx, (*Step).writes)
}

// check leaves out what the installation would refuse. It includes the environments that are in conflict,
// so that functions are judged by the dump's.
func (p *Plan) check(ctx context.Context) error {
	return p.submit(ctx, func(step *Step) bool {
		return step.writes() || step.Result == Conflict && step.Kind == api.KindEnvironment
	}, api.DryRun)
}

// submit tries again without the objects that are refused, so that one bad object does not stop the others.
func (p *Plan) submit(ctx context.Context, include func(*Step) bool, options ...api.WriteOption) error {
	for {
		steps := p.where(include)
		writes := p.writesOf(steps)
		leaveToWait(writes)
		err := plan.Submit(ctx, p.client, writes, options...)
		again := false
		for i, step := range steps {
			again = p.record(step, writes[i].Outcome) || again
		}
		if !again {
			return err
		}
	}
}

// leaveToWait keeps a replaced function that does not load from failing the write. Wait reports it.
func leaveToWait(writes []*plan.Step) {
	for _, write := range writes {
		if fn, ok := write.Object.(*api.Function); ok && write.Action == api.Update {
			rollout := &writes[0].Rollout
			rollout.Functions = append(rollout.Functions, api.Reference{Namespace: fn.Namespace, Name: fn.Name})
		}
	}
}

// writesOf returns a write for each step, and after those the deletion of the routes that they displace.
func (p *Plan) writesOf(steps []*Step) (writes []*plan.Step) {
	displaced := map[snapshot.ID]bool{}
	for _, step := range steps {
		if step.exists {
			writes = append(writes, plan.Updating(p.toWrite(step), ""))
		} else {
			writes = append(writes, plan.Creating(p.toWrite(step), ""))
		}
		for _, id := range step.displaces {
			displaced[id] = true
		}
	}
	for id := range displaced {
		writes = append(writes, plan.Deleting(named(id)))
	}
	return writes
}

// record takes the controller's answer into the plan, and reports whether that has changed what is to be written.
func (p *Plan) record(step *Step, outcome api.Outcome) bool {
	switch {
	case len(outcome.Overlaps) > 0:
		p.settleOverlap(step, outcome.Overlaps)
	case plan.Refused(outcome.Err()):
		step.set(LeftOut, "%v", outcome.Err())
		step.Warnings = nil
	default:
		if len(outcome.Warnings) > len(step.Warnings) { // Otherwise the plan has warned of the same.
			step.Warnings = outcome.Warnings
		}
		return false
	}
	return true
}

// settleOverlap lets a route that is in place win among the dump's own, and otherwise the first.
func (p *Plan) settleOverlap(step *Step, overlaps []api.Reference) {
	spec := &step.entry.Object.(*api.HTTPTrigger).Spec
	requests := strings.Join(spec.AllMethods(), ", ") + " " + spec.Host + spec.Path()
	for _, reference := range overlaps {
		id := reference.Key(api.KindHTTPTrigger)
		if other := p.byID[id]; other != nil && other.holds() {
			step.set(LeftOut, "%s of the dump also serves %s", id, requests)
			return
		}
		step.displaces = append(step.displaces, id)
	}
	p.conflict(step, "the existing %s serves %s", step.displaces[0], requests)
}
