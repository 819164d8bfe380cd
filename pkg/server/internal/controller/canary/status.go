package canary

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/api/meta"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/store"
)

// observed reports whether the status is about the present spec.
func observed(canary *api.CanaryConfig) bool {
	ready := meta.FindStatusCondition(canary.Status.Conditions, api.ConditionReady)
	return ready != nil && ready.ObservedGeneration == canary.Generation
}

// outcome is a canary's final state, or "". It is kept in two places, because a restore
// loses the status and an apply may lose the annotation.
func outcome(canary *api.CanaryConfig) string {
	if observed(canary) && canary.Status.State != api.CanaryPending {
		return canary.Status.State
	}
	return canary.Outcome()
}

// keepOutcome puts a finished canary's outcome back into whichever place lacks it.
func (r *reconciler) keepOutcome(ctx context.Context, canary *api.CanaryConfig) error {
	switch {
	case canary == nil:
		return nil
	case canary.Outcome() != outcome(canary):
		canary = canary.DeepCopy()
		canary.SetOutcome(outcome(canary))
		_, err := r.Store.Update(ctx, canary)
		return err
	case !observed(canary) || canary.Status.State != canary.Outcome():
		return r.finish(ctx, canary, canary.Outcome(), "the rollout had ended before; change the canary to start another")
	}
	return nil
}

func (r *reconciler) finish(ctx context.Context, canary *api.CanaryConfig, state, message string) error {
	reason := cmp.Or(map[string]string{api.CanarySucceeded: "Succeeded", api.CanaryFailed: "RolledBack"}[state], "Aborted")
	return r.setState(ctx, canary, state, state == api.CanarySucceeded, reason, message)
}

// setState returns once the cache has the new status, so that no later pass acts on the old one.
func (r *reconciler) setState(
	ctx context.Context, canary *api.CanaryConfig, state string, ready bool, reason, message string,
) error {
	condition := store.Condition(api.ConditionReady, ready, reason, message)
	if canary.Status.State == state && store.HasCondition(canary, condition) {
		return nil
	}
	canary = canary.DeepCopy()
	canary.Status.State, condition.ObservedGeneration = state, canary.Generation
	meta.SetStatusCondition(&canary.Status.Conditions, condition)
	written, err := r.Store.UpdateStatus(ctx, canary)
	if err != nil {
		return err
	}
	return r.Cache.Await(ctx, store.Wrote(written))
}
