package pod

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver/pod/podspec"
)

// poolPass is one reconciliation of one pool.
type poolPass struct {
	*tracker
	owner api.Key
	pool  *pool
	// deployment is what the pool should have. It is nil for a pool that is dropped, or a leftover.
	deployment *appsv1.Deployment
}

func (m *poolManager) reconcile(ctx context.Context, owner api.Key) error {
	pass, desired := poolPass{tracker: m.tracker, owner: owner}, pool{}
	m.locked(func() {
		if pass.pool = m.pools[owner]; pass.pool != nil {
			desired = *pass.pool
		}
		pass.retireExtras(time.Now())
	})
	switch {
	case pass.pool == nil:
		return runPhases(ctx, pass.relabel, pass.dropDeployment)
	case desired.environment == nil:
		return pass.relabel(ctx)
	}
	pass.deployment = desiredDeployment(owner, desired.template, desired.size, false)
	err := runPhases(ctx, pass.relabel, pass.keepDeployment, pass.createExtras)
	m.locked(func() { pass.recordOutcome(desired.environment, err) })
	return err
}

func (p poolPass) retireExtras(now time.Time) {
	for _, pod := range p.podsOf[p.owner] {
		switch {
		case pod.inDeployment() || !pod.isGeneric() || pod.awaitsFirstDial():
		case p.pool.keepsExtra(pod, now):
			p.queue.AddAfter(p.owner, extrasLinger)
		default:
			pod.retired = true
			p.review(pod)
		}
	}
}

// relabel takes the pods that hold functions out of the pool's ReplicaSet, which then replaces them.
// When its Deployment changes, a ReplicaSet may delete any pod that it counts, so those that are
// still loading are then taken out too.
func (p poolPass) relabel(ctx context.Context) error {
	changing := p.pool == nil || p.deployment != nil && !p.cluster.isCurrent(p.owner, p.deployment)
	type task struct {
		pod    *trackedPod
		object *corev1.Pod
		labels patch
	}
	var tasks []task
	p.locked(func() {
		pods, now := p.podsOf[p.owner], time.Now()
		var later []*trackedPod
		if !changing {
			if delay := p.pool.refillAt(pods, now).Sub(now); delay > 0 {
				p.queue.AddAfter(p.owner, delay)
				return
			}
			if later = p.pool.awaitingTurn(pods, p.cluster.traits.StartsAtOnce, now); len(later) > 0 {
				p.queue.AddAfter(p.owner, burstPause)
			}
		}
		for _, pod := range pods {
			inUse := len(pod.instances) > 0 || changing && len(pod.loading) > 0 && pod.inDeployment()
			if inUse && !pod.relabelled && !pod.isLeaving() && !slices.Contains(later, pod) {
				tasks = append(tasks, task{pod, pod.Pod, specializedLabels(pod)})
			}
		}
	})
	return p.writePods(ctx, len(tasks), func(i int, owners []metav1.OwnerReference) error {
		err := p.cluster.patchPod(ctx, tasks[i].object, patch{
			"labels": tasks[i].labels, "ownerReferences": owners,
			"annotations": patch{executorAnnotation: p.cluster.executorID},
		})
		p.locked(func() { tasks[i].pod.relabelled = err == nil })
		return ignoreNotFound(err)
	})
}

func specializedLabels(pod *trackedPod) patch {
	labels := patch{
		podspec.RoleLabel: api.RoleSpecialized, deploymentLabel: nil, appsv1.DefaultDeploymentUniqueLabelKey: nil,
	}
	if !pod.isShared() {
		for _, load := range pod.loading {
			labels[functionLabel] = functionName(load.Key)
		}
		for _, held := range pod.instances {
			labels[functionLabel] = functionName(held.Function)
		}
	}
	return labels
}

func (p poolPass) keepDeployment(ctx context.Context) error {
	return p.cluster.keepDeployment(ctx, p.owner, p.deployment)
}

func (p poolPass) dropDeployment(ctx context.Context) error {
	return p.cluster.deployments.drop(ctx, p.owner)
}

func (p poolPass) createExtras(ctx context.Context) error {
	p.mu.Lock()
	template := p.pool.template
	deploymentWorks := podsRefused(p.cluster.deployment(p.owner), &template) == nil
	count := p.pool.shortfall(p.podsOf[p.owner], deploymentWorks, p.cluster.traits.StartsAtOnce)
	p.mu.Unlock()
	if count <= 0 {
		return nil
	}
	template = *template.DeepCopy()
	if err := p.cluster.fit(ctx, p.owner.Namespace, &template); err != nil {
		return err
	}
	return p.writePods(ctx, count, func(_ int, owners []metav1.OwnerReference) error {
		extra := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
		extra.Namespace, extra.GenerateName, extra.OwnerReferences = p.owner.Namespace, objectName(p.owner)+"-extra-", owners
		created, err := p.cluster.pods.Create(ctx, extra)
		if err == nil {
			p.locked(func() { p.track(created) }) // The next pass must count it, even if the watch is behind.
		}
		return err
	})
}

// writePods makes count writes side by side, each of a pod that no ReplicaSet will own.
func (p poolPass) writePods(ctx context.Context, count int, write func(int, []metav1.OwnerReference) error) error {
	if count <= 0 {
		return nil
	}
	owners, err := p.cluster.ownedByNamespace(ctx, p.owner.Namespace)
	if err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(workers)
	for i := range count {
		group.Go(func() error { return write(i, owners) })
	}
	return group.Wait()
}

// recordOutcome lets waiting calls know of a refusal, unless the environment has changed since the pass began.
func (p poolPass) recordOutcome(environment *api.Environment, err error) {
	if trouble := writeRefused(err, p.pool.refusal); trouble != p.pool.refusal && p.pool.environment == environment {
		p.pool.refusal = trouble
		p.notify()
	}
	if err != nil && len(p.pool.waiting) > 0 {
		p.queue.AddAfter(p.owner, time.Second) // The queue's own backoff grows too long for a waiting call.
	}
}
