package access

import (
	"slices"

	"fission.local/fission/pkg/server/internal/table"
)

// ByOtherPaths is for a request to a route with a prefix, whose function knows further paths for the same thing. It
// returns the checks that those would have, besides the ones that the request has passed.
func (c *Checker) ByOtherPaths(key table.Key, method string, passed Checks, paths func() []string) (more Checks) {
	r := c.routes[key]
	if r == nil || len(r.guards) == 0 {
		return nil
	}
	for _, path := range paths() {
		for _, p := range r.guarded(Request{Method: method, Path: r.mount() + path, FunctionPath: path}) {
			covers := func(other *policy) bool { return other == p || !p.authenticates() && other.limiter == p.limiter }
			if !slices.ContainsFunc(passed, covers) && !slices.ContainsFunc(more, covers) {
				more = append(more, p)
			}
		}
	}
	return more
}
