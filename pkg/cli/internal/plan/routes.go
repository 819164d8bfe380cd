package plan

import (
	"maps"
	"slices"

	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/server/api"
)

// checkRoutes looks at the state that the plan ends in. On the way there a route may take a URL
// that another has yet to give up, which the controller allows only by force.
func (p *Plan) checkRoutes() {
	claims := map[string][]*api.HTTPTrigger{}
	for _, obj := range p.live {
		if route, ok := obj.(*api.HTTPTrigger); ok {
			claims[route.Spec.Pattern()] = append(claims[route.Spec.Pattern()], route)
		}
	}
	for _, step := range p.steps {
		route, ok := step.Object.(*api.HTTPTrigger)
		if !ok {
			continue
		}
		for _, other := range claims[route.Spec.Pattern()] {
			switch key := specdir.KeyOf(other); {
			case key == step.Key || !other.Spec.Overlaps(&route.Spec):
			case p.steps[key] != nil || p.stated[key] != nil:
				step.options = []api.WriteOption{api.Force}
			default:
				p.problems = append(p.problems, step.source.Problem(specdir.PathField(route), "%s takes the same requests; %s", key, p.howToFree(other)))
			}
		}
	}
}

func (p *Plan) howToFree(route *api.HTTPTrigger) string {
	if p.Directory.Deployment.Owns(route) && slices.Contains(p.Directory.Namespaces(), route.Namespace) {
		return "it is no longer in the specs, so --delete removes it"
	}
	return "choose another URL, or remove it with: fission route delete " + route.Name + " -n " + route.Namespace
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
		unchanged := step == nil || step.Action == Update && !step.changesMoreThanMetadata()
		if unchanged && canary.Namespace == stated.Namespace && canary.Spec.Trigger == stated.Name {
			*weights = reached
			p.Warnings = append(p.Warnings, source.Problem("spec.functionref.functionweights",
				"stay at %s, where canary config %q has moved them", toJSON(reached), canary.Name))
			return
		}
	}
}
