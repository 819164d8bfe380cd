package server

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/apiserver"
	"fission.local/fission/pkg/server/internal/appdata/dataapi"
	"fission.local/fission/pkg/server/internal/background/runintake"
	"fission.local/fission/pkg/server/internal/background/trigger"
	"fission.local/fission/pkg/server/internal/background/trigger/queue"
	"fission.local/fission/pkg/server/internal/builder"
	"fission.local/fission/pkg/server/internal/controller"
	"fission.local/fission/pkg/server/internal/controller/revision"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/executor"
	"fission.local/fission/pkg/server/internal/https"
	"fission.local/fission/pkg/server/internal/observe/logs"
	"fission.local/fission/pkg/server/internal/observe/metrics"
	"fission.local/fission/pkg/server/internal/observe/requests"
	"fission.local/fission/pkg/server/internal/observe/telemetry"
	"fission.local/fission/pkg/server/internal/router"
	"fission.local/fission/pkg/server/internal/router/access"
	"fission.local/fission/pkg/server/internal/router/archivelink"
	"fission.local/fission/pkg/server/internal/router/site"
	"fission.local/fission/pkg/server/internal/storage/archive"
	"fission.local/fission/pkg/server/internal/storage/statefile"
	"fission.local/fission/pkg/server/internal/storage/store"
	"fission.local/fission/pkg/server/internal/table"
	"fission.local/fission/pkg/server/internal/web"
)

// installation is what every component knows, on either backend.
type installation struct {
	Settings // With the default limits filled in.
	// The components' addresses, each with the internal token. Router is the internal listener.
	controller, executor, router web.Peer
	// stateSecret is what the tokens of keyed state come from. It outlasts a restart.
	stateSecret string
	// local is set for a cluster on the user's own machine.
	local bool
	// publicAddress is where an embedded server's router listens.
	publicAddress string
	// siteFolder is where a router keeps the files of sites, or "" for the temporary folder.
	siteFolder string
	// metrics is nil if nobody scrapes them.
	metrics   *metrics.Registry
	telemetry *telemetry.Telemetry
}

const (
	healthPath = "/healthz"
	// controlGrace lets writes that are under way finish at a shutdown.
	controlGrace = 10 * time.Second
)

// serveMetrics returns a registry that is served at an address until ctx ends, or nil for no address.
func serveMetrics(ctx context.Context, address string) (*metrics.Registry, error) {
	if address == "" {
		return nil, nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("serving metrics: %w; choose another --metrics-address", err)
	}
	registry := metrics.NewRegistry()
	go func() {
		if err := registry.Serve(ctx, listener); err != nil {
			slog.Error("serving metrics", "error", err)
		}
	}()
	return registry, nil
}

func healthy(http.ResponseWriter, *http.Request) {}

// controllerParts is what the controller takes from its backend.
type controllerParts struct {
	storage
	info     api.ServerInfo
	listener net.Listener
	apiToken string
	store    store.Store
	cache    *store.Cache
	policy   driver.Policy
	builder  driver.Builder
	volumes  dataapi.Volumes
	watches  trigger.Runner[*api.KubernetesWatchTrigger]
	// toRouter, if set, carries the triggers' calls in place of the network.
	toRouter http.RoundTripper
	// keepWaiting, if set, replaces controlGrace for the API's requests, among which are the calls of "fn test".
	keepWaiting web.KeepWaiting
	// reconcilers are the backend's own, and run beside the controller.
	reconcilers []func(context.Context) error
}

