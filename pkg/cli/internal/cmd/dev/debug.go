package dev

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os/exec"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"

	"fission.local/fission/internal/runtimes"
	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/server/api"
)

// debugPort is where an editor attaches to one function. It leads to the port of the instance that serves: each
// save has a port of its own, since its instance starts while the last one still runs.
type debugPort struct {
	listener net.Listener
	serving  atomic.Int64
}

var errDebugNeedsEmbedded = errors.New("--debug works only on an embedded cluster, and this one is on Kubernetes\n" +
	"Start one beside it with: FISSION_HOME=~/.fission-debug fission dev --debug --driver embedded")

func (s *session) checkDebugging(ctx context.Context) error {
	client, err := s.Client(ctx)
	if err != nil {
		return err
	}
	info, err := client.Info(ctx)
	if err == nil && info.Backend != "embedded" {
		return errDebugNeedsEmbedded
	}
	return err
}

// enableDebugging changes a save's objects. Call what it returns once they serve.
func (s *session) enableDebugging(ctx context.Context, directory *specdir.Directory) (serving func(), _ error) {
	chosen := map[*debugPort]int{}
	for _, fn := range specdir.Objects[*api.Function](directory) {
		pkg, source := directory.SourceOf(fn)
		if source == "" {
			continue
		}
		port, err := s.debugPortOf(ctx, directory, fn)
		if err != nil {
			return nil, err
		}
		if port == nil {
			continue
		}
		free, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		chosen[port] = free.Addr().(*net.TCPAddr).Port
		_ = free.Close()
		fn.Spec.Debug = (api.Debug{Port: chosen[port], Source: source})
		if !pkg.Spec.Source.Empty() {
			pkg.Spec.DebugSource = source
		}
	}
	return func() {
		for port, number := range chosen {
			port.serving.Store(int64(number))
		}
	}, nil
}

// debugPortOf is nil for a function that no debugger can attach to, of which it tells once.
func (s *session) debugPortOf(ctx context.Context, directory *specdir.Directory, fn *api.Function) (*debugPort, error) {
	key := api.KeyOf(fn)
	if port, known := s.debugPorts[key]; known {
		return port, nil
	}
	environment, err := s.environmentOf(ctx, directory, fn)
	if err != nil {
		return nil, err
	}
	debugger := runtimes.Get(environment.Spec.Runtime.Builtin).Debugger
	if debugger.Name == "" || fn.Spec.Command != "" {
		s.IO.Warnf("no debugger can attach to %s: that needs the built-in runtime for Node, Python or Go, "+
			"and an entrypoint in place of a command", fn.Name)
		s.debugPorts[key] = nil
		return nil, nil
	}
	if _, err := exec.LookPath(debugger.Program); err != nil && debugger.Program != "" {
		return nil, fmt.Errorf("%s is not on PATH; get it with: %s", debugger.Name, debugger.Install)
	}
	port := &debugPort{}
	for number := cmp.Or(s.chosenDebugPort, debugger.Port); port.listener == nil; number++ {
		if port.listener, err = net.Listen("tcp", fmt.Sprint("127.0.0.1:", number)); err != nil &&
			(number > debugger.Port+100 || s.chosenDebugPort != 0) {
			return nil, err
		}
	}
	s.debugPorts[key] = port
	context.AfterFunc(ctx, func() { _ = port.listener.Close() })
	go port.forward()
	s.say("%s attach to %s with %s at %s", term.Green("●"), fn.Name, debugger.Name, port.listener.Addr())
	return port, nil
}

func (s *session) environmentOf(
	ctx context.Context, directory *specdir.Directory, fn *api.Function,
) (*api.Environment, error) {
	wanted := fn.Spec.Environment
	for _, environment := range specdir.Objects[*api.Environment](directory) {
		if environment.Namespace == wanted.Namespace && environment.Name == wanted.Name {
			return environment, nil
		}
	}
	client, err := s.Client(ctx)
	if err != nil {
		return nil, err
	}
	return api.Of[*api.Environment](client).Get(ctx, wanted.Namespace, wanted.Name)
}

func (p *debugPort) forward() {
	for {
		editor, err := p.listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer editor.Close()
			// The debugger may still be starting.
			for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
				if debugger, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", p.serving.Load())); err == nil {
					go func() { _, _ = io.Copy(debugger, editor); _ = debugger.Close() }()
					_, _ = io.Copy(editor, debugger)
					return
				}
			}
		}()
	}
}

// disableDebugging gives the functions their limits back, and closes their debuggers' ports.
func (s *session) disableDebugging(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
	defer cancel()
	for key := range s.debugPorts {
		client, err := s.Client(ctx)
		if err == nil {
			err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
				fn, err := api.Of[*api.Function](client).Get(ctx, key.Namespace, key.Name)
				if err == nil && fn.Spec.Debug != (api.Debug{}) {
					fn.Spec.Debug = api.Debug{}
					_, err = api.Of[*api.Function](client).Update(ctx, fn)
				}
				return err
			})
		}
		if err != nil && !apierrors.IsNotFound(err) {
			s.IO.Warnf("a debugger can still attach to %s, until it is next deployed: %v", key.Name, err)
		}
	}
}
