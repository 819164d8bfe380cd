package plan

import (
	"context"
	"maps"
	"slices"

	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/server/api"
)

// overlapProblem never advises deleting a route of another namespace, which may be production's.
func (p *Plan) overlapProblem(ctx context.Context, step *Step) specdir.Problem {
	other := step.Overlaps[0].Key(api.KindHTTPTrigger)
	live, err := p.client.Objects(other.Kind).Get(ctx, other.Namespace, other.Name)
	ours := err == nil && p.Directory.Deployment.Owns(live)
	near := slices.Contains(p.Directory.Namespaces(), other.Namespace)
	var advice string
	switch {
	case p.Directory.Deployment.UID == specdir.AppUID:
		advice = "all apps and namespaces share the router"
	case near && ours:
		advice = "it is no longer in the specs, so --delete removes it"
	case near:
		advice = "choose another URL, or remove it with: fission route delete " + other.Name + " -n " + other.Namespace
	case ours && p.Directory.Stage.Name == "":
		advice = "it is from another copy of these specs, so give this one a host of its own: apply with --stage NAME"
	case ours:
		advice = "it is from another copy of these specs, so give each stage its own host, " +
			"and leave spec.host out or make it a variable"
	default:
		advice = "all namespaces share the router, so give this route another URL, or a host of its own in spec.host"
	}
	field := specdir.PathField(step.Object.(*api.HTTPTrigger))
	return step.source.Problem(field, "%s takes the same requests; %s", other.Unquoted(), advice)
}

// keepWeights leaves a route's weights to a canary of the same directory, until that canary changes.
// Otherwise each apply would undo the rollout.
func (p *Plan) keepWeights(source specdir.Source, stated, live *api.HTTPTrigger) {
	weights, reached := &stated.Spec.FunctionReference.FunctionWeights, live.Spec.FunctionReference.FunctionWeights
	if maps.Equal(*weights, reached) || !maps.EqualFunc(*weights, reached, func(int, int) bool { return true }) {
		return
	}
	for _, canary := range specdir.Objects[*api.CanaryConfig](p.Directory) {
		step := p.steps[api.KeyOf(canary)]
		unchanged := step == nil || step.Action == api.Update && !step.changesMoreThanMetadata()
		if unchanged && canary.Namespace == stated.Namespace && canary.Spec.Trigger == stated.Name {
			*weights = reached
			p.Warnings = append(p.Warnings, source.Problem("spec.functionref.functionweights",
				"stay at %s, where canary config %q has moved them", toJSON(reached), canary.Name))
			return
		}
	}
}