// runController serves the API, and does the work that goes on behind it, until ctx ends.
func (in installation) runController(ctx context.Context, parts controllerParts) error {
	builds, err := builder.New(builder.Config{
		Store: parts.store, Cache: parts.cache, Archives: parts.archives, Driver: parts.builder, Policy: parts.policy,
		Limits: in.Limits, Dir: filepath.Join(parts.dir, buildsFolder), Bucket: parts.bucket.Folder(buildsFolder),
	})
	if err != nil {
		return err
	}
	certificates, err := in.newCertificates(parts)
	if err != nil {
		return err
	}
	parts.policy = https.Policy{Policy: parts.policy, Settings: in.HTTPS}
	team, teamRoutes, err := openTeam(parts)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	background := func(work func(context.Context)) {
		group.Go(func() error { work(ctx); return nil })
	}
	revisions := revision.NewRecorder(parts.store, parts.cache)
	revisions.InUse = func(r *api.FunctionRevision) bool {
		return parts.calls.NeedsRevision(r) || parts.runs.NeedsRevision(r)
	}
	state := in.newState(parts, revisions.InUse)
	defer state.Store.Close()
	control := controller.New(controller.Config{
		Info: parts.info, Limits: in.Limits, WorkflowURL: in.WorkflowURL,
		Store: parts.store, Cache: parts.cache, CountCalls: parts.calls.Counts,
		Policy:   controller.TriggerPolicy{Policy: parts.policy, Watches: parts.watches, Brokers: in.brokers()},
		Archives: parts.archives, Logs: parts.logs, Revisions: revisions, Builder: builds,
		Publisher: executor.Client{Peer: in.executor}, Executor: in.executor, Router: in.router,
		Journal: statefile.File{Folder: parts.files, Name: journalFile}, State: state,
	})
	builds.Variables = control.BuildVariables
	control.Register(in.metrics)
	for _, reconcile := range parts.reconcilers {
		group.Go(func() error { return reconcile(ctx) })
	}
	background(func(ctx context.Context) {
		control.Recover(ctx) // First, or half of an interrupted change could become a revision.
		revisions.Run(ctx)
	})
	control.PurgeState(ctx)
	background(control.MarkProtected)
	background(control.RevokeEnvFiles)
	for _, mirror := range parts.mirrors {
		background(mirror)
	}
	background(builds.Run)
	background(certificates.Run)
	background(control.RebuildOutdated)
	background(control.MarkUnaccepted)
	background(func(ctx context.Context) { parts.archives.Collect(ctx, parts.cache) })

	queues := in.startTriggers(ctx, group, parts)
	defer queues.Close()
	data := dataapi.Service{Volumes: parts.volumes, Cache: parts.cache, Restart: dataapi.RestartThrough(in.executor)}
	sites := site.Exporter{Open: parts.archives.Open, Cache: parts.cache, Limits: in.Limits}
	handler := apiserver.New(apiserver.Tokens{User: parts.apiToken, Component: in.controller.Token, Team: team},
		data.Routes(ctx), teamRoutes, parts.runs.Routes(ctx), runintake.Routes(parts.runs), state.Routes(),
		control.Routes(ctx), queues.Routes(ctx), certificates.Routes(ctx), parts.calls.Routes(), apiserver.Routes{
			"GET " + healthPath:           http.HandlerFunc(healthy),
			"GET " + archive.LinkPath:     web.Handler(parts.archives.ServeLink),
			archivelink.Pattern:           control.ForHolders(archivelink.Make(in.controller.Token)),
			"POST " + site.ExportPath:     web.Handler(sites.Export),
			"POST " + logs.IntakePath:     web.Handler(parts.logs.Intake),
			"POST " + requests.IntakePath: web.Handler(parts.records.Intake),
			"GET /v2/requests/{id}":       web.Handler(parts.records.Inspect),
		})
	if parts.keepWaiting == nil {
		parts.keepWaiting = web.Within(controlGrace)
	}
	group.Go(func() error { return web.ServeAndDrain(ctx, parts.listener, handler, parts.keepWaiting) })
	return group.Wait()
}

func (in installation) newExecutor(
	s store.Store, cache *store.Cache, d driver.Driver, keepNamedPools bool,
) *executor.Executor {
	return executor.New(executor.Config{
		Store: s, Cache: cache, Driver: d, Metrics: in.metrics, KeptBytes: in.Limits.KeptBytes,
		PoolIdle: time.Duration(in.Limits.PoolIdleSeconds) * time.Second, KeepNamedPools: keepNamedPools,
		Variables: func(namespace string) []api.EnvVar {
			return slices.Concat(queue.Variables(in.controller, namespace), router.Variables(in.router, namespace),
				runintake.Variables(in.controller, namespace))
		},
		LoginSecret: in.loginSecret(), Token: in.executor.Token, State: in.grantState,
	})
}

