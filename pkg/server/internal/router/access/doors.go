package access

import (
	"slices"

	"fission.local/fission/pkg/server/internal/table"
)

// This file has the rule for each way into a function that needs no credential of the installation's.

const lostRoutes = "this function was protected by a route that has been deleted; " +
	"give it another, or open it with: fission fn update NAME --public"

// Request is what a route's checks depend on. The paths are decoded, but for EscapedSlash.
type Request struct{ Method, Path, FunctionPath string }

// ByRoute is for a request that a route has matched. Besides the route's own checks, it must pass
// those of every other route that protects the part of the function which it may reach.
func (c *Checker) ByRoute(key table.Key, request Request) Checks {
	r := c.routes[key]
	if r == nil {
		return nil
	}
	checks := r.own
	if len(r.guards) > 0 {
		checks = r.guarded(request)
	}
	if r.Inherit {
		for _, function := range r.functions() {
			checks = slices.Concat(checks, c.inherited(function))
		}
	}
	return withoutRepeats(checks)
}

// inherited is no credential while another route opens the whole function. The guards then keep the protected parts.
func (c *Checker) inherited(function table.Key) Checks {
	for _, other := range c.routesTo[function] {
		whole := other.Prefix && (!other.KeepPrefix || other.Path == "/")
		if whole && !other.Inherit && !other.own.NeedCredential() {
			return other.own
		}
	}
	return c.ofAllRoutes(function)
}

// ByName is for /fission-function/, which reaches every path of a function and so must not get past any check.
func (c *Checker) ByName(function table.Key) Checks {
	if len(c.ofAllRoutes(function.WithoutRevision())) > 0 || c.protected[function] {
		return closed("this function is protected, so only its routes reach it")
	}
	return nil
}

// AsTool is for a call of an MCP tool. Which of its routes' checks a function relies on cannot be known, so a tool has
// them all. Callable is false if neither those nor the login say who may call it, and it is not public.
func (c *Checker) AsTool(function table.Key, tool *table.Tool, login *Login) (checks Checks, callable bool) {
	checks = c.ofAllRoutes(function)
	return checks, tool.Public || login != nil || checks.NeedCredential()
}

func (c *Checker) ofAllRoutes(function table.Key) (checks Checks) {
	for _, r := range c.routesTo[function] {
		checks = append(checks, r.own...)
	}
	if c.protected[function] && !checks.NeedCredential() {
		return closed(lostRoutes)
	}
	return checks
}

// withoutRepeats keeps a request from counting twice against one rate limit.
func withoutRepeats(checks Checks) (distinct Checks) {
	if len(checks) < 2 {
		return checks
	}
	for _, p := range checks {
		if !slices.Contains(distinct, p) {
			distinct = append(distinct, p)
		}
	}
	return distinct
}
