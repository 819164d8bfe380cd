package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"k8s.io/klog/v2"

	"fission.local/fission/internal/kube"
	"fission.local/fission/internal/runtimes/apphost"
	"fission.local/fission/internal/runtimes/binary"
	"fission.local/fission/internal/runtimes/phphost"
	"fission.local/fission/internal/runtimes/taskhost"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/agent/podagent"
	"fission.local/fission/pkg/server/internal/appdata/datapod"
	"fission.local/fission/pkg/server/internal/background/async"
	"fission.local/fission/pkg/server/internal/background/trigger/watcher"
	"fission.local/fission/pkg/server/internal/builder/buildpod"
	"fission.local/fission/pkg/server/internal/cluster/incluster"
	"fission.local/fission/pkg/server/internal/cluster/ingress"
	"fission.local/fission/pkg/server/internal/cluster/lostnodes"
	"fission.local/fission/pkg/server/internal/driver/pod"
	"fission.local/fission/pkg/server/internal/driver/pod/podspec"
	"fission.local/fission/pkg/server/internal/observe/logs"
	"fission.local/fission/pkg/server/internal/observe/metrics"
	"fission.local/fission/pkg/server/internal/observe/telemetry"
	"fission.local/fission/pkg/server/internal/storage/archive"
	"fission.local/fission/pkg/server/internal/storage/statefile"
	"fission.local/fission/pkg/server/internal/storage/store"
	"fission.local/fission/pkg/server/internal/storage/store/kubestore"
	"fission.local/fission/pkg/server/internal/web"
)

// Where the manifests mount a control pod's files.
const (
	configFolder = "/etc/fission"
	dataFolder   = "/var/lib/fission"
)

const (
	// routerLinger is a time without requests that shows that Kubernetes has stopped sending a router connections.
	routerLinger = 4 * time.Second
	// routerGrace and the longest wait for that together stay within the pod's termination grace period.
	routerGrace = 6 * time.Minute
)

// RunInPod is the program inside a pod. The first argument names its role: a component,
// or one of the jobs that the program has in a function's pod.
func RunInPod(ctx context.Context, args []string) error {
	if len(args) == 0 {
		return errors.New("this command is for the pods of an installation to run")
	}
	run, known := map[string]func(controlPod, context.Context) error{
		kube.Controller: controlPod.runController,
		kube.Executor:   controlPod.runExecutor,
		kube.Router:     controlPod.runRouter,
	}[args[0]]
	switch {
	case args[0] == buildpod.Role:
		return buildpod.Main(ctx, args[1:])
	case args[0] == datapod.Role:
		return datapod.Main(ctx, args[1:])
	case args[0] == kube.StorageJob && len(args) == 2:
		return runStorageJob(ctx, args[1])
	case args[0] == apphost.Role:
		return apphost.Main()
	case args[0] == phphost.Role && len(args) == 2:
		return phphost.Main(ctx, args[1])
	case args[0] == taskhost.Role:
		return taskhost.Main()
	case args[0] == binary.Role:
		return binary.Main(ctx)
	case !known:
		return podagent.Main(ctx, args)
	}
	slog.SetDefault(slog.New(slog.NewJSONHandler(os.Stderr, nil)))
	klog.SetSlogLogger(slog.Default())
	self := controlPod{component: args[0]}
	text, err := os.ReadFile(filepath.Join(configFolder, "config.json"))
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, &self.ClusterConfig); err != nil {
		return err
	}
	self.Limits = self.Limits.WithDefaults()
	if self.name, err = os.Hostname(); err != nil {
		return err
	}
	if self.metrics, err = serveMetrics(context.WithoutCancel(ctx), fmt.Sprintf(":%d", kube.MetricsPort)); err != nil {
		return err
	}
	self.telemetry = telemetry.Start(ctx, os.Getenv(kube.TelemetryVariable))
	defer self.telemetry.Stop()
	if err := run(self, ctx); ctx.Err() == nil {
		return err
	}
	return nil
}

// controlPod is the pod of one component.
type controlPod struct {
	ClusterConfig
	component, name string
	metrics         *metrics.Registry
	telemetry       *telemetry.Telemetry
}

func (p controlPod) installation(token []byte) installation {
	peer := func(url string) web.Peer { return web.Peer{URL: url, Token: string(token)} }
	return installation{
		Settings: p.Settings, metrics: p.metrics, controller: peer(p.ControllerURL), executor: peer(p.ExecutorURL),
		router: peer(p.RouterURL), local: p.Local, telemetry: p.telemetry, stateSecret: string(token),
	}
}

func (p controlPod) image() podspec.Image {
	return podspec.Image{
		Name: p.Image, PullPolicy: "IfNotPresent", PullSecret: p.ImagePullSecret, NodeFolder: p.NodeFolder,
	}
}

func mountedToken() ([]byte, error) {
	return os.ReadFile(filepath.Join(configFolder, kube.InternalToken))
}

func listenOn(port int) (net.Listener, error) { return net.Listen("tcp", fmt.Sprintf(":%d", port)) }

func (p controlPod) cluster() podspec.Cluster {
	cluster := podspec.Cluster{AssignsUsers: p.OpenShift, AvoidsLostNodes: p.HA, MayGrow: !p.Local}
	if p.Local {
		cluster.StartsAtOnce = runtime.NumCPU() // All nodes share this machine's.
	}
	return cluster
}

