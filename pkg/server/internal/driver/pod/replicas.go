package pod

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/driver/pod/podspec"
)

// Everything here needs the lock, except the driver's own methods.

// youngAge is how long an instance must have lived for its death to begin a new count of failures.
const youngAge = 10 * time.Second

// replicas is the wish for a newdeploy or container function.
type replicas struct {
	// load is nil while the function's Deployment is a leftover.
	load     *driver.Load
	count    int
	template corev1.PodTemplateSpec
	setbacks
}

// setbacks is how the present version has been failing.
type setbacks struct {
	failures int
	retryAt  time.Time
	// reported is the last cause that the observer was given.
	reported string
	// refusal is why the function's objects could not be written.
	refusal *podspec.Trouble
}

func (s *setbacks) backOff() {
	s.retryAt = time.Now().Add(min(100*time.Millisecond<<min(s.failures, 10), 30*time.Second))
	s.failures++
}

func (s *setbacks) died(age time.Duration) {
	if age > youngAge {
		s.failures = 0
	}
	s.backOff()
}

// KeepReplicas records the wish for a function's replicas.
func (d *Driver) KeepReplicas(wish driver.Replicas) {
	d.mu.Lock()
	defer d.mu.Unlock()
	owner := replicaOwner(wish.Load.Key)
	if d.replicas[owner] == nil {
		d.replicas[owner] = &replicas{}
	}
	r := d.replicas[owner]
	if r.load == nil || r.load.Version != wish.Load.Version || wish.Count == 0 {
		r.setbacks = setbacks{}
	}
	if r.load != wish.Load {
		r.template = d.templates.replica(wish.Load)
	}
	r.load, r.count = wish.Load, wish.Count
	for _, id := range wish.Shed {
		d.stop(id)
	}
	d.reviewOwner(owner)
}

// DropReplicas removes a function's Deployment, Service and autoscaler.
func (d *Driver) DropReplicas(function driver.Key) {
	d.locked(func() {
		delete(d.replicas, replicaOwner(function))
		d.reviewOwner(replicaOwner(function))
	})
}

// isWanted reports whether a replica was made from the template that its function should have now.
// Any other is left for the rollout to remove: if it were deleted, its ReplicaSet would make another.
func (d *Driver) isWanted(m *member) bool {
	r := d.replicas[m.owner]
	deployment, exists := d.deployments.of(m.owner)
	const restarted = "kubectl.kubernetes.io/restartedAt"
	return r != nil && r.load != nil && m.object.Annotations[inputsAnnotation] == r.template.Annotations[inputsAnnotation] &&
		exists && m.object.Annotations[restarted] == deployment.Spec.Template.Annotations[restarted]
}

// reviewReplica loads a pod that holds nothing, or says why that cannot be done.
func (d *Driver) reviewReplica(m *member) {
	r := d.replicas[m.owner]
	if !d.isWanted(m) || r.count == 0 || m.retired || m.isLeaving() {
		return
	}
	if m.failsProbes() && len(m.instances) > 0 && r.load.Environment == nil {
		d.endInstances(m, "its container failed its readiness probe")
		m.logsFrom = time.Now()
	}
	now, trouble := time.Now(), m.trouble()
	deadline := m.object.CreationTimestamp.Add(r.load.Function.Spec.StartTimeout())
	running := m.status(m.runtimeContainer()).State.Running != nil
	// An image takes one load call. And a new pod comes sooner than the kubelet's restart, which backs off for minutes.
	spent := len(m.state.Imprints) > 0 || m.used && m.death(m.object.CreationTimestamp.Time) != "" && !running
	switch ready := m.canLoad() && !m.failsProbes() && len(m.state.Instances) == 0; {
	case !m.isEmpty():
	case (ready || spent) && now.Before(r.retryAt):
		d.reviewAt(m, r.retryAt)
	case spent:
		m.retired = true
	case trouble != nil && trouble.Remaining(now) <= 0 && (!ready || !running):
		d.fail(r, trouble)
	case ready:
		go d.loadReplica(r, m.begin(r.load))
	case trouble != nil:
		d.reviewAt(m, now.Add(trouble.Remaining(now)))
	case now.Before(deadline):
		d.reviewAt(m, deadline)
	case !m.used && m.dialled:
		d.fail(r, fmt.Errorf("the pod %s did not start within %s (specializationtimeout): it is %s",
			m.object.Name, r.load.Function.Spec.StartTimeout(), m.waitingFor()))
	}
}

// loadReplica runs without the lock.
func (d *Driver) loadReplica(r *replicas, a attempt) {
	timeout := a.load.Function.Spec.StartTimeout()
	ctx, cancel := context.WithTimeout(d.ctx, timeout)
	defer cancel()
	_ = d.run(ctx, a, func(err error) {
		if a.member.loadFailure = ""; err == nil || r.load.Version != a.load.Version || d.ctx.Err() != nil {
			return
		}
		if r.backOff(); errors.Is(err, errUnfit) || a.member.isLeaving() {
			return
		}
		if ctx.Err() != nil {
			err = fmt.Errorf("the function did not load within %s (specializationtimeout): %w", timeout, err)
		}
		a.member.loadFailure, r.reported = err.Error(), ""
		d.fail(r, err)
	})
}

func (d *Driver) fail(r *replicas, cause error) {
	if r.reported != cause.Error() {
		r.reported = cause.Error()
		d.observer.Failed(r.load.Key, r.load.Version, cause)
	}
}

// replicaStarted precedes the report of a new instance. A rollout can keep the version, as after
// `kubectl rollout restart`. The executor would then take the new instance for one too many.
func (d *Driver) replicaStarted(m *member) {
	if !d.isWanted(m) {
		return
	}
	r := d.replicas[m.owner]
	r.reported = ""
	for _, other := range d.owned[m.owner] {
		for _, held := range other.instances {
			if held.Version == r.load.Version && !held.leaving && !d.isWanted(other) {
				d.reportLeaving(other)
				return
			}
		}
	}
}
