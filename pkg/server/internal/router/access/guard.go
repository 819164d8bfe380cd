package access

import (
	"net/http"
	"slices"
	"strings"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/table"
)

// guard is a route with checks, as it protects its part of a function from the function's other routes.
type guard struct {
	*route
	// mounts are the prefixes that turn a path which the function sees into one that the route may match.
	mounts []string
}

// findGuards brings up to date the routes that share a function with those that have changed.
func (c *Checker) findGuards(changed []*route) {
	functions := map[table.Key]bool{}
	for _, r := range changed {
		for _, function := range r.functions() {
			functions[function] = true
		}
	}
	found := map[table.Key][]guard{}
	for function := range functions {
		for _, r := range c.routesTo[function] {
			r.guards = nil
			for _, target := range r.functions() {
				if _, known := found[target]; !known {
					found[target] = guardsAmong(c.routesTo[target])
				}
				r.guards = append(r.guards, found[target]...)
			}
			r.guards = slices.DeleteFunc(r.guards, func(g guard) bool { return g.route == r })
		}
	}
}

// guardsAmong takes the routes of one function.
func guardsAmong(routes []*route) (guards []guard) {
	if len(routes) < 2 || !slices.ContainsFunc(routes, func(r *route) bool { return r.Access != nil }) {
		return nil
	}
	for _, r := range routes {
		if r.pattern == nil {
			r.pattern = newPattern(r.Route)
		}
	}
	for _, r := range routes {
		if r.Access != nil {
			guards = append(guards, guard{r, mountsOf(r, routes)})
		}
	}
	return guards
}

// mountsOf finds what a route stands for inside its function. That is clear if the function is
// shown its path, or if it takes a part of what another route shows of the function.
func mountsOf(r *route, routes []*route) (mounts []string) {
	path := strings.TrimSuffix(r.Path, "/")
	if r.Prefix && r.KeepPrefix && path != "" {
		mounts = append(mounts, "")
	}
	for _, other := range routes {
		if other.Prefix && strings.HasPrefix(path+"/", strings.TrimSuffix(other.Path, "/")+"/") && r.overrides(other) {
			mounts = append(mounts, other.mount())
		}
	}
	slices.Sort(mounts)
	return slices.Compact(mounts)
}

// guarded is the checks for a request that r has matched.
func (r *route) guarded(request Request) Checks {
	// The router prefers a route for the request's host, and for its method, to one that is more specific.
	// Then that one says whose credential is needed, as it does for the requests that it serves itself.
	chosen := r
	for _, g := range r.guards {
		if g.Access.Authenticate && g.covers(request.Method) && g.overrides(chosen) && g.pattern.matches(request.Path) {
			chosen = g.route
		}
	}
	checks := slices.Clone(chosen.own)
	if chosen != r && r.own != nil {
		checks = append(checks, r.own[0].rateOnly())
	}
	outer, inner := readingsOf(request.Path), readingsOf(request.FunctionPath)
	for _, g := range r.guards {
		if g.route == chosen || !g.covers(request.Method) {
			continue
		}
		if g.reachedOutside(r, chosen, outer) || g.reachedInside(r, inner) {
			checks = append(checks, g.own...)
		}
	}
	return checks
}

// reachedOutside judges by the path that the caller sent. Chosen has the say over what the router has matched.
func (g guard) reachedOutside(matched, chosen *route, path readings) bool {
	if g.overrides(chosen) {
		return path.mayBe(g.pattern, nil)
	}
	// The chosen route is an exception to the guard, but a prefix can be left again. So can a template, whose whole
	// path a Lambda handler is shown.
	return (matched.Prefix || strings.Contains(matched.Path, "{")) && path.mayBe(g.pattern, chosen.pattern)
}

// reachedInside judges by the path that the function sees, as if another of its routes had led there.
func (g guard) reachedInside(matched *route, path readings) bool {
	return matched.Prefix && slices.ContainsFunc(g.mounts, func(mount string) bool {
		return mount != matched.mount() && path.below(mount).mayBe(g.pattern, nil)
	})
}

// mount is what a route with a prefix takes off the paths that it matches.
func (r *route) mount() string {
	if r.KeepPrefix {
		return ""
	}
	return strings.TrimSuffix(r.Path, "/")
}

// covers is generous, since frameworks answer HEAD as GET, and let a POST stand for another method.
// It is false only for reading, on a route that protects nothing but writing.
func (r *route) covers(method string) bool {
	reads := method == http.MethodGet || method == http.MethodHead || method == http.MethodOptions
	return !reads || slices.ContainsFunc(r.Methods, func(served string) bool {
		return served == method || served == http.MethodGet || served == api.AnyMethod
	})
}

// overrides reports whether r has the say over a path that both routes match.
func (r *route) overrides(other *route) bool {
	if order := r.pattern.compare(other.pattern); order != 0 {
		return order > 0
	}
	return r.Host == "" && other.Host != "" && !other.own.NeedCredential()
}
