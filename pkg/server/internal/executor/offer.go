package executor

import (
	"context"
	"net/http"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
)

const (
	offersPath = "/v1/offers"
	// offerTime is how long a revision that no trigger pins stays in the table after its last call.
	offerTime = time.Minute
)

// Offer has the routers serve a revision such as "hello@3" for a while, although no trigger may pin it.
// It returns once they do.
func (e *Executor) Offer(ctx context.Context, revision api.Reference) error {
	_, err := wait(ctx, e, newWaiter(latestFailure), func() {
		e.functions.invalidate(driver.Key(revision)).offeredUntil = time.Now().Add(offerTime)
	})
	return err
}

// Offer calls Executor.Offer.
func (c Client) Offer(ctx context.Context, revision api.Reference) error {
	return c.retry(ctx, http.MethodPost, offersPath, revision, nil)
}

func (f *function) offered() bool { return !f.offeredUntil.IsZero() }

// expireOffer withdraws a revision that has not been called for a while.
func (r *reconciliation) expireOffer() {
	switch f := r.f; {
	case !f.offered():
	case r.use.peak > 0:
		f.offeredUntil = r.now.Add(offerTime)
	case r.now.After(f.offeredUntil):
		f.offeredUntil, f.outdated = time.Time{}, true
	}
}
