// Package router matches requests to functions and passes them to instances. All that it
// knows comes from the executor's table, so warm requests need nothing but the instance.
package router

import (
	"context"
	"crypto/rand"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"fission.local/fission/internal/version"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/observe/metrics"
	"fission.local/fission/pkg/server/internal/observe/requests"
	"fission.local/fission/pkg/server/internal/observe/telemetry"
	"fission.local/fission/pkg/server/internal/router/access"
	"fission.local/fission/pkg/server/internal/router/site"
	"fission.local/fission/pkg/server/internal/table"
	"fission.local/fission/pkg/server/internal/web"
	"fission.local/fission/pkg/server/internal/web/http1"
)

// Config configures a Router.
type Config struct {
	// Name tells this router from the others. On Kubernetes it is the pod's.
	Name    string
	Connect func(ctx context.Context) (*table.RouterEnd, error)
	// LocalFunctionURLs serves /fission-function/ without a credential, to callers at this machine.
	LocalFunctionURLs bool
	Proxies           access.Proxies
	// MaxWaiting bounds the requests that wait for one function.
	MaxWaiting int
	// Calls keeps asynchronous calls, whose bodies MaxCallBytes bounds.
	Calls        CallStore
	MaxCallBytes int64
	// Controller starts runs of workflows.
	Controller web.Peer
	// ArchiveLinks serves the paths below api.ArchiveLinkPrefix, which carry their own credential.
	ArchiveLinks http.Handler
	// Sites holds the files of the functions that are sites.
	Sites *site.Cache
	// Login, if set, is demanded on every path but the health checks.
	Login *access.Login
	// Fetch gets the documents of the routes' issuers.
	Fetch     func(ctx context.Context, url string) (*http.Response, error)
	Metrics   *metrics.Registry
	Recorder  *requests.Recorder
	Telemetry *telemetry.Telemetry
}

// Router serves functions while Follow runs.
type Router struct {
	config   Config
	ready    chan struct{} // Closed by the first table.
	leaving  atomic.Bool
	reporter reporter
	meters   meters

	idPrefix string
	lastID   atomic.Uint64

	webSockets *webSockets

	mu        sync.RWMutex
	routes    routes
	functions map[table.Key]*function
	tools     map[table.Key]*table.Tool
	access    *access.Checker
}

// New returns a router with an empty table.
func New(config Config) *Router {
	rt := &Router{
		config:    config,
		ready:     make(chan struct{}),
		reporter:  reporter{due: make(chan struct{}, 1), woken: make(chan struct{}, 1), active: map[*function]struct{}{}},
		idPrefix:  strings.ToLower(rand.Text()[:8]) + "-",
		routes:    newRoutes(),
		functions: map[table.Key]*function{},
		tools:     map[table.Key]*table.Tool{},
	}
	rt.webSockets = newWebSockets()
	rt.access = access.NewChecker(access.Config{Fetch: config.Fetch, IssuersChanged: rt.reporter.reportNow})
	rt.reporter.issuers = func() map[string]string {
		rt.mu.RLock()
		defer rt.mu.RUnlock()
		return rt.access.Issuers()
	}
	rt.register(config.Metrics)
	return rt
}

// Ready is closed once the router has its table.
func (rt *Router) Ready() <-chan struct{} { return rt.ready }

// Leave fails the health check and asks each client to take its next request elsewhere. The
// router goes on serving, and Leave returns once no request has come for a quiet time, which
// shows that whatever sends requests here has stopped. It waits for twelve such times at most.
func (rt *Router) Leave(quiet time.Duration) {
	const maxRounds = 12
	rt.leaving.Store(true)
	for range maxRounds {
		before := rt.lastID.Load()
		time.Sleep(quiet)
		if rt.lastID.Load() == before {
			return
		}
	}
}

// Public serves routes to anybody.
func (rt *Router) Public() http1.Handler { return rt.servePublic }

// Internal serves every function by its name to callers with the token, and trusts
// them with the causes of failures. It also takes the calls of one function to another.
func (rt *Router) Internal(token string) http.Handler {
	byName := web.Require(token, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c := rt.newCall(w, http1.FromStandard(r), true)
		defer c.recycle()
		rt.serveByName(c)
	}))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == healthPath:
			rt.serveHealth(w)
		case strings.HasPrefix(r.URL.Path, callPrefix):
			c := rt.newCall(w, http1.FromStandard(r), false)
			defer c.recycle()
			rt.serveFromFunction(c, token)
		default:
			byName.ServeHTTP(w, r)
		}
	})
}

const healthPath = "/router-healthz"

func (rt *Router) serveHealth(w http.ResponseWriter) {
	select {
	case <-rt.ready:
		if rt.leaving.Load() {
			http.Error(w, "this router is shutting down", http.StatusServiceUnavailable)
		}
	default:
		http.Error(w, "this router is waiting for the executor's table", http.StatusServiceUnavailable)
	}
}

