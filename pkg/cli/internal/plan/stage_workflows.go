package plan

import (
	"cmp"
	"context"
	"slices"

	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/server/api"
)

// protectWorkflowRoutes gives a stage's new route to a workflow the credential that its copies need, unless it says
// who may call it. The source of a promotion counts first.
func (p *Plan) protectWorkflowRoutes(ctx context.Context, source string) error {
	routes := slices.DeleteFunc(specdir.Objects[*api.HTTPTrigger](p.Directory), func(route *api.HTTPTrigger) bool {
		return route.Spec.FunctionReference.Workflow == "" || !route.Spec.Access.Unstated() || p.live[api.KeyOf(route)] != nil
	})
	if len(routes) == 0 || p.Directory.Stage.Name == "" {
		return nil
	}
	all, err := api.Of[*api.HTTPTrigger](p.client).List(ctx, "")
	if err != nil {
		return err
	}
	checks := &StageChecks{Stage: p.Directory.Stage, Source: source}
	for _, route := range routes {
		originals := slices.DeleteFunc(checks.toCopy(all), func(other *api.HTTPTrigger) bool {
			ours := p.Directory.Deployment == specdir.DeploymentOf(other) || other.Namespace == source
			return !ours || other.Namespace == route.Namespace ||
				other.Spec.FunctionReference.Workflow != route.Spec.FunctionReference.Workflow
		})
		if len(originals) == 0 {
			continue
		}
		slices.SortStableFunc(originals, func(a, b *api.HTTPTrigger) int {
			return cmp.Compare(checks.rank(a), checks.rank(b))
		})
		original := cmp.Or(routeNamed(route.Name, originals), originals[0])
		takeCredential(&route.Spec.Access, original.Spec.Access)
		checks.note(original)
	}
	for _, note := range checks.Notes {
		p.warn("%s", note)
	}
	return nil
}
