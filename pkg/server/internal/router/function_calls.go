package router

import (
	"net/http"
	"strings"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/table"
	"fission.local/fission/pkg/server/internal/web"
)

// callPrefix is where functions call each other, on the internal listener.
const callPrefix = "/call/"

// Variables tells a namespace's functions how to call each other. The credential is good for that and nothing else.
func Variables(internal web.Peer, namespace string) []api.EnvVar {
	return []api.EnvVar{
		{Name: "FISSION_FUNCTIONS_URL", Value: internal.URL + callPrefix + namespace},
		{Name: "FISSION_FUNCTIONS_TOKEN", Value: callToken(internal.Token, namespace)},
	}
}

func callToken(secret, namespace string) string { return web.Derive(secret, "call "+namespace) }

// serveFromFunction serves <prefix><namespace>/<name>[/sub]. A function is trusted no more than
// a public caller: it can set none of our headers, and is not told the causes of failures.
func (rt *Router) serveFromFunction(c *call, secret string) {
	namespace, rest, _ := strings.Cut(strings.TrimPrefix(c.path, callPrefix), "/")
	name, _, _ := strings.Cut(rest, "/")
	if !web.IsToken(c.request.Header.Get(api.TokenHeader), callToken(secret, namespace)) {
		c.fail(&failure{
			status:  http.StatusUnauthorized,
			message: "send $FISSION_FUNCTIONS_TOKEN in the " + api.TokenHeader + " header, to $FISSION_FUNCTIONS_URL/NAME",
		})
		return
	}
	f := rt.function(table.Key{Namespace: namespace, Name: name})
	if f == nil || f.private.Load() {
		c.fail(&failure{status: http.StatusNotFound, message: "there is no such function in namespace " + namespace})
		return
	}
	rt.begin(c, f, true)
	defer rt.record(c)
	c.path = dropSegments(c.path, 3)
	rt.serveInMode(c, f)
}
