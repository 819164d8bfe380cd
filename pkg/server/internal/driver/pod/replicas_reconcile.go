package pod

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/pkg/server/api"
)

// replicasPass is one reconciliation of one function's replicas.
type replicasPass struct {
	*tracker
	owner   api.Key
	desired replicas
	plan    rollout
}

func (m *replicaManager) reconcile(ctx context.Context, owner api.Key) error {
	c, pass := m.cluster, replicasPass{tracker: m.tracker, owner: owner}
	var r *replicas
	m.locked(func() {
		if r = m.replicas[owner]; r != nil && r.load != nil {
			pass.desired, pass.plan = *r, r.planRollout(m.podsOf[owner], c.deployment(owner))
		}
	})
	switch {
	case r == nil:
		return errors.Join(c.autoscalers.drop(ctx, owner), c.services.drop(ctx, owner), c.deployments.drop(ctx, owner))
	case pass.desired.load == nil:
		return nil
	}
	err := runPhases(ctx, pass.lowerDeletionCosts, pass.keepDeployment, pass.replaceRetired, pass.keepAutoscaler)
	m.locked(func() {
		if r.load == pass.desired.load {
			m.reportRefusal(owner, r, err)
		}
	})
	// The function works without its Service, so a refusal of that is only logged.
	return errors.Join(err, c.keepService(ctx, owner, pass.desired.load))
}

// lowerDeletionCosts makes the retired pods the first that their ReplicaSet removes.
func (p replicasPass) lowerDeletionCosts(ctx context.Context) error {
	for _, pod := range p.plan.retired {
		if pod.Annotations[corev1.PodDeletionCost] == "" {
			err := p.cluster.patchPod(ctx, pod, patch{"annotations": patch{corev1.PodDeletionCost: "-1000"}})
			if ignoreNotFound(err) != nil {
				return err
			}
		}
	}
	return nil
}

func (p replicasPass) keepDeployment(ctx context.Context) error {
	desired := desiredDeployment(p.owner, p.desired.template, p.plan.count, p.plan.keepOld)
	if p.desired.candidate {
		// A rollout removes no old pod until the new ones have been ready for this long.
		desired.Spec.MinReadySeconds = progressDeadlineSeconds - 1
	}
	return p.cluster.keepDeployment(ctx, p.owner, desired)
}

func (p replicasPass) replaceRetired(ctx context.Context) (err error) {
	for _, pod := range p.plan.retired {
		if err == nil && p.plan.replace {
			err = p.deletePod(ctx, pod, nil)
		}
	}
	return err
}

func (p replicasPass) keepAutoscaler(ctx context.Context) error {
	if !p.desired.load.Autoscaled {
		return p.cluster.autoscalers.drop(ctx, p.owner)
	}
	return p.cluster.autoscalers.keep(ctx, p.owner, desiredAutoscaler(p.desired.load))
}

// reportRefusal tells the observer if the function's objects, or their pods, are being refused. It needs the lock.
func (m *replicaManager) reportRefusal(owner api.Key, r *replicas, err error) {
	if trouble := writeRefused(err, r.refusal); trouble != r.refusal {
		r.refusal = trouble
		m.notify()
	}
	trouble := cmp.Or(r.refusal, podsRefused(m.cluster.deployment(owner), &r.template))
	if trouble == nil || r.count == 0 {
		return
	}
	if remaining := trouble.Remaining(time.Now()); remaining > 0 {
		m.queue.AddAfter(owner, remaining)
	} else {
		m.fail(r, trouble)
	}
}
