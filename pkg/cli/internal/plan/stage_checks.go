package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/cli/internal/stage"
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

// StageChecks keeps a stage from being an open copy of what is protected elsewhere.
type StageChecks struct {
	Client *api.Client
	Stage  stage.Stage
	// Source is the namespace that a promotion comes from, or "".
	Source string
	// Notes tell the user what Protect has done.
	Notes []string

	functions []*api.Function
}

// Protect takes a function that is about to be written to the stage, and the routes that it will have there. A new
// function's routes are given the checks of its copies. The steps add the routes that protect parts of those.
func (s *StageChecks) Protect(
	ctx context.Context, fn *api.Function, routes []*api.HTTPTrigger, isNew bool,
) (guards []*Step, _ error) {
	copies, err := s.protectedCopies(ctx, fn, isNew)
	if err != nil || len(copies) == 0 {
		return nil, err
	}
	routes = slices.DeleteFunc(slices.Clone(routes), func(route *api.HTTPTrigger) bool {
		return !view.Calls(route, fn.Name)
	})
	taken, err := api.Of[*api.HTTPTrigger](s.Client).List(ctx, fn.Namespace)
	if err != nil {
		return nil, err
	}
	for _, other := range copies {
		originals, err := api.Of[*api.HTTPTrigger](s.Client).Using(ctx, other)
		if err != nil {
			return nil, err
		}
		if isNew && opens(routes, originals) {
			return nil, nil
		}
		if isNew {
			if err := s.protectNew(fn, routes, other, originals); err != nil {
				return nil, err
			}
		}
		for _, original := range s.toCopy(originals) {
			guard := s.guardLike(original, originals, routes)
			clashes := func(route *api.HTTPTrigger) bool {
				return route.Name == guard.Name || route.Spec.Overlaps(&guard.Spec)
			}
			if guard != nil && !slices.ContainsFunc(slices.Concat(taken, routes), clashes) {
				guard.Annotations[api.OwnerAnnotation], guard.Spec.FunctionReference.Name = fn.Name, fn.Name
				guards, taken = append(guards, Creating(guard, "")), append(taken, guard)
				s.note(original)
			}
		}
	}
	return guards, nil
}

// protectedCopies returns them in the order in which they count. For a function that the stage has already, only a
// promotion's source does. Other previews count only while there is nothing else.
func (s *StageChecks) protectedCopies(
	ctx context.Context, fn *api.Function, isNew bool,
) (_ []*api.Function, err error) {
	if s.functions == nil {
		if s.functions, err = api.Of[*api.Function](s.Client).List(ctx, ""); err != nil {
			return nil, err
		}
	}
	deployment := specdir.DeploymentOf(fn)
	copies := slices.DeleteFunc(slices.Clone(s.functions), func(other *api.Function) bool {
		ours := specdir.DeploymentOf(other) == deployment || deployment.Adopts(other)
		return other.Name != fn.Name || other.Namespace == fn.Namespace || !ours && s.rank(other) != inSource
	})
	slices.SortFunc(copies, func(a, b *api.Function) int {
		return cmp.Or(cmp.Compare(s.rank(a), s.rank(b)), cmp.Compare(a.Namespace, b.Namespace))
	})
	onlyPreviews := len(copies) > 0 && s.rank(copies[0]) == inPreview
	return slices.DeleteFunc(copies, func(other *api.Function) bool {
		return !other.Protected() || s.rank(other) == inPreview && !onlyPreviews || !isNew && s.rank(other) != inSource
	}), nil
}

// The places of a copy, in the order in which they count.
const inSource, inProduction, inDeclared, inPreview = 0, 1, 2, 3

func (s *StageChecks) rank(other api.Object) int {
	switch _, in := stage.Of(other); {
	case other.GetNamespace() == s.Source:
		return inSource
	case in == "" || in == "production" || in == "prod":
		return inProduction
	case s.Stage.Declares(in) || in == "staging":
		return inDeclared
	}
	return inPreview
}

