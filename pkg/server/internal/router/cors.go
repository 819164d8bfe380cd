package router

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"fission.local/fission/pkg/server/api"
)

// servePreflight answers a browser's question about a route that has CORS settings or demands a credential.
// For any other route the question goes to the function, like any OPTIONS request.
func (rt *Router) servePreflight(c *call) bool {
	if c.request.Method != http.MethodOptions {
		return false
	}
	asked := c.request.Header
	method := asked.Get("Access-Control-Request-Method")
	found, allowed := rt.match(c, method)
	if found.route == nil && len(allowed) > 0 && method == http.MethodGet && strings.HasPrefix(c.query, statusQuery) {
		found, _ = rt.match(c, allowed[0]) // Browsers allow GET without its being listed.
	}
	if method == "" || found.route == nil || asked.Get("Origin") == "" {
		return false
	}
	cors, header := found.route.CORS, c.writer.Header()
	authenticates := found.checks.NeedCredential() || rt.config.Login != nil
	switch {
	case cors == nil && !authenticates:
		return false
	case cors == nil:
		// A preflight has no credential, so it must not reach the function. Allowing it gives nothing away: the real
		// request needs a credential that browsers do not add by themselves, and the function says who may read the answer.
		cors = &api.CORS{AllowOrigins: []string{"*"}, AllowHeaders: []string{"*"}}
	}
	methods := cors.AllowMethods
	if len(methods) == 0 {
		methods = found.route.Methods
	}
	if slices.Contains(methods, api.AnyMethod) {
		methods = []string{method}
	}
	if allowOrigin(header, cors, asked.Get("Origin")) {
		header.Set("Access-Control-Allow-Methods", strings.Join(methods, ", "))
		headers := cors.AllowHeaders
		if slices.Contains(headers, "*") {
			// With credentials a browser takes "*" literally, so name what it asked for.
			headers = asked.Values("Access-Control-Request-Headers")
			header.Add("Vary", "Access-Control-Request-Headers")
		} else if authenticates {
			headers = slices.Concat(headers, []string{"Authorization", "X-API-Key"})
		}
		setList(header, "Access-Control-Allow-Headers", headers)
		if age, err := time.ParseDuration(cors.MaxAge); err == nil {
			header.Set("Access-Control-Max-Age", strconv.Itoa(int(age.Seconds())))
		}
	}
	c.writer.WriteHeader(http.StatusNoContent)
	return true
}

// applyCORS replaces whatever the function said about origins with the route's settings.
func (c *call) applyCORS() {
	if c.route == nil || c.route.CORS == nil {
		return
	}
	header := c.writer.Header()
	header.Del("Access-Control-Allow-Origin")
	header.Del("Access-Control-Allow-Credentials")
	if allowOrigin(header, c.route.CORS, c.request.Header.Get("Origin")) {
		setList(header, "Access-Control-Expose-Headers", c.route.CORS.ExposeHeaders)
	}
}

// exposeRefusal lets a page tell that it must log in or wait, where the function is left to say who may read its
// answers. A refusal holds nothing that the page could not have asked for without a browser.
func (c *call) exposeRefusal() {
	if c.request.Header.Has("Origin") && (c.route == nil || c.route.CORS == nil) {
		c.writer.Header().Set("Access-Control-Allow-Origin", "*")
		c.writer.Header().Set("Access-Control-Expose-Headers", "WWW-Authenticate, Retry-After")
	}
}

func allowOrigin(header http.Header, cors *api.CORS, origin string) bool {
	header.Add("Vary", "Origin")
	switch {
	case slices.Contains(cors.AllowOrigins, "*"):
		origin = "*"
	case !slices.ContainsFunc(cors.AllowOrigins, func(allowed string) bool { return strings.EqualFold(allowed, origin) }):
		return false
	}
	header.Set("Access-Control-Allow-Origin", origin)
	if cors.AllowCredentials {
		header.Set("Access-Control-Allow-Credentials", "true")
	}
	return true
}

func setList(header http.Header, name string, items []string) {
	if len(items) > 0 {
		header.Set(name, strings.Join(items, ", "))
	}
}
