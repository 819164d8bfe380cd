package router

import (
	"cmp"
	"maps"
	"net/http"
	"slices"

	"fission.local/fission/pkg/server/internal/router/access"
	"fission.local/fission/pkg/server/internal/router/mcp"
	"fission.local/fission/pkg/server/internal/table"
	"fission.local/fission/pkg/server/internal/web/http1"
)

const (
	toolsPath = "/mcp"
	// ownToolsPath serves the tools even where a route has taken toolsPath.
	ownToolsPath = functionPrefix + "-/mcp"
)

// tool is a function that is offered over MCP.
type tool struct {
	*table.Tool
	function *function
	// These are as access.Checker's AsTool gives them.
	checks   access.Checks
	callable bool
}

// asksForTools is for a request that no route takes. Allowed lists the methods of the routes for its path.
func (rt *Router) asksForTools(c *call, allowed []string) bool {
	return c.path == toolsPath && (len(allowed) == 0 || c.request.Method == http.MethodPost && len(rt.listTools()) > 0)
}

// listTools gives a name that two functions claim to the older one.
func (rt *Router) listTools() (tools []tool) {
	rt.mu.RLock()
	defer rt.mu.RUnlock()
	for _, key := range slices.SortedFunc(maps.Keys(rt.tools), func(a, b table.Key) int {
		first, second := rt.tools[a], rt.tools[b]
		return cmp.Or(cmp.Compare(first.Name, second.Name), cmp.Compare(first.Created, second.Created),
			cmp.Compare(a.String(), b.String()))
	}) {
		checks, callable := rt.access.AsTool(key, rt.tools[key], rt.config.Login)
		tools = append(tools, tool{rt.tools[key], rt.functions[key], checks, callable})
	}
	return slices.CompactFunc(tools, func(a, b tool) bool { return a.Name == b.Name })
}

// serveTools offers a caller the tools whose checks it passes. It answers 401 where another credential would
// help, since that is what makes a client log in or renew its token.
func (rt *Router) serveTools(c *call) {
	if !rt.allowsOrigin(c.request) {
		rt.refuse(c, &access.Refusal{Status: http.StatusForbidden, Message: "pages of this origin may not use the tools"})
		return
	}
	var offered []mcp.Tool
	var firstRefusal *access.Refusal
	refused, identified := map[string]*access.Refusal{}, false
	for _, t := range rt.listTools() {
		caller, refusal := t.checks.Authenticate(c.request, rt.config.Login, c.started)
		if refusal != nil {
			refused[t.Name], firstRefusal = refusal, cmp.Or(firstRefusal, refusal)
			continue
		}
		identified = identified || caller != ""
		offered = append(offered, mcp.Tool{Tool: t.Tool, Function: rt.toolHandler(t, caller, c.uri)})
	}
	if c.request.ContentLength != 0 { // net/http lifts this deadline at the body's end.
		_ = c.control.SetReadDeadline(c.started.Add(stallTimeout))
	}
	var refusal *access.Refusal
	standard := c.request.Standard()
	switch {
	case len(refused) == 0 && len(offered) == 0:
		_, refusal = access.Checks{}.Authenticate(c.request, rt.config.Login, c.started)
	case len(offered) == 0 || !identified && access.HasCredential(c.request):
		refusal = firstRefusal
	case len(refused) > 0:
		refusal = refused[mcp.Called(standard)]
	}
	if refusal != nil {
		rt.challenge(c, refusal)
		return
	}
	mcp.Serve(c.writer, standard, offered)
}

func (rt *Router) toolHandler(t tool, caller, uri string) http.Handler {
	return http1.Handler(func(w http.ResponseWriter, r *http1.Request) {
		c := rt.newCall(w, r, false)
		defer c.recycle()
		c.caller, c.uri = caller, uri
		rt.begin(c, t.function, false)
		defer rt.record(c)
		refusal := &access.Refusal{
			Status: http.StatusForbidden,
			Message: "nothing says who may call this tool; give its function a route with --api-keys or --oidc-issuer, " +
				"or open it with: fission fn update NAME --public",
		}
		if t.callable {
			refusal = t.checks.Limit(caller, c.started)
		}
		if refusal != nil {
			rt.refuse(c, refusal)
			return
		}
		rt.serveFunction(c, t.function)
	})
}
