package pod

import (
	"context"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/pkg/server/internal/podagent"
	"fission.local/fission/pkg/server/internal/store"
)

// Everything here needs the lock, except podChanged.

func (d *Driver) podChanged(pod *corev1.Pod, deleted bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	m := d.members[pod.UID]
	switch {
	case m != nil && deleted:
		m.object = pod
		d.forget(m)
	case m != nil:
		m.object = pod
		m.dialNow()
		d.review(m)
	case !deleted:
		d.enrol(pod)
	}
	d.announce()
}

// enrol begins to look after a pod, if it belongs to a pool or a function and is new.
func (d *Driver) enrol(pod *corev1.Pod) {
	owner, ours := ownerOf(pod)
	if !ours || d.members[pod.UID] != nil {
		return
	}
	m := &member{owner: owner, object: pod, redial: make(chan struct{}, 1), instances: map[string]*instance{}, released: map[string]bool{}}
	m.ctx, m.cancel = context.WithCancel(d.ctx)
	d.members[pod.UID], d.owned[owner] = m, append(d.owned[owner], m)
	go d.stayLinked(m)
	d.review(m)
}

func (d *Driver) forget(m *member) {
	d.endInstances(m, "its pod was deleted")
	m.cancel()
	delete(d.members, m.object.UID)
	if d.owned[m.owner] = slices.DeleteFunc(d.owned[m.owner], func(other *member) bool { return other == m }); len(d.owned[m.owner]) == 0 {
		delete(d.owned, m.owner)
	}
	d.queue.Add(m.owner)
}

// review draws the consequences of all that is known of a pod. Calls to the
// Kubernetes API are left to the queue, so that nothing here waits for it.
func (d *Driver) review(m *member) {
	if m.ctx.Err() != nil {
		return
	}
	for id, held := range m.instances {
		if cause := m.death(held.Since); cause != "" {
			d.exit(m, id, cause)
		}
	}
	// Silence alone may be a busy machine. With Kubernetes' word as well, the node has gone.
	if lost := m.isUnreachable() && !isReady(m.object) && (!m.isReplica() || m.used); lost || m.hasEnded() {
		d.endInstances(m, "its pod, or the node "+m.object.Spec.NodeName+", stopped answering")
		m.retired = true
	}
	if m.isLeaving() {
		d.reportLeaving(m)
	}
	if m.object.DeletionTimestamp != nil && m.link != nil && !m.state.Leaving {
		// PID 1 loses a signal that comes in its first moments.
		d.tell(m, http.MethodPost, podagent.LeavePath)
	}
	if m.isReplica() {
		d.reviewReplica(m)
	} else if known := m.state.Serial > 0 || m.status(m.agentContainer()).State.Running == nil; known && m.isChosen() && m.isEmpty() {
		m.retired = true
	}
	d.queue.Add(podKey(m.object))
	d.queue.AddAfter(m.owner, refillPause)
	d.announce()
}

// reviewAt has a pod reviewed again, in place of any earlier such wish.
func (d *Driver) reviewAt(m *member, moment time.Time) {
	if m.alarm != nil {
		m.alarm.Stop()
	}
	m.alarm = time.AfterFunc(time.Until(moment), func() { d.locked(func() { d.review(m) }) })
}

// reviewOwner takes up a change of a wish, or of the objects that were made for it.
func (d *Driver) reviewOwner(owner store.Key) {
	for _, m := range d.owned[owner] {
		if m.isReplica() {
			d.review(m)
		}
	}
	d.queue.Add(owner)
	d.announce()
}
