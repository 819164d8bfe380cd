package plan

import (
	"cmp"
	"context"
	"fmt"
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
	workflows, err := api.Of[*api.Workflow](p.client).List(ctx, "")
	if err != nil {
		return err
	}
	checks := &StageChecks{Stage: p.Directory.Stage, Source: source}
	for _, route := range routes {
		name := route.Spec.FunctionReference.Workflow
		isCopy := func(other api.Object) bool {
			ours := p.Directory.Deployment == specdir.DeploymentOf(other) || other.GetNamespace() == source
			return ours && other.GetNamespace() != route.Namespace
		}
		others := slices.DeleteFunc(slices.Clone(all), func(other *api.HTTPTrigger) bool {
			return !isCopy(other) || other.Spec.FunctionReference.Workflow != name
		})
		originals := checks.toCopy(others)
		if len(originals) == 0 {
			for _, other := range workflows {
				routed := slices.ContainsFunc(others, func(r *api.HTTPTrigger) bool { return r.Namespace == other.Namespace })
				if other.Name == name && isCopy(other) && other.Protected() && !routed {
					return fmt.Errorf("workflow %q is protected in namespace %s, where it has no route to take checks from\n"+
						"Give this stage checks of its own, or leave it open with --public", name, other.Namespace)
				}
			}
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
