// Package podagent is this program inside a function's pod. It runs a built-in runtime as
// PID 1, or as a sidecar of another image, and does what the executor asks of the pod.
package podagent

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"strconv"
	"sync"
	"time"

	"fission.local/fission/internal/pack"
	"fission.local/fission/internal/procgroup"
	"fission.local/fission/pkg/server/internal/web"
)

// Main takes the role that its first argument names. An agent goes on after ctx
// has ended, until its instances have been drained.
func Main(ctx context.Context, args []string) error {
	switch {
	case len(args) == 2 && args[0] == InstallRole:
		return install(args[1])
	case len(args) == 2 && args[0] == Role:
		var settings Settings
		if err := json.Unmarshal([]byte(args[1]), &settings); err != nil {
			return fmt.Errorf("reading the agent's settings: %w", err)
		}
		return runInPod(ctx, settings)
	}
	return fmt.Errorf("%q is not a role that this program has in a pod", args)
}

func install(path string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	from, err := os.Open(self)
	if err != nil {
		return err
	}
	defer from.Close()
	return pack.WriteFile(path, from, 0o755)
}

func runInPod(ctx context.Context, settings Settings) error {
	listener, err := net.Listen("tcp", ":"+strconv.Itoa(Port))
	if err != nil {
		return err
	}
	if os.Getpid() == 1 {
		go procgroup.ReapOrphans()
	}
	if settings.Builtin == "" && settings.ContainerPort == 0 {
		go ignoreWebSocketEvents()
	}
	return run(ctx, listener, settings, location{
		name: os.Getenv(PodNameVariable), uid: os.Getenv(PodUIDVariable), ip: os.Getenv(PodIPVariable),
		code: CodeDir, secrets: SecretsDir, configs: ConfigsDir, runtimePort: RuntimePort,
	})
}

// location describes the pod that an agent runs in.
type location struct {
	name, uid, ip          string
	code, secrets, configs string
	runtimePort            int
}

func run(ctx context.Context, listener net.Listener, settings Settings, at location) error {
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	var group sync.WaitGroup
	defer group.Wait()
	defer end()

	key, err := newLoadKey()
	if err != nil {
		return err
	}
	p := newPod(settings, at)
	p.loadKey, p.state.LoadKey = key, key.PublicKey().Bytes()
	if settings.Builtin == "" {
		p.runtime = newSidecar(p)
	} else {
		builtin, err := newBuiltin(p)
		if err != nil {
			return err
		}
		p.runtime = builtin
	}
	group.Go(func() { p.runtime.run(life) })
	group.Go(func() { announce(life, settings.Executor, at.uid) })
	group.Go(func() {
		defer end()
		p.drain(ctx, life)
	})
	return web.Serve(life, listener, p.handler(life), time.Second)
}

// announce gives up soon: the executor dials again by itself, only later.
func announce(ctx context.Context, executor, uid string) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	_ = web.Peer{URL: executor}.Call(ctx, http.MethodPost, AnnouncePath, uid, nil)
}
