package pod

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/driver/pod/podspec"
	"fission.local/fission/pkg/server/internal/store"
)

const (
	// leastPoolGrace is far more than most functions' timeouts, because a pod's grace period is fixed
	// before its function is known. The agent ends the pod when the function's own is over.
	leastPoolGrace = time.Hour
	// refillPause lets a cold start's first request be answered before the work that follows from it begins.
	refillPause = 50 * time.Millisecond
	// extrasLinger is how long a pool stays grown after the last call has stopped waiting.
	extrasLinger = 5 * time.Second
	// maxExtras bounds the pods that are starting for waiting calls.
	maxExtras = 200
)

// pool is the wish for an environment's generic pods. A Deployment keeps size of them. For calls
// that wait there are extra pods besides, made directly: scaling the Deployment up and
// down while pods are taken from it would have it start many that it then deletes.
type pool struct {
	// environment is nil while the pool is a leftover.
	environment *api.Environment
	size        int
	grace       time.Duration
	template    corev1.PodTemplateSpec

	// needs counts the waiting calls. Those with one key need one pod between them.
	needs      map[string]int
	lastWaited time.Time
	// refusal is why the Deployment, or a pod that a call waits for, was not created.
	refusal *podspec.Trouble
}

func newPool(grace time.Duration) *pool { return &pool{grace: grace, needs: map[string]int{}} }

func (p *pool) wait(need string, calls int) {
	if p.needs[need] += calls; p.needs[need] == 0 {
		delete(p.needs, need)
	}
	p.lastWaited = time.Now()
}

// fits reports whether a pod was made for the environment as it is now.
func (p *pool) fits(m *member) bool {
	return m.object.Annotations[inputsAnnotation] == p.template.Annotations[inputsAnnotation]
}

// KeepPool records the wish for a pool.
func (d *Driver) KeepPool(environment *api.Environment, size int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	owner := poolOwner(driver.Key{Namespace: environment.Namespace, Name: environment.Name})
	if d.pools[owner] == nil {
		d.pools[owner] = newPool(0)
	}
	p := d.pools[owner]
	p.environment, p.size = environment, size
	p.grace = max(p.grace, leastPoolGrace, time.Duration(environment.Spec.TerminationGracePeriod)*time.Second)
	d.shape(owner, p)
}

func (d *Driver) shape(owner store.Key, p *pool) {
	p.template, p.refusal = d.templates.pool(p.environment, p.grace), nil
	d.reviewOwner(owner)
}

// DropPool removes a pool's Deployment and its generic pods.
func (d *Driver) DropPool(environment driver.Key) {
	d.locked(func() {
		delete(d.pools, poolOwner(environment))
		d.reviewOwner(poolOwner(environment))
	})
}

func (d *Driver) reconcilePool(ctx context.Context, owner store.Key) error {
	var p *pool
	var wish pool
	d.locked(func() {
		if p = d.pools[owner]; p != nil {
			wish = *p
		}
		d.retireExtras(owner, p)
	})
	switch {
	case p == nil:
		if err := d.markChosen(ctx, owner, true); err != nil {
			return err
		}
		return d.deployments.drop(ctx, owner)
	case wish.environment == nil:
		return d.markChosen(ctx, owner, false)
	}

	desired := desiredDeployment(owner, wish.template, wish.size, false)
	// The ReplicaSet may delete any pod that it still counts when its Deployment changes.
	err := d.markChosen(ctx, owner, !d.deploymentIsKept(owner, desired))
	if err == nil {
		err = d.keepDeployment(ctx, owner, desired)
	}
	if err == nil {
		err = d.grow(ctx, owner, p)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if trouble := refusal(err, p.refusal); (trouble != nil || p.refusal != nil) && p.environment == wish.environment {
		p.refusal = trouble
		d.announce()
	}
	if err != nil && len(p.needs) > 0 {
		d.queue.AddAfter(owner, time.Second) // Sooner than the queue's own backoff comes to.
	}
	return err
}

// retireExtras needs the lock. The pool is nil if it has been dropped.
func (d *Driver) retireExtras(owner store.Key, p *pool) {
	for _, m := range d.owned[owner] {
		if m.inDeployment() || !m.isGeneric() || m.object.Status.PodIP != "" && !m.dialled {
			continue
		}
		if p != nil && p.fits(m) && (len(p.needs) > 0 || time.Since(p.lastWaited) < extrasLinger) {
			d.queue.AddAfter(owner, extrasLinger)
			continue
		}
		m.retired = true
		d.review(m)
	}
}

// shortfall is how many more pods the waiting calls need than exist or are on their way. It needs the lock.
func (d *Driver) shortfall(owner store.Key, p *pool) int {
	var generic, unusable, extras int
	for _, m := range d.owned[owner] {
		switch {
		case !p.fits(m):
		case m.isGeneric() && m.link == nil && m.state.Serial > 0, len(m.loading) > 0 && !m.isChosen():
			if m.inDeployment() {
				unusable++
			}
		case !m.isGeneric():
		case m.inDeployment():
			generic++
		default:
			extras++
		}
	}
	if d.replicaFailure(owner, &p.template) == nil {
		generic = max(generic, p.size-unusable)
	}
	return min(len(p.needs)-generic, maxExtras) - extras
}

func (d *Driver) grow(ctx context.Context, owner store.Key, p *pool) error {
	var count int
	var pod corev1.Pod
	d.locked(func() {
		count, pod.ObjectMeta, pod.Spec = d.shortfall(owner, p), p.template.ObjectMeta, p.template.Spec
	})
	if count <= 0 {
		return nil
	}
	keeper, err := d.keeper(ctx, owner.Namespace)
	pod.Namespace, pod.GenerateName, pod.OwnerReferences = owner.Namespace, objectName(owner)+"-extra-", keeper
	if err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(workers)
	for range count {
		group.Go(func() error {
			created, err := d.pods.Create(ctx, &pod)
			if err == nil {
				d.locked(func() { d.enrol(created) }) // The next pass must count it, whether or not the watch has told of it.
			}
			return err
		})
	}
	return group.Wait()
}
