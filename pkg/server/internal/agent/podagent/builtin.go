package podagent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"fission.local/fission/internal/notify"
	"fission.local/fission/internal/procgroup"
	"fission.local/fission/internal/runtimes"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/agent"
	"fission.local/fission/pkg/server/internal/web"
)

// builtin is the runtime of a pod in which functions are the agent's own children.
type builtin struct {
	pod    *pod
	host   *agent.Host
	agent  *agent.Agent
	spares notify.Signal
	// explained counts the kills for memory that an error has been given for.
	explained atomic.Int64
	// ports has those that listen has opened.
	ports sync.Map
}

func newBuiltin(p *pod) (_ *builtin, err error) {
	b := &builtin{pod: p}
	config := agent.Config{
		Dir: p.location.code, OpenArchive: p.archives.open, Logs: b.log, Limits: p.settings.Limits,
		Variables: containerVariables(), Pod: p.location.name, Listen: b.listen, Changed: b.spares.Raise,
	}
	if p.settings.Data {
		config.DataDir = DataDir
	}
	if !p.settings.Shared {
		config.SecretsDir, config.ConfigsDir = p.location.secrets, p.location.configs
		// Functions written for Fission open their files there.
		config.CodeLinks = []string{filepath.Join(p.location.code, "deployarchive"), filepath.Join(p.location.code, "user")}
	}
	err = cmp.Or(p.location.removeTenantFiles(), supplyRoots(os.DirFS("/"), p.location.code, config.Variables))
	if err != nil {
		return nil, err
	}
	if b.host, err = agent.NewHost(config); err != nil {
		return nil, err
	}
	// The environment's variables have reached the container already.
	b.agent = b.host.NewAgent(&api.Environment{}, p.settings.Builtin)
	b.agent.KeepSpares(p.settings.Spares)
	return b, nil
}

func containerVariables() map[string]string {
	variables := map[string]string{}
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		variables[name] = value
	}
	if variables["HOME"] == "/" { // The image does not know our user.
		variables["HOME"] = os.TempDir()
	}
	return variables
}

// listen prefers the port that a function's Service leads to.
func (b *builtin) listen() (net.Listener, error) {
	network := "tcp4"
	if strings.Contains(b.pod.location.ip, ":") {
		network = "tcp"
	}
	listener, err := net.Listen(network, fmt.Sprintf(":%d", b.pod.location.runtimePort))
	if err != nil {
		listener, err = net.Listen(network, ":0")
	}
	if err == nil {
		b.ports.Store(listener.Addr().(*net.TCPAddr).AddrPort().Port(), true)
	}
	return listener, err
}

// checkPorts refuses a load while the pod's app has a port of its own, as for metrics. Its next instance would need it.
func (b *builtin) checkPorts() error {
	for _, address := range procgroup.ListeningInNetwork() {
		if _, ours := b.ports.Load(address.Port()); !ours && address.Port() != Port {
			return web.Errorf(http.StatusConflict, "the pod's app holds the port %d", address.Port())
		}
	}
	return nil
}

// log also prints, for kubectl and for the cluster's own collector.
func (b *builtin) log(lines []api.LogLine) {
	b.pod.output.add(lines)
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(line.Text + "\n")
	}
	fmt.Print(text.String())
}

func (b *builtin) run(ctx context.Context) {
	defer b.host.Close()
	if runtime := b.pod.settings.Builtin; lacksInterpreter(runtime) {
		b.pod.update(func(state *State) {
			state.Problem = fmt.Sprintf("the environment's image has no interpreter for the %s runtime on its PATH", runtime)
		})
	} else {
		b.awaitSpare(ctx)
	}
	<-ctx.Done()
}

// lacksInterpreter ignores compilers, as building is another pod's work.
func lacksInterpreter(runtime api.Builtin) bool {
	return runtimes.Get(runtime).Interpreter != nil && agent.CheckInstalled(runtime) != nil
}

func (b *builtin) awaitSpare(ctx context.Context) {
	for {
		next := b.spares.Next()
		ready, failure := b.agent.Ready()
		if ready || b.pod.settings.Spares == 0 {
			b.pod.measure()
			b.pod.update(func(state *State) { state.Ready, state.Problem = true, "" })
			return
		}
		if failure != nil {
			b.pod.update(func(state *State) { state.Problem = b.explain(failure.Error()) })
		}
		select {
		case <-next:
		case <-ctx.Done():
			return
		}
	}
}

func (b *builtin) load(ctx context.Context, request *LoadRequest) (*process, error) {
	single, hasApp := !b.pod.settings.Shared && !b.pod.settings.Data, b.pod.hasApp()
	if hasApp {
		if err := b.checkPorts(); err != nil {
			return nil, err
		}
	}
	if single {
		if err := b.pod.location.recordTenant(request.Load.Key.Namespace); err != nil {
			return nil, err
		}
	}
	instance, err := b.agent.Load(ctx, request.ID, request.Load)
	if err != nil {
		err = errors.New(b.explain(err.Error()))
		if single && !hasApp { // The next function must not find these.
			err = errors.Join(err, b.pod.location.removeTenantFiles())
		}
		return nil, err
	}
	if request.Stays {
		b.agent.KeepOnlyTemplates()
	} else if single {
		b.agent.KeepSpares(0)
	}
	address, err := netip.ParseAddrPort(instance.Address)
	if err != nil {
		instance.Stop()
		return nil, err
	}
	wait := func() string { return b.explain(instance.Cause()) }
	return &process{
		port: int(address.Port()), requests: instance.Requests, startup: instance.Startup, shape: instance.Shape,
		stop: instance.Stop, wait: wait,
	}, nil
}

// explain names memory as the cause of an exit, if the kernel has killed a process for that since the last call.
func (b *builtin) explain(cause string) string {
	if int64(oomKills()) <= b.explained.Load() || !strings.Contains(cause, "SIGKILL") {
		return cause
	}
	b.explained.Add(1)
	if limit := b.pod.settings.MemoryLimit; limit != "" {
		return fmt.Sprintf("the function ran out of memory (its pod's limit is %s; --maxmemory raises it): %s", limit, cause)
	}
	return "the function ran out of memory (its node had none left): " + cause
}
