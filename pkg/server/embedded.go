package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/appdata/dataapi"
	"fission.local/fission/pkg/server/internal/background/async"
	"fission.local/fission/pkg/server/internal/background/trigger/watcher"
	"fission.local/fission/pkg/server/internal/background/workflow"
	"fission.local/fission/pkg/server/internal/builder/buildprocess"
	"fission.local/fission/pkg/server/internal/driver/process"
	"fission.local/fission/pkg/server/internal/observe/telemetry"
	"fission.local/fission/pkg/server/internal/storage/archive"
	"fission.local/fission/pkg/server/internal/storage/store"
	"fission.local/fission/pkg/server/internal/storage/store/boltstore"
	"fission.local/fission/pkg/server/internal/web"
)

// appDataFolder holds the lasting folders of apps.
const appDataFolder = "apps"

// EmbeddedServer runs every component in this process, and logs through the default slog logger.
type EmbeddedServer struct {
	Config EmbeddedConfig
	// Listener is a TCP listener, which takes the place of the config's RouterAddress. Run closes it.
	Listener net.Listener
	// HTTPSListener is needed if the config has HTTPS on. Run closes it.
	HTTPSListener net.Listener
	// APIListener and Token, if set, replace a free port on loopback and a new token. Run closes the first.
	APIListener net.Listener
	Token       string
	// Ready is called once all the components serve.
	Ready func(Endpoints)
	// Hurry, once closed, keeps Run from waiting for requests in flight when it stops.
	Hurry <-chan struct{}
}

// Run serves until ctx ends. The requests in flight then get until their functions' timeout.
func (s EmbeddedServer) Run(ctx context.Context) error {
	config := s.Config
	ports, err := s.listen()
	defer ports.close()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(config.Dir, 0o700); err != nil {
		return err
	}
	objects, err := boltstore.Open(filepath.Join(config.Dir, "state.db"))
	if err != nil {
		return err
	}
	defer objects.Close()

	running, stopRunning := context.WithCancel(context.WithoutCancel(ctx))
	defer stopRunning()
	in, endpoints := ports.installation(config.Settings)
	in.siteFolder = config.Dir
	if in.stateSecret, err = lastingSecret(config.Dir); err != nil {
		return err
	}
	endpoints.Token = cmp.Or(s.Token, endpoints.Token)
	if in.metrics, err = serveMetrics(running, config.MetricsAddress); err != nil {
		return err
	}
	in.telemetry = telemetry.Start(running, config.Telemetry)
	defer in.telemetry.Stop()
	parts, processes, err := in.embeddedParts(running, config, objects, ports)
	if err != nil {
		return err
	}
	parts.apiToken = endpoints.Token
	defer parts.calls.Close() // The router still stores calls while the controller stops.
	defer parts.runs.Close()
	e := in.newExecutor(objects, parts.cache, processes, false)
	rt := in.newRouter("embedded", ports.guard(), async.Local{Calls: parts.calls})
	parts.toRouter = web.Direct{
		Handler: rt.Internal(in.router.Token), BodyBytes: max(in.Limits.MessageBytes+1, workflow.AnswerBytes),
	}
	callers := &drain{router: rt, hurry: s.Hurry}
	parts.keepWaiting = callers.keepWaiting
	public := callers.count(rt.Public())
	return stopInOrder(ctx,
		func(ctx context.Context) error {
			select {
			case <-rt.Ready():
				s.Ready(endpoints)
			case <-ctx.Done():
			}
			<-ctx.Done()
			if errors.Is(context.Cause(ctx), ErrReplaced) {
				callers.prepareHandover()
			}
			return nil
		},
		func(ctx context.Context) error {
			return in.servePublic(ctx, rt, ports.public, in.secure(running, ports.secure), public, callers.keepWaitingForPublic)
		},
		// Each needs the next in order to drain, since functions publish to topics and call other functions.
		func(ctx context.Context) error {
			awaitTable(ctx, rt) // The controller begins by checking every object, which would delay the table.
			return in.runController(ctx, parts)
		},
		func(ctx context.Context) error {
			return in.runRouter(ctx, rt, routerParts{internal: ports.router, keepWaiting: callers.keepWaiting})
		},
		func(ctx context.Context) error {
			defer processes.Wait()
			return in.runExecutor(ctx, e, ports.executor, http.NewServeMux())
		},
	)
}