// openStore returns once it has read every object.
func openStore(ctx context.Context, client *kube.Client) (store.Store, *store.Cache, error) {
	objects := kubestore.New(client)
	cache, err := store.NewCache(ctx, objects)
	return objects, cache, err
}

func (p controlPod) runController(ctx context.Context) error {
	if err := incluster.TrustPublicRoots(); err != nil {
		return err
	}
	return p.runAlone(ctx, kube.ControllerPort, p.leadControllers)
}

func (p controlPod) leadControllers(ctx context.Context, client *kube.Client, port int) error {
	objects, cache, err := openStore(ctx, client)
	if err != nil {
		return err
	}
	var shared shared
	if p.HA {
		// What an earlier run of this container left is out of date, if another replica has led since.
		leftovers, _ := filepath.Glob(filepath.Join(dataFolder, "*"))
		for _, path := range leftovers {
			_ = os.RemoveAll(path)
		}
		if shared, err = p.openShared(ctx, client); err != nil {
			return err
		}
		shared.cluster.Leads = p.election(client).Held
		// "fission install" has claimed the prefix by now. Manifests that another tool applies come without that step.
		claim := PrefixClaim{InUse: len(store.All[*api.Function](cache)) > 0}
		if err := claim.apply(shared.bucket); err != nil {
			return err
		}
	}
	// Manifests that were applied by another tool came without the tokens.
	tokens, err := client.EnsureTokens(ctx)
	if err != nil {
		return err
	}
	in := p.installation(tokens.Data[kube.InternalToken])
	self := fmt.Sprintf("http://%s:%d", p.name, kube.ControllerPort)
	own := incluster.OwnAddresses(ctx, p.ControllerURL, p.ExecutorURL, p.RouterURL, client.Host(), self)
	data, err := in.openStorage(ctx, dataFolder, shared, cache, archive.Guard{Own: own})
	if err != nil {
		return err
	}
	defer data.calls.Close()
	defer data.runs.Close()
	builds, err := buildpod.Start(ctx, buildpod.Config{
		Client: client, Image: p.image(), Token: in.controller.Token, OpenArchive: data.archives.Open, Limits: p.Limits,
		Cluster: p.cluster(), Variables: p.buildVariables(),
	})
	if err != nil {
		return err
	}
	listener, err := listenOn(port)
	if err != nil {
		return err
	}
	return in.runController(ctx, controllerParts{
		storage: data, listener: listener, apiToken: string(tokens.Data[kube.APIToken]),
		store: objects, cache: cache, policy: pod.Policy{}, builder: builds,
		volumes: datapod.Volumes{Client: client, Image: p.image(), Cluster: p.cluster()},
		info:    api.ServerInfo{Backend: "kubernetes", RunsImages: true, Settings: in.describe()},
		watches: watcher.Watcher{Kube: client, AnyNamespace: p.WatchAnyNamespace, Memory: &watcher.Memory{
			File: statefile.File{Folder: data.files, Name: watchesFile}, Cache: cache,
		}},
		reconcilers: []func(context.Context) error{
			func(ctx context.Context) error { return ingress.Run(ctx, client, objects, cache) },
		},
	})
}

func (p controlPod) runExecutor(ctx context.Context) error {
	if !p.HA {
		return p.runAlone(ctx, kube.ExecutorPort, p.leadExecutors)
	}
	client, err := kube.InCluster()
	if err != nil {
		return err
	}
	renewals, err := lostnodes.Watch(ctx, client)
	if err != nil {
		return err
	}
	return p.runAlone(ctx, kube.ExecutorPort, func(ctx context.Context, client *kube.Client, port int) error {
		go lostnodes.Evict(ctx, client, renewals)
		return p.leadExecutors(ctx, client, port)
	})
}

func (p controlPod) leadExecutors(ctx context.Context, client *kube.Client, port int) error {
	token, err := mountedToken()
	if err != nil {
		return err
	}
	objects, cache, err := openStore(ctx, client)
	if err != nil {
		return err
	}
	in := p.installation(token)
	pods := pod.New(pod.Config{
		Client: client, Image: p.image(), Token: string(token), URL: p.ExecutorURL, Limits: p.Limits,
		Cluster: p.cluster(), Isolated: !p.Local, StateURL: in.controller.URL,
		Logs: logs.Ship(ctx, in.controller),
		Link: func(code api.Archive) string { return archive.Link(in.controller, code) },
	})
	if !p.Local {
		go incluster.Isolate(ctx, client, cache)
	}
	listener, err := listenOn(port)
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle(podagent.AnnouncePath, pods.Announcements())
	return in.runExecutor(ctx, in.newExecutor(objects, cache, pods, true), listener, mux)
}

func (p controlPod) runRouter(ctx context.Context) error {
	token, err := mountedToken()
	if err != nil {
		return err
	}
	if err := incluster.TrustPublicRoots(); err != nil {
		return err
	}
	if err := incluster.StopPreempting(); err != nil {
		slog.Info("the kernel keeps its usual scheduling, which is slower under load", "error", err)
	}
	parts := routerParts{linger: routerLinger, keepWaiting: web.Within(routerGrace)}
	if parts.public, err = listenOn(kube.RouterPort); err != nil {
		return err
	}
	if parts.internal, err = listenOn(kube.RouterInternalPort); err != nil {
		return err
	}
	in := p.installation(token)
	if parts.secure, err = in.secureInPod(ctx); err != nil {
		return err
	}
	return in.runRouter(ctx, in.newRouter(p.name, archive.Guard{}, async.Client{Peer: in.controller}), parts)
}
