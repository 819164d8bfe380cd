package pod

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"fission.local/fission/pkg/server/internal/store"
)

func (d *Driver) reconcileReplicas(ctx context.Context, owner store.Key) error {
	var r *replicas
	var wish replicas
	var live, outdated int
	retired := map[*member]*corev1.Pod{}
	d.locked(func() {
		if r = d.replicas[owner]; r != nil {
			wish = *r
		}
		for _, m := range d.owned[owner] {
			if !d.isWanted(m) {
				outdated += len(m.instances)
			} else if m.object.DeletionTimestamp == nil && !m.hasEnded() {
				if live++; m.retired && m.isEmpty() {
					retired[m] = m.object
				}
			}
		}
	})
	switch {
	case r == nil:
		return errors.Join(d.autoscalers.drop(ctx, owner), d.services.drop(ctx, owner), d.deployments.drop(ctx, owner))
	case wish.load == nil:
		return nil
	}

	count := d.replicaCount(owner, &wish)
	// Old pods that have been stopped must not keep the room, or the quota, for want of which the new are failing.
	keepOld := wish.reported == "" || outdated > 0
	// The ReplicaSet removes a surplus by itself, cheapest first. Only the rest is for us to have replaced.
	err := d.cheapen(ctx, retired)
	if err == nil {
		err = d.keepDeployment(ctx, owner, desiredDeployment(owner, wish.template, count, keepOld))
	}
	for m, pod := range retired {
		if err == nil && live <= count {
			err = d.remove(ctx, m, pod, nil)
		}
	}
	if err == nil {
		err = d.keepAutoscaler(ctx, owner, &wish)
	}
	d.locked(func() {
		if r.load == wish.load {
			d.reportRefusal(owner, r, err)
		}
	})
	// The function works without its Service, so a refusal of that is only logged.
	return errors.Join(err, d.services.keep(ctx, owner, desiredService(wish.load)))
}

func (d *Driver) replicaCount(owner store.Key, wish *replicas) int {
	if !wish.load.Autoscaled || wish.count == 0 {
		return wish.count
	}
	if existing, ok := d.deployments.of(owner); ok && *existing.Spec.Replicas > 0 {
		return int(*existing.Spec.Replicas)
	}
	return max(wish.load.Function.Spec.InvokeStrategy.ExecutionStrategy.MinScale, 1)
}

// cheapen makes pods the first that their ReplicaSet removes.
func (d *Driver) cheapen(ctx context.Context, pods map[*member]*corev1.Pod) error {
	for _, pod := range pods {
		if pod.Annotations[corev1.PodDeletionCost] != "" {
			continue
		}
		patch := object{"metadata": object{"annotations": object{corev1.PodDeletionCost: "-1000"}}}
		if _, err := d.pods.Patch(ctx, pod.Namespace, pod.Name, types.MergePatchType, patch); unlessGone(err) != nil {
			return err
		}
	}
	return nil
}

func (d *Driver) keepAutoscaler(ctx context.Context, owner store.Key, wish *replicas) error {
	if !wish.load.Autoscaled {
		return d.autoscalers.drop(ctx, owner)
	}
	return d.autoscalers.keep(ctx, owner, desiredAutoscaler(wish.load))
}

// reportRefusal tells the observer if the function's objects, or their pods, are being refused. It needs the lock.
func (d *Driver) reportRefusal(owner store.Key, r *replicas, err error) {
	if trouble := refusal(err, r.refusal); trouble != nil || r.refusal != nil {
		r.refusal = trouble
		d.announce()
	}
	trouble := cmp.Or(r.refusal, d.replicaFailure(owner, &r.template))
	if trouble == nil || r.count == 0 {
		return
	}
	if remaining := trouble.Remaining(time.Now()); remaining > 0 {
		d.queue.AddAfter(owner, remaining)
	} else {
		d.fail(r, trouble)
	}
}
