package router

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/router/access"
	"fission.local/fission/pkg/server/internal/web"
	"fission.local/fission/pkg/server/internal/web/http1"
)

// metadataPath is where a client learns which issuers' tokens the tools take, as RFC 9728 has it.
const metadataPath = "/.well-known/oauth-protected-resource"

// allowsOrigin admits programs, which send no Origin, and the pages of the request's own host. Any site can point
// its name at a router, so that host must be this machine, or one that a route states.
func (rt *Router) allowsOrigin(r *http1.Request) bool {
	if !r.Header.Has("Origin") {
		return true
	}
	origin, err := url.Parse(r.Header.Get("Origin"))
	if err != nil || origin.Host == "" {
		return false
	}
	page, host := access.Hostname(origin.Host), access.Hostname(r.Host)
	if api.IsLoopbackHost(host) {
		return api.IsLoopbackHost(page)
	}
	return page == host && rt.hasRouteFor(host)
}

func (rt *Router) hasRouteFor(host string) bool {
	rt.mu.RLock()
	defer rt.mu.RUnlock()
	for _, r := range rt.routes.byKey {
		if r.Host == host {
			return true
		}
	}
	return false
}

func (rt *Router) toolIssuers() (urls []string) {
	for _, t := range rt.listTools() {
		urls = append(urls, t.checks.Issuers()...)
	}
	slices.Sort(urls)
	return slices.Compact(urls)
}

// challenge refuses a request for tools, and tells the client where it can find out how to log in.
func (rt *Router) challenge(c *call, refusal *access.Refusal) {
	if len(rt.toolIssuers()) > 0 {
		address := originOf(c.request) + metadataPath + c.path
		c.writer.Header().Set("WWW-Authenticate", "Bearer resource_metadata="+strconv.Quote(address))
	}
	rt.refuse(c, refusal)
}

// serveToolsMetadata reports whether it has answered a request for the document that challenge names.
func (rt *Router) serveToolsMetadata(c *call) bool {
	resource, asked := strings.CutPrefix(c.path, metadataPath)
	if !asked || c.request.Method != http.MethodGet || !slices.Contains([]string{"", toolsPath, ownToolsPath}, resource) {
		return false
	}
	issuers := rt.toolIssuers()
	if len(issuers) == 0 {
		return false
	}
	_ = web.JSON(c.writer, http.StatusOK, map[string]any{
		"resource": originOf(c.request) + resource, "authorization_servers": issuers,
		"bearer_methods_supported": []string{"header"},
	})
	return true
}

// originOf is the scheme and the host that the caller used. Only a trusted proxy's headers are still there.
func originOf(r *http1.Request) string {
	first := func(header, otherwise string) string {
		if value, _, _ := strings.Cut(r.Header.Get(header), ","); value != "" {
			return strings.TrimSpace(value)
		}
		return otherwise
	}
	return first("X-Forwarded-Proto", "http") + "://" + first("X-Forwarded-Host", r.Host)
}
