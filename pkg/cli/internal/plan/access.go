package plan

import (
	"cmp"
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/cli/internal/stage"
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
		live := p.live[specdir.KeyOf(document.Object)]
		switch stated := document.Object.(type) {
		case *api.Function:
			if live, exists := live.(*api.Function); exists {
				stated.SetProtected(live.Protected())
				p.keepCheck(stated, live)
			} else {
				created = append(created, document)
				p.keepCheck(stated, &api.Function{})
			}
		case *api.HTTPTrigger:
			live, _ := live.(*api.HTTPTrigger)
			p.settleRoute(document.Source, stated, live)
		}
	}
	if p.Directory.Stage.Name == "" || len(created) == 0 {
		return nil
	}
	functions, err := api.Of[*api.Function](p.client).List(ctx, "")
	if err != nil {
		return err
	}
	for _, document := range created {
		original := p.original(document.Object.GetName(), source, functions)
		if original == nil {
			continue
		}
		routes, err := api.Of[*api.HTTPTrigger](p.client).Using(ctx, original)
		if err != nil {
			return err
		}
		p.copyChecks(document, original, routes)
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
	}
}

func hasStatedChecks(route *api.HTTPTrigger) bool {
	return metav1.HasAnnotation(route.ObjectMeta, statedChecksAnnotation)
}

func takeCredential(to *api.Access, from api.Access) {
	from.RateLimit = cmp.Or(to.RateLimit, from.RateLimit)
	*to = from
}

// copyChecks protects a function that is new in a stage as some routes protect it elsewhere.
func (p *Plan) copyChecks(function *specdir.Document, elsewhere *api.Function, originals []*api.HTTPTrigger) {
	name := function.Object.GetName()
	stated := routesTo(name, specdir.Objects[*api.HTTPTrigger](p.Directory))
	openedHere := func(route *api.HTTPTrigger) bool {
		original := routeNamed(route.Name, originals)
		return route.Spec.Access.Public && (len(originals) == 0 || original != nil && !original.Spec.Access.Public)
	}
	if slices.ContainsFunc(stated, openedHere) {
		return
	}
	if p.Directory.Stage.Preview { // This closes a tool too, for which no route may be left to copy.
		function.Object.(*api.Function).SetProtected(true)
	}
	if len(originals) == 0 && slices.ContainsFunc(stated, isUnstated) {
		p.problems = append(p.problems, function.Problem("", "function %q is protected in namespace %s, where it has no "+
			"route to take checks from; give this stage some, or leave it open with --public", name, elsewhere.Namespace))
	}
	var guards []*Step
	for _, original := range originals {
		// The specs may give a declared stage other checks on purpose, by a variable.
		if !original.Spec.Access.NeedsCredential() || hasStatedChecks(original) && !p.Directory.Stage.Preview {
			continue
		}
		if route := routeNamed(original.Name, stated); route == nil {
			guards = append(guards, p.guardsLike(original, originals, stated, name)...)
		} else if route.Spec.Access.Unstated() {
			takeCredential(&route.Spec.Access, original.Spec.Access)
		} else {
			continue
		}
		p.warn("route %q takes the checks that it has in namespace %s; to leave this stage open, deploy with --public",
			original.Name, original.Namespace)
	}
	for _, step := range WithoutOverlaps(guards) {
		step.source = function.Source
		if p.live[step.Key()] == nil {
			p.steps[step.Key()] = step
		}
	}
}