// opens reports whether a stage's routes say that they are public where the originals do not.
func opens(routes, originals []*api.HTTPTrigger) bool {
	return slices.ContainsFunc(routes, func(route *api.HTTPTrigger) bool {
		original := routeNamed(route.Name, originals)
		return route.Spec.Access.Public && (len(originals) == 0 || original != nil && !original.Spec.Access.Public)
	})
}

// toCopy returns the routes whose checks the stage should have too.
func (s *StageChecks) toCopy(originals []*api.HTTPTrigger) []*api.HTTPTrigger {
	return slices.DeleteFunc(slices.Clone(originals), func(original *api.HTTPTrigger) bool {
		// The specs may give a declared stage other checks on purpose, by a variable.
		return !original.Spec.Access.NeedsCredential() || hasStatedChecks(original) && !s.Stage.Preview
	})
}

// protectNew gives each route that does not say who may call it the credential of its counterpart.
func (s *StageChecks) protectNew(
	fn *api.Function, routes []*api.HTTPTrigger, other *api.Function, originals []*api.HTTPTrigger,
) error {
	if s.Stage.Preview { // This closes a tool too, for which no route may be left to copy.
		fn.SetProtected(true)
	}
	for _, route := range routes {
		if !route.Spec.Access.Unstated() {
			continue
		}
		if len(originals) == 0 {
			return fmt.Errorf("function %q is protected in namespace %s, where it has no route to take checks from\n"+
				"Give this stage checks of its own, or leave it open with --public", fn.Name, other.Namespace)
		}
		counterpart := routeNamed(route.Name, originals)
		for _, original := range s.toCopy(originals) {
			// A route for any host has the say over an open one with the same path.
			overrides := counterpart != nil && original.Spec.Host == "" && original.Spec.Path() == counterpart.Spec.Path()
			if route.Spec.Access.Unstated() && (counterpart == nil || original == counterpart || overrides) {
				takeCredential(&route.Spec.Access, original.Spec.Access)
				s.note(original)
			}
		}
	}
	return nil
}

// guardLike copies a protected route that lies below another, to below that one's counterpart. It may return nil.
func (s *StageChecks) guardLike(original *api.HTTPTrigger, originals, routes []*api.HTTPTrigger) *api.HTTPTrigger {
	for _, above := range originals {
		rest, below := strings.CutPrefix(original.Spec.Path(), strings.TrimSuffix(above.Spec.Prefix, "/"))
		route := routeNamed(above.Name, routes)
		if route == nil || above.Spec.Prefix == "" || !below || len(rest) < 2 || rest[0] != '/' {
			continue
		}
		guard := &api.HTTPTrigger{Spec: *original.Spec.DeepCopy()}
		guard.Namespace, guard.Name = route.Namespace, original.Name
		s.Stage.Mark(guard)
		spec, path := &guard.Spec, strings.TrimSuffix(route.Spec.Prefix, "/")+rest
		spec.Host, spec.FunctionReference = route.Spec.Host, api.FunctionReference{}
		spec.CreateIngress, spec.IngressConfig, spec.RouteConfig = false, api.IngressConfig{}, nil
		if spec.Prefix != "" {
			spec.Prefix = path
		} else {
			spec.RelativeURL = path
		}
		return guard
	}
	return nil
}

func (s *StageChecks) note(original *api.HTTPTrigger) {
	s.Notes = append(s.Notes, fmt.Sprintf("route %q takes the checks that it has in namespace %s; to open it here: "+
		"fission route update %[1]s -n %[3]s --public", original.Name, original.Namespace, s.Stage.Namespace))
}

func routeNamed(name string, routes []*api.HTTPTrigger) *api.HTTPTrigger {
	if at := slices.IndexFunc(routes, func(route *api.HTTPTrigger) bool { return route.Name == name }); at >= 0 {
		return routes[at]
	}
	return nil
}
