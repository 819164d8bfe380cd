package podagent

import (
	"cmp"
	"context"
	"crypto/hpke"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"fission.local/fission/internal/notify"
	"fission.local/fission/pkg/server/internal/web"
	"fission.local/fission/pkg/server/internal/workload"
)

// keptExits covers the deaths that an executor can miss while it restarts.
const keptExits = 32

// runtime is what runs a pod's functions.
type runtime interface {
	// run keeps the State's Ready and Problem up to date, until ctx ends.
	run(ctx context.Context)
	// load returns the port of a new instance, and a way to stop it.
	load(ctx context.Context, request *LoadRequest) (*process, error)
}

// process is a loaded function.
type process struct {
	port int
	// requests is how many it takes at once, or zero if that is unknown.
	requests int
	shape    workload.Shape
	// startup is set where the load may also have waited for others.
	startup time.Duration
	// wait blocks until the function has ended, and says why. It is nil where only the kubelet can tell.
	wait func() (cause string)
	stop func()
	// grace bounds its draining.
	grace time.Duration
}

// pod is the agent's record of its pod.
type pod struct {
	settings Settings
	location location
	runtime  runtime
	archives *archives
	output   *output
	changed  notify.Signal
	loadKey  hpke.PrivateKey
	// drained is closed when the pod's containers may stop.
	drained chan struct{}

	mu        sync.Mutex
	state     State
	processes map[string]*process
	// app is the function that a pod for one stays with, once that has loaded.
	app workload.Key
	// busy counts the loads and the stops that are under way.
	busy int
}

func newPod(settings Settings, at location) *pod {
	return &pod{
		settings: settings, location: at, archives: newArchives(at.code), output: &output{},
		drained: make(chan struct{}), processes: map[string]*process{},
	}
}

// update changes the record under its lock, and tells those who follow it.
func (p *pod) update(change func(*State)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change(&p.state)
	p.changed.Raise()
}

func (p *pod) snapshot() State {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.state.Serial++
	state := p.state
	state.Templates = p.hasTemplates()
	state.Instances, state.Exits = slices.Clone(state.Instances), slices.Clone(state.Exits)
	state.SentVersions = maps.Clone(state.SentVersions)
	return state
}

func (p *pod) load(ctx context.Context, request *LoadRequest) error {
	load := request.Load
	if err := p.reserve(load.Key); err != nil {
		return err
	}
	instance := Instance{
		ID: request.ID, Function: load.Key, Version: load.Version, Executor: load.Function.Spec.Executor(), Since: time.Now(),
		FunctionUID: string(load.Function.UID), Task: load.Task,
	}
	release := p.archives.register(request)
	loaded, err := p.runtime.load(ctx, request)
	release(err == nil)
	p.update(func(state *State) {
		p.busy--
		if err == nil {
			instance.Port, instance.Requests, instance.Shape = loaded.port, loaded.requests, loaded.shape
			instance.Startup = cmp.Or(loaded.startup, time.Since(instance.Since))
			loaded.grace = load.Grace()
			state.Instances = append(state.Instances, instance)
			p.processes[instance.ID] = loaded
		}
		if err == nil && request.Stays {
			p.app = load.Key
		}
	})
	if err == nil && loaded.wait != nil {
		go func() { p.exited(instance.ID, loaded.wait()) }()
	}
	return err
}

func (p *pod) reserve(function workload.Key) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	namespace, stays := function.Namespace, p.app != workload.Key{}
	switch {
	case p.state.Leaving:
		return web.Errorf(http.StatusConflict, "the pod is being deleted")
	case stays && p.app != function, !stays && !p.settings.Shared && !p.settings.Data && len(p.processes)+p.busy > 0:
		return web.Errorf(http.StatusConflict, "the pod has a function already")
	case p.state.Tenant != "" && p.state.Tenant != namespace:
		return web.Errorf(http.StatusConflict, "the pod belongs to another namespace")
	}
	p.state.Tenant = namespace
	p.busy++
	return nil
}

func (p *pod) hasApp() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.app != workload.Key{}
}

// forget needs the lock, and returns nil if the pod does not hold the instance.
func (p *pod) forget(id string) *process {
	held := p.processes[id]
	delete(p.processes, id)
	p.state.Instances = slices.DeleteFunc(p.state.Instances, func(instance Instance) bool { return instance.ID == id })
	return held
}

func (p *pod) exited(id, cause string) {
	p.update(func(state *State) {
		if p.forget(id) != nil {
			state.Exits = append(state.Exits[max(0, len(state.Exits)+1-keptExits):], Exit{id, cause})
		}
	})
}

func (p *pod) stop(id string) {
	var held *process
	p.update(func(*State) { held = p.forget(id); p.busy++ })
	if held != nil {
		held.stop()
	}
	p.update(func(*State) { p.busy-- })
}

func (p *pod) leave() { p.update(func(state *State) { state.Leaving = true }) }

// drain returns when the pod has been told to leave, and has been emptied or its functions'
// grace period has passed. The pod's own grace period is longer, as it was set before its functions were known.
func (p *pod) drain(terminated, life context.Context) {
	defer context.AfterFunc(terminated, p.leave)()
	p.await(life, func() bool { return p.state.Leaving })
	began := time.Now()
	p.await(life, func() bool { return p.busy == 0 })

	var grace time.Duration
	p.update(func(*State) {
		for _, held := range p.processes {
			grace = max(grace, held.grace)
		}
	})
	deadline, cancel := context.WithDeadline(life, began.Add(grace))
	defer cancel()
	p.await(deadline, func() bool { return len(p.processes)+p.busy == 0 })
	close(p.drained)
	if p.settings.Builtin == "" {
		// The kubelet counts it as a failure if the other container's hook gets no answer.
		time.Sleep(500 * time.Millisecond)
	}
}

// await returns when ctx ends or a condition holds, which it checks under the lock.
func (p *pod) await(ctx context.Context, condition func() bool) bool {
	for {
		next := p.changed.Next()
		p.mu.Lock()
		holds := condition()
		p.mu.Unlock()
		if holds {
			return true
		}
		select {
		case <-next:
		case <-ctx.Done():
			return false
		}
	}
}
