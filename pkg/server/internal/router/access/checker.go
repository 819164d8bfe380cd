// Package access decides who may call a function, by every way that leads to it: by API key, by OpenID Connect token
// or by the router's own login, and within a rate limit. Whatever it cannot check, it refuses.
package access

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"fission.local/fission/pkg/server/internal/table"
)

// Config configures a Checker.
type Config struct {
	// Fetch gets a document of an issuer. Any answer but 200 is an error.
	Fetch func(ctx context.Context, url string) (*http.Response, error)
	// IssuersChanged is called when Issuers would give another answer. It must not block.
	IssuersChanged func()
}

// Checker follows one router's table. Update must not run beside its other methods.
type Checker struct {
	config Config
	routes map[table.Key]*route
	// routesTo lists, by name, the routes that lead to a function or to any revision of it.
	routesTo  map[table.Key][]*route
	protected map[table.Key]bool // As in table.Function.
	issuers   map[string]*issuer
}

// route is a route of the table, with what follows from the other routes of its functions.
type route struct {
	*table.Route
	// own has the route's policy, if it has one.
	own Checks
	// guards are the other routes with checks that lead to the same functions.
	guards []guard
	// pattern is nil until the route guards another, or is guarded.
	pattern *pattern
}

// NewChecker returns a checker that knows no routes.
func NewChecker(config Config) *Checker {
	return &Checker{
		config: config, routes: map[table.Key]*route{}, routesTo: map[table.Key][]*route{},
		protected: map[table.Key]bool{}, issuers: map[string]*issuer{},
	}
}

// Update applies a change to the table, which lists every function that has gone. Issuers' keys are kept
// current until ctx ends.
func (c *Checker) Update(ctx context.Context, update *table.Update) {
	for _, key := range update.RemovedFunctions {
		delete(c.protected, key)
	}
	for _, function := range update.Functions {
		if function.Protected {
			c.protected[function.Key] = true
		} else {
			delete(c.protected, function.Key)
		}
	}
	earlier, changed := c.routes, []*route(nil)
	if update.Full {
		c.routes, c.routesTo = map[table.Key]*route{}, map[table.Key][]*route{}
	}
	for _, key := range update.RemovedRoutes {
		changed = append(changed, c.remove(key)...)
	}
	for _, entry := range update.Routes {
		r := &route{Route: entry, own: c.newPolicy(ctx, entry.Access, earlier[entry.Key])}
		changed = append(append(changed, c.remove(entry.Key)...), r)
		c.add(r)
	}
	c.findGuards(changed)
	if update.Full || slices.ContainsFunc(changed, func(r *route) bool { return len(r.own.Issuers()) > 0 }) {
		c.stopUnusedIssuers()
	}
}

func (r *route) functions() (keys []table.Key) {
	for _, target := range r.Targets {
		if key := (table.Key{Namespace: r.Key.Namespace, Name: target.Function}); !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys
}

func (c *Checker) add(r *route) {
	c.routes[r.Key] = r
	for _, function := range r.functions() {
		at, _ := slices.BinarySearchFunc(c.routesTo[function], r, func(a, b *route) int {
			return cmp.Compare(a.Key.Name, b.Key.Name)
		})
		c.routesTo[function] = slices.Insert(c.routesTo[function], at, r)
	}
}

// remove returns the route, if there was one.
func (c *Checker) remove(key table.Key) []*route {
	r := c.routes[key]
	if r == nil {
		return nil
	}
	delete(c.routes, key)
	for _, function := range r.functions() {
		c.routesTo[function] = slices.DeleteFunc(c.routesTo[function], func(other *route) bool { return other == r })
		if len(c.routesTo[function]) == 0 {
			delete(c.routesTo, function)
		}
	}
	return []*route{r}
}

func (c *Checker) newPolicy(ctx context.Context, checks *table.Access, earlier *route) Checks {
	if checks == nil {
		return nil
	}
	p := &policy{access: checks, limiter: newLimiter(checks.Rate)}
	// Another change to the route, such as a canary's step, gives callers no new allowance.
	if earlier != nil && earlier.Access != nil && earlier.Access.Rate == checks.Rate {
		p.limiter = earlier.own[0].limiter
	}
	if url := checks.Issuer; url != "" {
		if c.issuers[url] == nil {
			c.issuers[url] = startIssuer(ctx, url, c.config)
		}
		p.issuer = c.issuers[url]
	}
	return Checks{p}
}

func (c *Checker) stopUnusedIssuers() {
	used := map[string]bool{}
	for _, r := range c.routes {
		if r.Access != nil {
			used[r.Access.Issuer] = true
		}
	}
	for url, issuer := range c.issuers {
		if !used[url] {
			issuer.stop()
			delete(c.issuers, url)
		}
	}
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
