package pod

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"reflect"
	"slices"
	"strconv"

	"fission.local/fission/pkg/server/internal/agent/podagent"
	"fission.local/fission/pkg/server/internal/driver"
)

// instances keeps the observer informed of what the pods hold. Its methods need the lock.
type instances struct {
	// Start sets ctx and observer.
	ctx      context.Context
	observer driver.Observer
	logs     logReader
	// podOf has the pod of each instance that the observer knows, by ID.
	podOf map[string]*trackedPod
}

type instance struct {
	podagent.Instance
	leaving bool
	ended   chan struct{}
}

// update takes in an agent's state, and tells the observer how it differs from the last.
// It reports whether there was any news: most states are only heartbeats.
func (in *instances) update(pod *trackedPod, state podagent.State) (changed bool) {
	old := pod.state
	if state.Serial <= old.Serial || pod.ctx.Err() != nil {
		return false
	}
	pod.state, pod.tenant = state, cmp.Or(pod.tenant, state.Tenant)
	holds := func(id string) bool {
		return slices.ContainsFunc(state.Instances, func(held podagent.Instance) bool { return held.ID == id })
	}
	for id, known := range pod.instances {
		if !holds(id) {
			in.end(pod, id, cmp.Or(exitCause(state, id), pod.causeOfDeath(known.Since), "the agent of its pod was restarted"))
		}
	}
	for id := range pod.stopping {
		if holds(id) {
			unload(pod, id)
		} else {
			delete(pod.stopping, id)
		}
	}
	for _, held := range state.Instances {
		if pod.instances[held.ID] == nil && !pod.stopping[held.ID] {
			in.add(pod, held)
		}
	}
	if state.MemoryBytes>>20 != old.MemoryBytes>>20 {
		in.observer.PodsChanged()
	}
	old.Serial, old.MemoryBytes = state.Serial, state.MemoryBytes
	return !reflect.DeepEqual(old, state)
}

func exitCause(state podagent.State, id string) string {
	return find(state.Exits, func(exit podagent.Exit) bool { return exit.ID == id }).Cause
}

// unload tells the agent to stop an instance. Each state that still lists the instance repeats that.
func unload(pod *trackedPod, id string) {
	pod.stopping[id] = true
	pod.agent.send(http.MethodDelete, podagent.InstancesPath+"/"+id)
}

func (in *instances) add(pod *trackedPod, held podagent.Instance) {
	pod.used = true
	if pod.retired || pod.causeOfDeath(held.Since) != "" {
		unload(pod, held.ID)
		return
	}
	started := &instance{Instance: held, ended: make(chan struct{})}
	pod.instances[held.ID], in.podOf[held.ID] = started, pod
	pod.manager.instanceStarted(pod)
	in.observer.Started(driver.Instance{
		ID: held.ID, Function: held.Function, Version: held.Version, Executor: held.Executor,
		Address: net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(held.Port)), Pod: pod.Name, Requests: held.Requests,
		Task: held.Task, Startup: held.Startup, Shape: held.Shape,
	})
	if pod.hasSidecar() {
		from := pod.logsFrom
		if pod.isShared() {
			from = held.Since
		}
		log := containerLogOf(pod, held.Function, held.FunctionUID, held.ID)
		go in.logs.followContainer(in.ctx, log, from, started.ended)
	}
}

func (in *instances) remove(pod *trackedPod, id string) {
	close(pod.instances[id].ended)
	delete(pod.instances, id)
	delete(in.podOf, id)
	unload(pod, id)
}

func (in *instances) end(pod *trackedPod, id, cause string) {
	pod.manager.instanceDied(pod, pod.instances[id].Since)
	in.remove(pod, id)
	in.observer.Exited(id, cause)
}

// endDead ends the instances whose container Kubernetes has seen die.
func (in *instances) endDead(pod *trackedPod) {
	for id, held := range pod.instances {
		if cause := pod.causeOfDeath(held.Since); cause != "" {
			in.end(pod, id, cause)
		}
	}
}

// endAll gives cause for those whose own is not known.
func (in *instances) endAll(pod *trackedPod, cause string) {
	for id, held := range pod.instances {
		in.end(pod, id, cmp.Or(pod.causeOfDeath(held.Since), cause))
	}
}

func (in *instances) reportLeaving(pod *trackedPod) {
	for id, held := range pod.instances {
		if !held.leaving {
			held.leaving = true
			in.observer.Leaving(id)
		}
	}
}
