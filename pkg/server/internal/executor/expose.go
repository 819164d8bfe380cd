package executor

import (
	"context"
	"net/http"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
)

const (
	exposePath = "/v1/offers"
	// exposeTime is how long a revision that no trigger pins stays in the table after its last call.
	exposeTime = time.Minute
)

// Expose has the routers serve a revision such as "hello@3" for a while, although no trigger may pin it.
// It returns once they do.
func (e *Executor) Expose(ctx context.Context, revision api.Reference) error {
	_, err := wait(ctx, e, newWaiter(latestFailure), func() {
		e.functions.invalidate(driver.Key(revision)).exposedUntil = time.Now().Add(exposeTime)
	})
	return err
}

// Expose calls Executor.Expose.
func (c Client) Expose(ctx context.Context, revision api.Reference) error {
	return c.retry(ctx, http.MethodPost, exposePath, revision, nil)
}

func (f *function) exposed() bool { return !f.exposedUntil.IsZero() }

// expireExposure withdraws a revision that has not been called for a while.
func (r *reconciliation) expireExposure() {
	switch f := r.f; {
	case !f.exposed():
	case r.use.peak > 0:
		f.exposedUntil = r.now.Add(exposeTime)
	case r.now.After(f.exposedUntil):
		f.exposedUntil, f.outdated = time.Time{}, true
	}
}
