package pod

import (
	"context"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"fission.local/fission/internal/kube"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
)

const (
	// adoptionWait bounds the wait for agents' first answers. One that answers later is adopted then.
	adoptionWait = 5 * time.Second
	workers      = 8
)

// Start adopts the pods and the Deployments of an earlier executor.
func (d *Driver) Start(ctx context.Context, observer driver.Observer) (driver.Leftovers, error) {
	d.locked(func() { d.instances.ctx, d.instances.observer = ctx, observer })
	context.AfterFunc(ctx, d.queue.ShutDown)
	c := d.cluster
	if !cache.WaitForCacheSync(ctx.Done(),
		c.pods.watch(ctx, d.onPodEvent),
		c.controlPods.watch(ctx, func(*corev1.Pod, bool) { d.reportRouters() }),
		c.deployments.watch(ctx, func(obj *appsv1.Deployment, _ bool) {
			d.noteRefusal(obj.Namespace, replicaFailure(obj).Message)
			d.onObjectEvent(obj)
		}),
		c.services.watch(ctx, func(obj *corev1.Service, _ bool) { d.onObjectEvent(obj) }),
		c.autoscalers.watch(ctx, func(obj *autoscalingv2.HorizontalPodAutoscaler, _ bool) { d.onObjectEvent(obj) }),
	) {
		return driver.Leftovers{}, context.Cause(ctx)
	}
	d.reportRouters()

	waiting, cancel := context.WithTimeout(ctx, adoptionWait)
	defer cancel()
	d.await(waiting, func() bool {
		for _, pod := range d.pods {
			if pod.awaitsFirstDial() {
				return false
			}
		}
		return true
	})
	leftovers := d.adoptDeployments()
	go d.queue.Run(ctx, workers, d.reconcile)
	return leftovers, nil
}

// adoptDeployments records each as a leftover, so that it stays until the executor keeps or drops it.
func (d *Driver) adoptDeployments() driver.Leftovers {
	d.mu.Lock()
	defer d.mu.Unlock()
	leftovers := driver.Leftovers{Replicas: map[driver.Key]int{}}
	for _, deployment := range d.cluster.deployments.all() {
		switch owner, ours := ownerOf(deployment); {
		case !ours:
		case owner.Kind == api.KindEnvironment:
			grace := *deployment.Spec.Template.Spec.TerminationGracePeriodSeconds
			d.pools.pools[owner] = newPool(time.Duration(grace) * time.Second)
			leftovers.Pools = append(leftovers.Pools, keyOf(owner))
		default:
			d.replicas.replicas[owner] = &replicas{}
			leftovers.Replicas[keyOf(owner)] = int(*deployment.Spec.Replicas)
		}
	}
	return leftovers
}

func (d *Driver) onObjectEvent(obj metav1.Object) {
	if owner, ours := ownerOf(obj); ours {
		d.locked(func() { d.reviewOwner(owner) })
	}
}

func (d *Driver) reportRouters() {
	d.mu.Lock() // Keeps the reports in order.
	defer d.mu.Unlock()
	var names []string
	for _, pod := range d.cluster.controlPods.all() {
		if pod.Labels[kube.ComponentLabel] == kube.Router && pod.DeletionTimestamp == nil && isReady(pod) {
			names = append(names, pod.Name)
		}
	}
	slices.Sort(names)
	d.instances.observer.Routers(names)
	d.instances.observer.PodsChanged()
}