// original returns the protected copy of a function that a new stage should be as closed as, or nil. A promotion's
// source comes first. Other previews count only while there is nothing else.
func (p *Plan) original(name, source string, all []*api.Function) *api.Function {
	here, deployment := p.Directory.Stage, p.Directory.Deployment
	const preview = 3
	rank := func(fn *api.Function) int {
		switch _, in := stage.Of(fn); {
		case fn.Namespace == source:
			return 0
		case in == "" || in == "production" || in == "prod":
			return 1
		case here.Declares(in):
			return 2
		}
		return preview
	}
	copies := slices.DeleteFunc(slices.Clone(all), func(fn *api.Function) bool {
		ours := specdir.DeploymentOf(fn) == deployment || deployment.Adopts(fn)
		return fn.Name != name || fn.Namespace == here.Namespace || !ours
	})
	slices.SortFunc(copies, func(a, b *api.Function) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Namespace, b.Namespace))
	})
	for _, fn := range copies {
		if fn.Protected() && (rank(fn) < preview || rank(copies[0]) == preview) {
			return fn
		}
	}
	return nil
}

// guardsLike makes this stage's copy of a protected route that the directory does not state. The copy lies below
// the counterpart of the route that the original lies below. With no such route, it protects all the stated ones.
func (p *Plan) guardsLike(original *api.HTTPTrigger, originals, stated []*api.HTTPTrigger, function string) []*Step {
	for _, above := range originals {
		rest, below := strings.CutPrefix(original.Spec.Path(), strings.TrimSuffix(above.Spec.Prefix, "/"))
		route := routeNamed(above.Name, stated)
		if route == nil || above.Spec.Prefix == "" || !below || len(rest) < 2 || rest[0] != '/' {
			continue
		}
		guard := &api.HTTPTrigger{Spec: *original.Spec.DeepCopy()}
		guard.Namespace, guard.Name = route.Namespace, original.Name
		guard.Annotations = map[string]string{api.OwnerAnnotation: function}
		p.Directory.Stage.Mark(guard)
		spec, path := &guard.Spec, strings.TrimSuffix(route.Spec.Prefix, "/")+rest
		spec.Host, spec.FunctionReference = route.Spec.Host, api.FunctionReference{Name: function}
		spec.CreateIngress, spec.IngressConfig, spec.RouteConfig = false, api.IngressConfig{}, nil
		if spec.Prefix != "" {
			spec.Prefix = path
		} else {
			spec.RelativeURL = path
		}
		return []*Step{Creating(guard, "")}
	}
	for _, route := range stated {
		counterpart := routeNamed(route.Name, originals)
		overridden := counterpart != nil && original.Spec.Host == "" && counterpart.Spec.Path() == original.Spec.Path()
		if route.Spec.Access.Unstated() && (counterpart == nil || overridden) {
			takeCredential(&route.Spec.Access, original.Spec.Access)
		}
	}
	return nil
}

// WithoutOverlaps takes steps that write routes, and keeps one of those that take the same requests: a protected one.
func WithoutOverlaps(steps []*Step) (kept []*Step) {
	specOf := func(step *Step) *api.HTTPTriggerSpec { return &step.Object.(*api.HTTPTrigger).Spec }
	steps = slices.SortedFunc(slices.Values(steps), func(a, b *Step) int { return compareKeys(a.Key(), b.Key()) })
	for _, step := range steps {
		at := slices.IndexFunc(kept, func(other *Step) bool { return specOf(other).Overlaps(specOf(step)) })
		if at < 0 {
			kept = append(kept, step)
		} else if !specOf(kept[at]).Access.NeedsCredential() {
			kept[at] = step
		}
	}
	return kept
}

func isUnstated(route *api.HTTPTrigger) bool { return route.Spec.Access.Unstated() }

func routesTo(function string, routes []*api.HTTPTrigger) []*api.HTTPTrigger {
	return slices.DeleteFunc(slices.Clone(routes), func(route *api.HTTPTrigger) bool {
		return !slices.ContainsFunc(route.Spec.FunctionReference.Targets(), func(target api.WeightedTarget) bool {
			return target.Function == function
		})
	})
}

func routeNamed(name string, routes []*api.HTTPTrigger) *api.HTTPTrigger {
	if at := slices.IndexFunc(routes, func(route *api.HTTPTrigger) bool { return route.Name == name }); at >= 0 {
		return routes[at]
	}
	return nil
}
