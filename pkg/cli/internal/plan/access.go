package plan

import (
	"cmp"
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/server/api"
)

// statedChecksAnnotation marks a route whose specs demand a credential. Taking that out of the specs then
// opens the route, whereas specs that never spoke of it say nothing about a check that a command has added.
const statedChecksAnnotation = "fission.io/stated-checks"

// settleAccess keeps a directory from opening what is protected without saying so, here or as a copy in a new stage.
// It changes the directory's documents, so it comes before they are compared.
func (p *Plan) settleAccess(ctx context.Context, source string) error {
	var created []*specdir.Document
	for _, document := range p.Directory.Documents {
		live := p.live[api.KeyOf(document.Object)]
		switch stated := document.Object.(type) {
		case *api.Function:
			if live, exists := live.(*api.Function); exists {
				stated.SetProtected(live.Protected())
				p.keepCheck(stated, live)
			} else {
				created = append(created, document)
				p.keepCheck(stated, &api.Function{})
			}
		case *api.Workflow:
			if live, exists := live.(*api.Workflow); exists {
				stated.SetProtected(live.Protected())
			}
		case *api.HTTPTrigger:
			live, _ := live.(*api.HTTPTrigger)
			p.settleRoute(document.Source, stated, live)
		}
	}
	if err := p.protectWorkflowRoutes(ctx, source); err != nil {
		return err
	}
	if p.Directory.Stage.Name == "" || len(created) == 0 && source == "" {
		return nil
	}
	return p.copyChecks(ctx, created, source)
}

func (p *Plan) copyChecks(ctx context.Context, created []*specdir.Document, source string) error {
	checks := &StageChecks{Client: p.client, Stage: p.Directory.Stage, Source: source}
	routes := specdir.Objects[*api.HTTPTrigger](p.Directory)
	for _, document := range p.Directory.Documents {
		fn, ok := document.Object.(*api.Function)
		if !ok {
			continue
		}
		guards, err := checks.Protect(ctx, fn, routes, slices.Contains(created, document))
		if err != nil {
			return err
		}
		for _, step := range guards {
			step.source = document.Source
			p.steps[step.Key()] = step
		}
	}
	for _, note := range checks.Notes {
		p.warn("%s", note)
	}
	return nil
}

func (p *Plan) settleRoute(source specdir.Source, stated, live *api.HTTPTrigger) {
	access := &stated.Spec.Access
	if err := access.CheckIssuer(); err != nil {
		p.problems = append(p.problems, source.Problem("spec.access.oidcIssuer", "%v", err))
	}
	switch {
	case access.NeedsCredential() && p.Directory.Deployment.UID != specdir.AppUID:
		metav1.SetMetaDataAnnotation(&stated.ObjectMeta, statedChecksAnnotation, "true")
	case live != nil && access.Unstated() && live.Spec.Access.NeedsCredential() && !hasStatedChecks(live):
		takeCredential(access, live.Spec.Access)
		p.Warnings = append(p.Warnings, source.Problem("spec.access",
			"keeps the checks that the route has in the cluster; state them here, or open it with public: true"))
	case live != nil && live.Spec.Access.NeedsCredential() && !access.NeedsCredential() && p.Directory.Path != "":
		p.Warnings = append(p.Warnings, source.Problem("spec.access", "opens route %q to anybody", live.Name))
	}
}

func hasStatedChecks(route *api.HTTPTrigger) bool {
	return metav1.HasAnnotation(route.ObjectMeta, statedChecksAnnotation)
}

func takeCredential(to *api.Access, from api.Access) {
	from.RateLimit = cmp.Or(to.RateLimit, from.RateLimit)
	*to = from
}
