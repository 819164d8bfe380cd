package pod

import (
	"context"
	"errors"
	"fmt"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
)

// replicaManager keeps the replicas of newdeploy and container functions, and loads their pods.
type replicaManager struct {
	*tracker
	templates templates
	loader    loader
	replicas  map[api.Key]*replicas
}

func (m *replicaManager) keep(desired driver.Replicas) {
	m.mu.Lock()
	defer m.mu.Unlock()
	owner := replicaOwner(desired.Load.Key)
	if m.replicas[owner] == nil {
		m.replicas[owner] = &replicas{}
	}
	r := m.replicas[owner]
	if r.load == nil || r.load.Version != desired.Load.Version || desired.Count == 0 {
		r.failures = failures{}
	}
	if r.load != desired.Load {
		r.template = m.templates.replica(desired.Load)
	}
	r.load, r.count, r.candidate = desired.Load, desired.Count, desired.Candidate
	for _, id := range desired.Shed {
		m.stop(id)
	}
	m.reviewOwner(owner)
}

func (m *replicaManager) drop(owner api.Key) {
	m.locked(func() {
		delete(m.replicas, owner)
		m.reviewOwner(owner)
	})
}

// current returns the desired state that a pod was made for, or nil if the pod is outdated.
func (m *replicaManager) current(pod *trackedPod) *replicas {
	if r := m.replicas[pod.owner]; r.isCurrent(pod, m.cluster.deployment(pod.owner)) {
		return r
	}
	return nil
}

// podChanged loads a pod that holds nothing, or says why that cannot be done.
func (m *replicaManager) podChanged(pod *trackedPod, now time.Time) {
	r := m.current(pod)
	if r == nil || r.count == 0 || pod.retired || pod.isLeaving() {
		return
	}
	if pod.failsProbes() && len(pod.instances) > 0 && r.load.Environment == nil {
		m.instances.endAll(pod, "its container failed its readiness probe")
		pod.logsFrom = now
	}
	if !pod.isEmpty() {
		return
	}
	switch next := r.nextStep(pod, now); {
	case next.load:
		go m.load(r, newAttempt(pod, r.load))
	case next.retire:
		pod.retired = true
	case next.fail != nil:
		m.fail(r, next.fail)
	case !next.waitUntil.IsZero():
		m.reviewAt(pod, next.waitUntil)
	}
}

// load runs without the lock.
func (m *replicaManager) load(r *replicas, a attempt) {
	timeout := a.load.Function.Spec.StartTimeout()
	ctx, cancel := context.WithTimeout(m.instances.ctx, timeout)
	defer cancel()
	_ = m.loader.run(ctx, a, func(err error) {
		a.pod.loadFailure = ""
		if err == nil || r.load.Version != a.load.Version || m.instances.ctx.Err() != nil {
			return
		}
		r.backoff.Failed(time.Now())
		if errors.Is(err, errBadPod) || a.pod.isLeaving() {
			return
		}
		if ctx.Err() != nil {
			err = fmt.Errorf("the function did not load within %s (--specializationtimeout): %w", timeout, err)
		}
		a.pod.loadFailure, r.reported = err.Error(), ""
		m.fail(r, err)
	})
}

func (m *replicaManager) fail(r *replicas, cause error) {
	if r.reported != cause.Error() {
		r.reported = cause.Error()
		m.instances.observer.Failed(r.load.Key, r.load.Version, cause)
	}
}

// instanceStarted reports an outdated pod of the same version as leaving. A rollout can keep the version,
// as after `kubectl rollout restart`, and the executor would then take the new instance for one too many.
func (m *replicaManager) instanceStarted(pod *trackedPod) {
	r := m.current(pod)
	if r == nil {
		return
	}
	r.reported = ""
	for _, other := range m.podsOf[pod.owner] {
		for _, held := range other.instances {
			if held.Version == r.load.Version && !held.leaving && m.current(other) == nil {
				m.instances.reportLeaving(other)
				return
			}
		}
	}
}

func (m *replicaManager) instanceDied(pod *trackedPod, started time.Time) {
	if r := m.current(pod); r != nil {
		r.backoff.Crashed(started, time.Now())
	}
}
