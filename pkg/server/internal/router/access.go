package router

import (
	"math"
	"net/http"
	"strconv"
	"strings"

	"fission.local/fission/pkg/server/internal/access"
	"fission.local/fission/pkg/server/internal/table"
)

// admit runs the checks of a policy, which may be nil, and answers a request that fails them.
func (rt *Router) admit(c *call, policy *access.Policy) bool {
	var refusal *access.Refusal
	if c.caller, refusal = rt.authenticate(c, policy); refusal == nil {
		refusal = policy.Limit(c.caller, c.started)
	}
	if refusal != nil {
		rt.refuse(c, refusal)
	}
	return refusal == nil
}

// authenticate demands the credential of every policy that has one. Then it does not take the login's,
// since a request has room for only one.
func (rt *Router) authenticate(c *call, policies ...*access.Policy) (caller string, refusal *access.Refusal) {
	demanded := false
	for _, policy := range policies {
		if policy.Authenticates() && refusal == nil {
			caller, refusal = policy.Authenticate(c.request, c.started)
			demanded = true
		}
	}
	if !demanded && rt.config.Login != nil {
		return rt.config.Login.Authenticate(c.request, c.started)
	}
	return caller, refusal
}

// refuse answers before the function is involved. So the request starts no instance, and is no failure to a canary.
func (rt *Router) refuse(c *call, refusal *access.Refusal) {
	if refusal.Status == http.StatusUnauthorized {
		c.writer.Header().Set("WWW-Authenticate", "Bearer")
	}
	if refusal.RetryAfter > 0 {
		c.writer.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(refusal.RetryAfter.Seconds()))))
	}
	rt.meters.refusals.WithLabelValues(strconv.Itoa(refusal.Status)).Inc()
	c.fail(&failure{status: refusal.Status, message: refusal.Message})
}

func (rt *Router) protects(function table.Key) bool {
	rt.mu.RLock()
	defer rt.mu.RUnlock()
	return rt.access.Protects(function)
}

// serveLogin reports whether a request was one to log in.
func (rt *Router) serveLogin(c *call) bool {
	if rt.config.Login == nil || c.path != access.LoginPath || c.request.Method != http.MethodPost {
		return false
	}
	if refusal := rt.config.Login.Serve(c.writer, c.request, c.started); refusal != nil {
		rt.refuse(c, refusal)
	}
	return true
}

// stricterPolicy is for a request that an open prefix route would take to a function with a protected route too.
// Frameworks read "//admin", "/x/../admin" or "/ADMIN" as "/admin", and HEAD as GET, so it is the policy of
// the route that the request matches when read that way. The caller holds rt.mu.
func (rt *Router) stricterPolicy(c *call, host, method string) *access.Policy {
	methods := []string{method}
	if method == http.MethodHead {
		methods = append(methods, http.MethodGet)
	}
	loose := loosePath(c.request.URL.Path)
	for _, path := range []string{loose, strings.ToLower(loose)} {
		for _, method := range methods {
			if found, _ := rt.routes.match(host, path, method); found.route != nil {
				if policy := rt.access.Policy(found.route.Key); policy != nil {
					return policy
				}
			}
		}
	}
	return nil
}
