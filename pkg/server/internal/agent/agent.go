package agent

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/internal/notify"
	"fission.local/fission/internal/runtimes"
	"fission.local/fission/internal/runtimes/apphost"
	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/pkg/server/api"
)

// Agent runs the functions of one environment, and keeps spare processes ready for them.
type Agent struct {
	host        *Host
	environment string
	runtime     *descriptor.Runtime
	forks       bool
	ctx         context.Context // once it ends, no more spares start
	cancel      context.CancelFunc
	wake        notify.Signal

	mu sync.Mutex
	// variables is replaced, never changed.
	variables map[string]string
	wanted    int
	templates bool        // whether any are made
	spares    []*Instance // the oldest, and so the warmest, first
	failure   error       // why the last spare did not start
	forker    *forker
}

// NewAgent returns an agent that keeps no spares yet.
func (h *Host) NewAgent(environment *api.Environment, builtin api.Builtin) *Agent {
	a := &Agent{
		host: h, environment: environment.Name, runtime: runtimes.Get(builtin),
		variables: environmentVariables(environment, h.config.Variables),
	}
	// The interpreter that forks is not confined, so it must run no code that an environment's variables have chosen.
	trusted := h.config.Confinement == nil || !hasVariables(environment.Spec.Runtime.Container) &&
		!hasVariables(environment.Spec.Builder.Container)
	a.forks = trusted && a.runtime.Interpreter != nil && a.runtime.Interpreter.Forks
	a.ctx, a.cancel = context.WithCancel(h.ctx)
	if a.runtime.Interpreter != nil && h.track() == nil {
		go func() {
			defer h.running.Done()
			a.keepSpares()
		}()
	}
	return a
}

func hasVariables(container *corev1.Container) bool {
	return container != nil && len(container.Env) > 0
}

// KeepSpares sets how many processes wait for a function. With none, apps get no templates either. It does not block.
func (a *Agent) KeepSpares(count int) { a.keep(count, count > 0) }

// KeepOnlyTemplates is for a host that takes no further function.
func (a *Agent) KeepOnlyTemplates() { a.keep(0, true) }

func (a *Agent) keep(count int, templates bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.wanted, a.templates = count, templates
	if !templates {
		a.dropTemplates()
	}
	if count == 0 {
		a.failure = nil
		a.retireForker()
	}
	a.discardSpares(count)
	a.wake.Raise()
}

// Close ends the spares, without blocking. Loaded instances run on, and Load still works.
func (a *Agent) Close() {
	a.cancel()
	a.KeepSpares(0)
}

// Ready reports whether a load would find a warm process, or else why none starts. A runtime
// that has no use for spares is always ready.
func (a *Agent) Ready() (bool, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.runtime.Interpreter == nil || slices.ContainsFunc(a.spares, (*Instance).Ready), a.failure
}

// Spares lists the processes that wait for a function.
func (a *Agent) Spares() []*Instance {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.spares)
}

// discardSpares keeps the first few. The caller holds the mutex.
func (a *Agent) discardSpares(keep int) {
	keep = min(keep, len(a.spares))
	for _, spare := range a.spares[keep:] {
		spare.group.Kill()
	}
	a.spares = a.spares[:keep]
}

// retireForker needs the mutex held.
func (a *Agent) retireForker() {
	if a.forker != nil {
		a.forker.retire()
		a.forker = nil
	}
}

// startProcess starts a spare if there is no request, and otherwise a process for that request.
func (a *Agent) startProcess(ctx context.Context, request *descriptor.Load, files folders) (*Instance, error) {
	argv, err := a.commandLineWithin(ctx, request, files)
	if err != nil {
		return nil, err
	}
	spare := request == nil
	var own map[string]string
	var lock *os.File
	dir := a.host.scratch
	if !spare {
		own, dir, lock = request.Variables, apphost.Folder(request), request.Lock
		if request.Task != nil { // It may have a terminal.
			files.further = append(slices.Clip(files.further), "/dev/tty")
		}
	}
	if a.forks && (spare || a.suitsSpare(request)) && !a.host.needsModes(files) {
		if instance, err := a.fork(argv, spare, files); !errors.Is(err, errForkerRetired) {
			return instance, err
		}
	}
	launch := a.host.execute(argv, environ(a.currentVariables(), own), dir, spare, lock, files)
	if spare || a.runtime.Interpreter == nil || request.Command != "" {
		return a.host.start(a.environment, launch)
	}
	return a.host.startInTurn(ctx, a.environment, launch)
}

// commandLineWithin is commandLine. A runtime may read and write lasting files for that, among which the function may
// have left links.
func (a *Agent) commandLineWithin(
	ctx context.Context, request *descriptor.Load, own folders,
) (argv []string, err error) {
	if request == nil || request.Lock == nil {
		return a.commandLine(ctx, request)
	}
	err = a.host.config.Confinement.Within(a.host.rules(own, ""), func() (err error) {
		argv, err = a.commandLine(ctx, request)
		return err
	})
	return argv, err
}

func (a *Agent) currentVariables() map[string]string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.variables
}

// fork uses a warm interpreter, which is worth its memory only while spares are kept.
func (a *Agent) fork(argv []string, spare bool, own folders) (_ *Instance, err error) {
	a.mu.Lock()
	if a.wanted == 0 {
		err = errForkerRetired
	} else if a.forker == nil || isClosed(a.forker.done) {
		a.forker, err = a.host.startForker(
			append(argv, "fork"), environ(a.variables), a.host.scratch, a.host.config.Confinement.StartForker)
	}
	forker := a.forker
	a.mu.Unlock()
	if err != nil {
		return nil, err
	}
	return a.host.start(a.environment, forker.launcher(spare, own, nil))
}
