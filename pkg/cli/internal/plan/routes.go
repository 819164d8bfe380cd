package plan

import (
	"maps"
	"slices"

	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/server/api"
)

func (p *Plan) overlapProblem(step *Step) specdir.Problem {
	other := specdir.Key{Kind: api.KindHTTPTrigger, Reference: step.Overlaps[0]}
	advice := "choose another URL, or remove it with: fission route delete " + other.Name + " -n " + other.Namespace
	live, ours := p.live[other], slices.Contains(p.Directory.Namespaces(), other.Namespace)
	if live != nil && ours && p.Directory.Deployment.Owns(live) {
		advice = "it is no longer in the specs, so --delete removes it"
	}
	field := specdir.PathField(step.Object.(*api.HTTPTrigger))
	return step.source.Problem(field, "%s takes the same requests; %s", other, advice)
}

// keepWeights leaves a route's weights to a canary of the same directory, until that canary changes.
// Otherwise each apply would undo the rollout.
func (p *Plan) keepWeights(source specdir.Source, stated, live *api.HTTPTrigger) {
	weights, reached := &stated.Spec.FunctionReference.FunctionWeights, live.Spec.FunctionReference.FunctionWeights
	if maps.Equal(*weights, reached) || !maps.EqualFunc(*weights, reached, func(int, int) bool { return true }) {
		return
	}
	for _, canary := range specdir.Objects[*api.CanaryConfig](p.Directory) {
		step := p.steps[specdir.KeyOf(canary)]
		unchanged := step == nil || step.Action == api.Update && !step.changesMoreThanMetadata()
		if unchanged && canary.Namespace == stated.Namespace && canary.Spec.Trigger == stated.Name {
			*weights = reached
			p.Warnings = append(p.Warnings, source.Problem("spec.functionref.functionweights",
				"stay at %s, where canary config %q has moved them", toJSON(reached), canary.Name))
			return
		}
	}
}
