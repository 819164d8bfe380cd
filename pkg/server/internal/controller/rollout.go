package controller

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/executor"
	"fission.local/fission/pkg/server/internal/web"
)

// maxCauses is how many functions' failures the answer to a write describes.
const maxCauses = 3

// awaitRouters returns once a stored change serves, or has failed to load. The executor bounds the wait.
func (c *Controller) awaitRouters(ctx context.Context, hold string, ch *change) error {
	// An object that was only sent along unchanged must not bring up the earlier failures of its users.
	writes := where(ch.writes, func(w *write) bool { return w.attempted })
	if len(writes) == 0 {
		writes = ch.writes
	}
	failures, err := c.Publisher.Release(context.WithoutCancel(ctx), hold, storedOf(writes), ch.rollout)
	if err != nil {
		return notYetServed(err)
	} else if len(failures) == 0 {
		return nil
	}
	return refusal(http.StatusFailedDependency, "NotLoaded", "the change is stored, but %v", describe(failures))
}

func describe(failures []api.RolloutFailure) (err error) {
	for _, failure := range failures[:min(len(failures), maxCauses)] {
		err = errors.Join(err, failure)
	}
	if more := len(failures) - maxCauses; more > 0 {
		err = fmt.Errorf("%w\n%d more have failed", err, more)
	}
	return err
}

func notYetServed(cause error) error {
	return refusal(http.StatusGatewayTimeout, metav1.StatusReasonTimeout,
		"the change is stored, but not yet served everywhere: %v", cause)
}

func functionKeys(rollout api.Rollout) (keys []api.Key) {
	for _, name := range rollout.Functions {
		keys = append(keys, name.Key(api.KindFunction))
	}
	return keys
}

// setRollout adds the writes that give the rollout's functions its check.
func (ch *change) setRollout(rollout api.Rollout) {
	ch.rollout = rollout
	for _, key := range functionKeys(rollout) {
		fn, _ := ch.after(key).(*api.Function)
		if fn == nil || rollout.Check == "" {
			continue
		}
		if ch.byKey[key] != nil {
			rollout.SetCheck(&fn.Spec)
			continue
		}
		changed := fn.DeepCopy()
		rollout.SetCheck(&changed.Spec)
		if changed.Spec.Check != fn.Spec.Check {
			ch.add(api.Update, shown(changed))
		}
	}
}

func (c *Controller) serveRollout(w http.ResponseWriter, r *http.Request) error {
	var rollout api.Rollout
	if err := web.Decode(w, r, 64<<20, &rollout); err != nil {
		return err
	}
	if err := c.checkNamespaces(r, functionKeys(rollout)...); err != nil {
		return err
	}
	for _, key := range functionKeys(rollout) {
		if c.Cache.Lookup(key) == nil {
			return c.notFound(r.Context(), key)
		}
	}
	return executor.ServeFailures(w, r, func(follow func(api.BuildProgress)) ([]api.RolloutFailure, error) {
		failures, err := c.await(r.Context(), rollout, follow)
		if err != nil {
			return nil, notYetServed(err)
		}
		return failures, nil
	})
}

// await never reports the outcome of a later change as that of the rollout's own, nor waits for it.
func (c *Controller) await(
	ctx context.Context, rollout api.Rollout, follow func(api.BuildProgress),
) ([]api.RolloutFailure, error) {
	isSuperseded := func(name api.Reference) bool {
		key := name.Key(api.KindFunction)
		digest, given := rollout.Digests[key.Path()]
		return given && digest != functionDigest(c.Cache, key)
	}
	allSuperseded := func() bool {
		return !slices.ContainsFunc(rollout.Functions, func(name api.Reference) bool { return !isSuperseded(name) })
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		defer cancel()
		_ = wait.PollUntilContextCancel(ctx, time.Second, false, func(context.Context) (bool, error) {
			return allSuperseded(), nil
		})
	}()
	failures, err := c.Publisher.Await(ctx, rollout.Functions, follow)
	if err != nil && !allSuperseded() {
		return nil, err
	}
	for _, name := range rollout.Functions {
		if isSuperseded(name) {
			failures = slices.DeleteFunc(failures, func(failure api.RolloutFailure) bool { return failure.Function == name })
			failures = append(failures, api.Superseded(name))
		}
	}
	return failures, nil
}