func (in installation) embeddedParts(
	ctx context.Context, config EmbeddedConfig, objects store.Store, ports embeddedPorts,
) (controllerParts, *process.Driver, error) {
	dir := config.Dir
	confinement, err := config.confinement()
	if err != nil {
		return controllerParts{}, nil, err
	}
	cache, err := store.NewCache(ctx, objects)
	if err != nil {
		return controllerParts{}, nil, err
	}
	files, err := in.openStorage(ctx, dir, shared{}, cache, ports.guard())
	if err != nil {
		return controllerParts{}, nil, err
	}
	processes := process.New(process.Config{
		Dir: filepath.Join(dir, "run"), OpenArchive: files.archives.Open, Logs: files.logs.Append, Limits: in.Limits,
		DataDir: filepath.Join(dir, appDataFolder), Confinement: confinement, Protected: isProtectedIn(cache),
	})
	builds, err := buildprocess.New(buildprocess.Config{
		Dir: filepath.Join(dir, "building"), OpenArchive: files.archives.Open, Policy: processes, Limits: in.Limits,
		List: processes.ListBuild, Variables: in.buildVariables(), Confinement: confinement,
	})
	info := api.ServerInfo{Backend: "embedded", Settings: in.describe(), Confinement: api.Confinement(confinement.Level())}
	return controllerParts{
		storage: files, listener: ports.controller, store: objects, cache: cache, policy: processes, builder: builds,
		info: info, watches: watcher.Unavailable{},
		volumes: dataapi.Local(filepath.Join(dir, appDataFolder)),
	}, processes, err
}

// embeddedPorts are an embedded server's listeners. The components talk over HTTP as they
// do between pods, so that one code path serves both backends. Only background work takes short cuts.
type embeddedPorts struct {
	public, secure, controller, executor, router net.Listener
}

func (s EmbeddedServer) listen() (ports embeddedPorts, err error) {
	listen := func() net.Listener {
		listener, listenErr := net.Listen("tcp", "127.0.0.1:0")
		err = errors.Join(err, listenErr)
		return listener
	}
	ports = embeddedPorts{s.Listener, s.HTTPSListener, s.APIListener, listen(), listen()}
	if ports.controller == nil {
		ports.controller = listen()
	}
	return ports, err
}

func (p embeddedPorts) close() {
	for _, listener := range []net.Listener{p.public, p.secure, p.controller, p.executor, p.router} {
		if listener != nil {
			_ = listener.Close()
		}
	}
}

func addressOf(listener net.Listener) netip.AddrPort {
	address := listener.Addr().(*net.TCPAddr).AddrPort()
	if address.Addr().IsUnspecified() {
		return netip.AddrPortFrom(netip.MustParseAddr("127.0.0.1"), address.Port())
	}
	return netip.AddrPortFrom(address.Addr().Unmap(), address.Port())
}

func (p embeddedPorts) guard() archive.Guard {
	private := []netip.AddrPort{addressOf(p.controller), addressOf(p.executor), addressOf(p.router)}
	return archive.Guard{AllowLoopback: true, Own: private}
}

func (p embeddedPorts) installation(settings Settings) (installation, Endpoints) {
	settings.Limits = settings.Limits.WithDefaults()
	settings.Exposed = !p.public.Addr().(*net.TCPAddr).IP.IsLoopback()
	token := rand.Text()
	peer := func(listener net.Listener) web.Peer {
		return web.Peer{URL: "http://" + addressOf(listener).String(), Token: token}
	}
	in := installation{
		Settings: settings, controller: peer(p.controller), executor: peer(p.executor), router: peer(p.router), local: true,
		publicAddress: p.public.Addr().String(),
	}
	return in, Endpoints{RouterURL: peer(p.public).URL, ControllerURL: in.controller.URL, Token: rand.Text()}
}
