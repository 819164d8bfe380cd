package router

import (
	"math"
	"net/http"
	"strconv"

	"fission.local/fission/pkg/server/internal/router/access"
)

// admit runs some checks, and answers a request that fails them. With none, only the router's login can refuse.
func (rt *Router) admit(c *call, checks access.Checks) bool {
	var refusal *access.Refusal
	c.caller, refusal = checks.Authenticate(c.request, rt.config.Login, c.started)
	if refusal == nil {
		refusal = checks.Limit(c.caller, c.started)
	}
	if refusal != nil {
		rt.refuse(c, refusal)
	}
	return refusal == nil
}

// refuse answers before the function is involved. So the request starts no instance, and is no failure to a canary.
func (rt *Router) refuse(c *call, refusal *access.Refusal) {
	if refusal.Status == http.StatusUnauthorized && c.writer.Header().Get("WWW-Authenticate") == "" {
		c.writer.Header().Set("WWW-Authenticate", "Bearer")
	}
	if refusal.RetryAfter > 0 {
		c.writer.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(refusal.RetryAfter.Seconds()))))
	}
	c.exposeRefusal()
	rt.meters.refusals.WithLabelValues(strconv.Itoa(refusal.Status)).Inc()
	c.fail(&failure{status: refusal.Status, message: refusal.Message})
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
