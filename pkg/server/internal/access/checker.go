// Package access decides who may call a route: by API key, by OpenID Connect token or by the router's own
// login, and within a rate limit. Whatever it cannot check, it refuses.
package access

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/table"
)

// Config configures a Checker.
type Config struct {
	// Fetch gets a document of an issuer. Any answer but 200 is an error.
	Fetch func(ctx context.Context, url string) (*http.Response, error)
	// IssuersChanged is called when Issuers would give another answer. It must not block.
	IssuersChanged func()
}

// Checker holds the policies of one router's routes. Update must not run beside its other methods.
type Checker struct {
	config    Config
	routes    map[table.Key]*table.Route // Those with Access.
	policies  map[table.Key]*Policy
	functions map[table.Key]bool
	issuers   map[string]*issuer
}

// NewChecker returns a checker that knows no routes.
func NewChecker(config Config) *Checker {
	return &Checker{config: config, routes: map[table.Key]*table.Route{}}
}

// Update applies a change to the table. Issuers' keys are kept current until ctx ends.
func (c *Checker) Update(ctx context.Context, update *table.Update) {
	if !table.TrackProtected(c.routes, update) {
		return
	}
	policies, issuers := map[table.Key]*Policy{}, map[string]*issuer{}
	for key, route := range c.routes {
		policy := &Policy{access: route.Access}
		if url := route.Access.Issuer; url != "" {
			if c.issuers[url] != nil {
				issuers[url] = c.issuers[url]
			} else if issuers[url] == nil {
				issuers[url] = startIssuer(ctx, url, c.config)
			}
			policy.issuer = issuers[url]
		}
		// Another change to the route, such as a canary's step, gives callers no new allowance.
		if earlier := c.policies[key]; earlier != nil && earlier.access.Rate == route.Access.Rate {
			policy.limiter = earlier.limiter
		} else {
			policy.limiter = newLimiter(route.Access.Rate)
		}
		policies[key] = policy
	}
	for url, earlier := range c.issuers {
		if issuers[url] == nil {
			earlier.stop()
		}
	}
	c.policies, c.issuers, c.functions = policies, issuers, table.ProtectedFunctions(c.routes)
}

// Policy is nil for an open route.
func (c *Checker) Policy(route table.Key) *Policy { return c.policies[route] }

// Protects reports whether a protected route leads to a function, or to any revision of it.
func (c *Checker) Protects(function table.Key) bool {
	return len(c.functions) > 0 && c.functions[function.WithoutRevision()]
}

// PoliciesOf lists the policies of the protected routes that lead to a function, or to any revision of it.
func (c *Checker) PoliciesOf(function table.Key) (policies []*Policy) {
	if !c.Protects(function) {
		return nil
	}
	leadsThere := func(target api.WeightedTarget) bool { return target.Function == function.Name }
	for _, key := range slices.SortedFunc(maps.Keys(c.routes), func(a, b table.Key) int {
		return cmp.Compare(a.Name, b.Name)
	}) {
		if key.Namespace == function.Namespace && slices.ContainsFunc(c.routes[key].Targets, leadsThere) {
			policies = append(policies, c.policies[key])
		}
	}
	return policies
}

// Issuers is the value of table.Report's field of that name.
func (c *Checker) Issuers() map[string]string {
	problems := map[string]string{}
	for url, issuer := range c.issuers {
		if state := issuer.state.Load(); state.attempted {
			problems[url] = state.problem
		}
	}
	return problems
}
