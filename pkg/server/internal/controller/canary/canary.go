// Package canary moves the weights of routes step by step, and back when the new function fails.
package canary

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/store"
)

// Config is what canaries run on.
type Config struct {
	Store store.Store
	Cache *store.Cache
	// Live has the routers' counts.
	Live func(ctx context.Context, namespace string) (api.Live, error)
	// Await returns once every router serves a write.
	Await func(ctx context.Context, write store.Write) error
}

// sampleInterval is how often a canary in progress reads the counts.
const sampleInterval = time.Second

// Run drives every canary until ctx ends. The route's weights are the only record of
// progress, so a canary resumes where it was after a restart.
func Run(ctx context.Context, config Config) {
	r := &reconciler{Config: config, queue: store.NewQueue()}
	r.queue.Follow(ctx, r.Cache, api.KindCanaryConfig)
	r.queue.Run(ctx, 2, r.reconcile)
}

type reconciler struct {
	Config
	queue   store.Queue
	windows sync.Map // From an api.Key to its *window.
}

func (r *reconciler) reconcile(ctx context.Context, key api.Key) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	canary := store.Get[*api.CanaryConfig](r.Cache, key.Namespace, key.Name)
	if canary == nil || outcome(canary) != "" {
		r.windows.Delete(key)
		return r.keepOutcome(ctx, canary)
	}
	if err := api.Validate(canary); err != nil {
		return r.setState(ctx, canary, api.CanaryPending, false, "Invalid", err.Error())
	}
	r.queue.AddAfter(key, sampleInterval)
	route := store.Get[*api.HTTPTrigger](r.Cache, key.Namespace, canary.Spec.Trigger)
	if reason, err := r.blocker(canary, route); err != nil {
		r.windows.Delete(key)
		if reason == notWeighted && underWay(canary) {
			return r.finish(ctx, canary, api.CanaryAborted,
				fmt.Sprintf("route %q was given other functions during the rollout", route.Name))
		}
		return r.setState(ctx, canary, api.CanaryPending, false, reason, err.Error())
	}
	return r.progress(ctx, canary, route)
}

const notWeighted = "RouteNotWeighted"

func (r *reconciler) blocker(canary *api.CanaryConfig, route *api.HTTPTrigger) (reason string, _ error) {
	if route == nil {
		return "RouteNotFound", fmt.Errorf("route %q does not exist; the canary starts when it does", canary.Spec.Trigger)
	}
	if err := canary.Spec.Fits(route); err != nil {
		return notWeighted, err
	}
	for _, key := range store.References(route) {
		if r.Cache.Lookup(key) == nil {
			return string(key.Kind) + "NotFound",
				fmt.Errorf("%s %q does not exist; the canary starts when it does", key.Kind.Noun(), key.Name)
		}
	}
	for _, other := range store.Referrers[*api.CanaryConfig](r.Cache, api.KeyOf(route)) {
		older := other.CreationTimestamp.Before(&canary.CreationTimestamp) ||
			other.CreationTimestamp.Equal(&canary.CreationTimestamp) && other.Name < canary.Name
		if older && outcome(other) == "" && api.Validate(other) == nil && other.Spec.Fits(route) == nil {
			return "RouteBusy", fmt.Errorf("waiting for canary %q, which moves the same route", other.Name)
		}
	}
	return "", nil
}

func underWay(canary *api.CanaryConfig) bool {
	return observed(canary) && meta.IsStatusConditionTrue(canary.Status.Conditions, api.ConditionReady)
}

func (r *reconciler) progress(ctx context.Context, canary *api.CanaryConfig, route *api.HTTPTrigger) error {
	spec, weights := &canary.Spec, route.Spec.FunctionReference.FunctionWeights
	weight := weights[spec.NewFunction]
	position := fmt.Sprintf("%s has %d%% of the requests", spec.NewFunction, weight)
	w, err := r.sample(ctx, canary)
	if err != nil {
		return fmt.Errorf("reading the routers' counts: %w", err)
	}
	switch w.judge(spec, weight, time.Now()) {
	case noTraffic:
		return r.setState(ctx, canary, api.CanaryPending, true, "NoTraffic", position+"; the next step waits for traffic")
	case advance:
		if weights[spec.OldFunction] == 0 {
			return r.finish(ctx, canary, api.CanarySucceeded, position)
		}
		return r.move(ctx, canary, route, min(spec.Step(), weights[spec.OldFunction]))
	case rollBack:
		if err := r.move(ctx, canary, route, -weight); err != nil {
			return err
		}
		return r.finish(ctx, canary, api.CanaryFailed,
			fmt.Sprintf("rolled back from %d%%: %d of %d requests to %s failed, and the threshold is %d%%",
				weight, w.new.gained.failures, w.new.gained.requests, spec.NewFunction, spec.Threshold()))
	}
	return r.setState(ctx, canary, api.CanaryPending, true, "Progressing", position)
}

func (r *reconciler) sample(ctx context.Context, canary *api.CanaryConfig) (*window, error) {
	live, err := r.Live(ctx, canary.Namespace)
	if err != nil {
		return nil, err
	}
	held, _ := r.windows.Load(api.KeyOf(canary))
	w, _ := held.(*window)
	if w == nil || w.uid != canary.UID || w.generation != canary.Generation {
		w = openWindow(canary, live, time.Now())
		r.windows.Store(api.KeyOf(canary), w)
	}
	w.old.read(tallyOf(live, canary, canary.Spec.OldFunction))
	w.new.read(tallyOf(live, canary, canary.Spec.NewFunction))
	return w, nil
}

// move shifts points from the old function to the new. It is a conflict if the route has changed since it was judged.
func (r *reconciler) move(ctx context.Context, canary *api.CanaryConfig, route *api.HTTPTrigger, points int) error {
	route = route.DeepCopy()
	route.Spec.FunctionReference.FunctionWeights[canary.Spec.OldFunction] -= points
	route.Spec.FunctionReference.FunctionWeights[canary.Spec.NewFunction] += points
	written, err := r.Store.Update(ctx, route)
	if err != nil {
		return err
	}
	if points > 0 { // A rollback keeps its window, and so comes to the same verdict if what follows fails.
		r.windows.Delete(api.KeyOf(canary))
		r.queue.Add(api.KeyOf(canary))
	}
	return errors.Join(r.Cache.Await(ctx, store.Wrote(written)), r.Await(ctx, store.Wrote(written)))
}