// runExecutor runs an executor until ctx ends. Mux may hold routes of its driver's.
func (in installation) runExecutor(
	ctx context.Context, e *executor.Executor, listener net.Listener, mux *http.ServeMux,
) error {
	mux.HandleFunc("GET "+healthPath, func(w http.ResponseWriter, _ *http.Request) {
		select {
		case <-e.Ready():
		default:
			http.Error(w, "the executor is adopting what is running", http.StatusServiceUnavailable)
		}
	})
	mux.Handle("/", e.Handler(in.executor.Token))
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return e.Run(ctx) })
	group.Go(func() error { return web.Serve(ctx, listener, mux, time.Second) })
	return group.Wait()
}

// routerParts is what a router takes from its backend.
type routerParts struct {
	// public is nil if the backend calls servePublic itself.
	public, internal net.Listener
	secure           *securePort
	// linger is how long a router that was told to stop must have had no request before it stops
	// listening, and keepWaiting how long those in flight then get.
	linger      time.Duration
	keepWaiting web.KeepWaiting
}

// servesFunctionURLs reports whether a developer at this machine can call /fission-function/ without a credential.
func (in installation) servesFunctionURLs() bool { return in.local && !in.Exposed && !in.RoutesOnly }

// newRouter takes the guard that says where the routes' issuers may be.
func (in installation) newRouter(name string, guard archive.Guard, calls router.CallStore) *router.Router {
	proxies := access.NewProxies(in.TrustedProxies, in.Exposed)
	config := router.Config{
		Name: name, LocalFunctionURLs: in.servesFunctionURLs(), Proxies: proxies, MaxWaiting: in.Limits.WaitingRequests,
		Connect: func(ctx context.Context) (*table.RouterEnd, error) { return table.Dial(ctx, in.executor, name) },
		Fetch:   guard.Get, Metrics: in.metrics,
		Calls: calls, MaxCallBytes: in.Limits.MessageBytes, ArchiveLinks: archivelink.Serve(in.controller),
		Recorder: requests.NewRecorder(name, in.controller), Telemetry: in.telemetry,
		Sites: site.NewCache(site.From(in.controller), in.siteFolder), Controller: in.controller,
	}
	if in.RouterLogin != "" {
		config.Login = access.NewLogin(in.router.Token)
	}
	return router.New(config)
}

// runRouter serves until ctx ends, and returns once it has drained. It follows the
// executor until then, as the requests that are still waiting need instances.
func (in installation) runRouter(ctx context.Context, rt *router.Router, parts routerParts) error {
	var recording sync.WaitGroup
	defer recording.Wait()
	following, stopFollowing := context.WithCancel(context.WithoutCancel(ctx))
	defer stopFollowing()
	go rt.Follow(following)
	recording.Go(func() { rt.SendRecords(following) })

	defer rt.CloseWebSockets()
	accepting, stopAccepting := context.WithCancel(following)
	defer stopAccepting()
	defer context.AfterFunc(ctx, func() {
		rt.Leave(parts.linger)
		stopAccepting()
	})()
	group, accepting := errgroup.WithContext(accepting)
	group.Go(func() error {
		return web.ServeAndDrain(accepting, parts.internal, rt.Internal(in.router.Token), parts.keepWaiting)
	})
	if parts.public != nil {
		group.Go(func() error {
			return in.servePublic(accepting, rt, parts.public, parts.secure, rt.Public(), parts.keepWaiting)
		})
	}
	return group.Wait()
}

func awaitTable(ctx context.Context, rt *router.Router) {
	select {
	case <-rt.Ready():
	case <-ctx.Done():
	}
}