func (rt *Router) servePublic(w http.ResponseWriter, r *http1.Request) {
	if r.URL.Path == healthPath {
		rt.serveHealth(w)
		return
	}
	c := rt.newCall(w, r, false)
	defer c.recycle()
	local := strings.HasPrefix(c.path, functionPrefix) && rt.config.LocalFunctionURLs && access.IsLocal(r)
	rt.config.Proxies.DropUntrusted(r)
	if r.Chunked {
		// The parser hides whether it also had a Content-Length, by which a proxy before us may have ended it elsewhere.
		w.Header().Set("Connection", "close")
	}
	switch {
	case c.path == ownToolsPath:
		rt.serveTools(c)
	case rt.config.ArchiveLinks != nil && strings.HasPrefix(c.path, api.ArchiveLinkPrefix):
		rt.config.ArchiveLinks.ServeHTTP(w, r.Standard())
	case local:
		if rt.admit(c, nil) {
			rt.serveByName(c)
		}
	case strings.HasPrefix(c.path, functionPrefix):
		http.Error(w, noRoute, http.StatusNotFound)
	case c.path == metadataPath+ownToolsPath && rt.serveToolsMetadata(c):
	case c.asksForStatus():
		rt.serveRoutedStatus(c)
	case !rt.servePreflight(c) && !rt.serveLogin(c):
		rt.serveByRoutes(c)
	}
}

const noRoute = "no route matches this request"

// serveByRoutes leaves the router only the paths that no route takes.
func (rt *Router) serveByRoutes(c *call) {
	w, r := c.writer, c.request
	found, allowed := rt.match(c, r.Method)
	switch {
	case found.route != nil:
		rt.serveRoute(c, found)
	case rt.asksForTools(c, allowed):
		rt.serveTools(c)
	case rt.serveToolsMetadata(c):
	case c.path == "/" && (r.Method == http.MethodGet || r.Method == http.MethodHead):
		// Load balancers check this path, and an empty 200 is all that they want.
	case !rt.admit(c, nil): // The login hides which paths exist.
	case len(allowed) > 0:
		w.Header().Set("Allow", strings.Join(allowed, ", "))
		http.Error(w, "this route takes only "+strings.Join(allowed, ", "), http.StatusMethodNotAllowed)
	case c.path == "/_version":
		zone, _ := time.Now().Zone()
		_ = web.JSON(w, http.StatusOK, map[string]any{
			"Build": version.Info(), "ServerTime": map[string]any{"Timezone": zone, "CurrentTime": time.Now()},
		})
	default:
		http.Error(w, noRoute, http.StatusNotFound)
	}
}

func (rt *Router) match(c *call, method string) (found match, allowed []string) {
	rt.mu.RLock()
	defer rt.mu.RUnlock()
	path := matchablePath(c.request.URL)
	found, allowed = rt.routes.match(hostName(c.request.Host), path, method)
	if route := found.route; route != nil {
		request := access.Request{Method: method, Path: path, FunctionPath: route.functionPath(path)}
		found.checks = rt.access.ByRoute(route.Key, request)
	}
	return found, allowed
}

func (rt *Router) serveRoute(c *call, found match) {
	route := found.route
	c.route, c.parameters, c.checks = route, found.parameters, found.checks
	f := rt.function(route.pick())
	rt.begin(c, f, false)
	defer rt.record(c)
	if !rt.admit(c, found.checks) {
		return
	}
	c.path = route.functionPath(c.path)
	if route.Async {
		rt.serveAsync(c, f)
	} else {
		rt.serveFunction(c, f)
	}
}

const functionPrefix = "/fission-function/"

// serveByName serves <prefix><namespace>/<name>[/sub] and, for the default namespace, <prefix><name>[/sub].
func (rt *Router) serveByName(c *call) {
	names, prefixed := strings.CutPrefix(c.request.URL.Path, functionPrefix)
	first, rest, _ := strings.Cut(names, "/")
	second, _, _ := strings.Cut(rest, "/")
	key, segments := table.Key{Namespace: first, Name: second}, 3
	if c.trusted && prefixed && workflowOf(key) != "" {
		rt.serveTriggeredStart(c, key)
		return
	}
	f := rt.function(key)
	if f == nil && !c.trusted {
		f, segments = rt.function(table.Key{Namespace: "default", Name: first}), 2
	}
	if f == nil || !prefixed || !c.trusted && f.private.Load() {
		cause := "function " + key.String() + " does not exist"
		if target, err := api.ParseTarget(second); err == nil && target.Revision != 0 {
			cause = "revision " + key.String() + " is served only while a trigger pins it"
		}
		c.fail(&failure{http.StatusNotFound, "there is no such function", cause})
		return
	}
	rt.begin(c, f, c.trusted)
	defer rt.record(c)
	if !c.trusted && !rt.admit(c, rt.checksByName(f.key)) {
		return
	}
	c.path = dropSegments(c.path, segments)
	if c.trusted {
		rt.serveInMode(c, f)
	} else {
		rt.serveFunction(c, f)
	}
}

func (rt *Router) checksByName(key table.Key) access.Checks {
	rt.mu.RLock()
	defer rt.mu.RUnlock()
	return rt.access.ByName(key)
}

func (rt *Router) function(key table.Key) *function {
	rt.mu.RLock()
	defer rt.mu.RUnlock()
	return rt.functions[key]
}
