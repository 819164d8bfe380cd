package controller

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/store"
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
	for _, failure := range failures[:min(len(failures), maxCauses)] {
		err = errors.Join(err, failure)
	}
	if more := len(failures) - maxCauses; more > 0 {
		err = fmt.Errorf("%w\n%d more have failed; see them with: fission fn list", err, more)
	}
	return refusal(http.StatusFailedDependency, "NotLoaded", "the change is stored, but %v", err)
}

func notYetServed(cause error) error {
	return refusal(http.StatusGatewayTimeout, metav1.StatusReasonTimeout,
		"the change is stored, but not yet served everywhere: %v", cause)
}

// holdsBack lists the functions that must not move before the executor has the rollout's terms.
func holdsBack(rollout api.Rollout) (keys []store.Key) {
	for _, fn := range rollout.Functions {
		keys = append(keys, store.Key{Kind: api.KindFunction, Namespace: fn.Namespace, Name: fn.Name})
	}
	return keys
}

func (c *Controller) serveRollout(w http.ResponseWriter, r *http.Request) error {
	var rollout api.Rollout
	if err := web.Decode(w, r, 64<<20, &rollout); err != nil {
		return err
	}
	for _, key := range holdsBack(rollout) {
		if c.Cache.Lookup(key) == nil {
			return c.notFound(key)
		}
	}
	failures, err := c.Publisher.Await(r.Context(), rollout.Functions)
	if err != nil {
		return notYetServed(err)
	}
	return web.JSON(w, http.StatusOK, append([]api.RolloutFailure{}, failures...))
}
