package pod

import (
	"cmp"
	"net"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"time"

	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/podagent"
)

// Everything here needs the lock, except Stop.

// instance is one that the observer has been told of.
type instance struct {
	podagent.Instance
	leaving bool
	ended   chan struct{}
}

// Stop has the agent end an instance. A pod that is left with none goes, or is replaced.
func (d *Driver) Stop(id string) {
	d.locked(func() { d.stop(id) })
}

func (d *Driver) stop(id string) {
	if m := d.holders[id]; m != nil {
		d.release(m, id)
		m.retired = m.retired || m.isReplica()
		d.review(m)
	}
}

// accept takes in an agent's state, and tells the observer how it differs from the last.
func (d *Driver) accept(m *member, state podagent.State) {
	old := m.state
	if state.Serial <= old.Serial || m.ctx.Err() != nil {
		return
	}
	m.state, m.tenant = state, cmp.Or(m.tenant, state.Tenant)
	holds := func(id string) bool {
		return slices.ContainsFunc(state.Instances, func(held podagent.Instance) bool { return held.ID == id })
	}
	for id, known := range m.instances {
		if !holds(id) {
			d.exit(m, id, cmp.Or(exitCause(state, id), m.death(known.Since), "the agent of its pod was restarted"))
		}
	}
	for id := range m.released {
		if holds(id) {
			d.tell(m, http.MethodDelete, podagent.InstancesPath+"/"+id)
		} else {
			delete(m.released, id)
		}
	}
	for _, held := range state.Instances {
		if m.instances[held.ID] == nil && !m.released[held.ID] {
			d.start(m, held)
		}
	}
	if state.MemoryBytes>>20 != old.MemoryBytes>>20 {
		d.observer.PodsChanged()
	}
	// Most states are heartbeats.
	if old.Serial, old.MemoryBytes = state.Serial, state.MemoryBytes; !reflect.DeepEqual(old, state) {
		d.review(m)
	}
}

func exitCause(state podagent.State, id string) string {
	for _, exit := range state.Exits {
		if exit.ID == id {
			return exit.Cause
		}
	}
	return ""
}

func (d *Driver) start(m *member, held podagent.Instance) {
	m.used = true
	if m.retired || m.death(held.Since) != "" {
		d.unload(m, held.ID)
		return
	}
	started := &instance{Instance: held, ended: make(chan struct{})}
	m.instances[held.ID], d.holders[held.ID] = started, m
	if m.isReplica() {
		d.replicaStarted(m)
	}
	d.observer.Started(driver.Instance{
		ID: held.ID, Function: held.Function, Version: held.Version, Executor: held.Executor,
		Address: net.JoinHostPort(m.object.Status.PodIP, strconv.Itoa(held.Port)), Pod: m.object.Name,
	})
	if m.hasSidecar() {
		from := m.logsFrom
		if m.isShared() {
			from = held.Since
		}
		go d.followContainer(containerLogOf(m, held.Function, held.ID), from, started.ended)
	}
}

// release takes an instance off the record.
func (d *Driver) release(m *member, id string) {
	close(m.instances[id].ended)
	delete(m.instances, id)
	delete(d.holders, id)
	d.unload(m, id)
}

// unload tells the agent now, and again at each of its states until the instance has left them.
func (d *Driver) unload(m *member, id string) {
	m.released[id] = true
	d.tell(m, http.MethodDelete, podagent.InstancesPath+"/"+id)
}

func (d *Driver) exit(m *member, id, cause string) {
	if r := d.replicas[m.owner]; r != nil && d.isWanted(m) {
		r.died(time.Since(m.instances[id].Since))
	}
	d.release(m, id)
	d.observer.Exited(id, cause)
}

func (d *Driver) endInstances(m *member, cause string) {
	for id, held := range m.instances {
		d.exit(m, id, cmp.Or(m.death(held.Since), cause))
	}
}

func (d *Driver) reportLeaving(m *member) {
	for id, held := range m.instances {
		if !held.leaving {
			held.leaving = true
			d.observer.Leaving(id)
		}
	}
}
