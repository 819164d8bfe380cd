package router

import (
	"cmp"
	"maps"
	"net/http"
	"slices"

	"fission.local/fission/pkg/server/internal/access"
	"fission.local/fission/pkg/server/internal/mcp"
	"fission.local/fission/pkg/server/internal/table"
)

const (
	toolsPath = "/mcp"
	// ownToolsPath serves the tools even where a route has taken toolsPath.
	ownToolsPath = functionPrefix + "-/mcp"
)

// tool is a function that is offered over MCP. A tool has no checks of its own, so it has those of all the routes
// that lead to its function: which of them the function relies on cannot be known.
type tool struct {
	*table.Tool
	function *function
	policies []*access.Policy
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
		tools = append(tools, tool{rt.tools[key], rt.functions[key], rt.access.PoliciesOf(key)})
	}
	return slices.CompactFunc(tools, func(a, b tool) bool { return a.Name == b.Name })
}

// serveTools offers a caller the tools whose checks it passes. With the login on, one who passes none must log in.
func (rt *Router) serveTools(c *call) {
	var offered []mcp.Tool
	for _, t := range rt.listTools() {
		if caller, refusal := rt.authenticate(c, t.policies...); refusal == nil {
			offered = append(offered, mcp.Tool{Tool: t.Tool, Function: rt.toolHandler(t, caller, c.uri)})
		}
	}
	if len(offered) > 0 || rt.admit(c, nil) {
		if c.request.ContentLength != 0 { // net/http lifts this deadline at the body's end.
			_ = c.control.SetReadDeadline(c.started.Add(stallTimeout))
		}
		mcp.Serve(c.writer, c.request, offered)
	}
}

func (rt *Router) toolHandler(t tool, caller, uri string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c := rt.newCall(w, r, false)
		c.caller, c.uri = caller, uri
		rt.begin(c, t.function, false)
		defer rt.record(c)
		for _, policy := range t.policies {
			if refusal := policy.Limit(caller, c.started); refusal != nil {
				rt.refuse(c, refusal)
				return
			}
		}
		rt.serveFunction(c, t.function)
	})
}
