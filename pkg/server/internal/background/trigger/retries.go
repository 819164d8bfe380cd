package trigger

import (
	"context"
	"net/http"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/store"
)

// Retryable reports whether a failed attempt is worth another. A 4xx other than
// 408 and 429 is not, as it says that the request itself is wrong.
func (a Answer) Retryable() bool {
	return a.Status/100 != 4 || a.Status == http.StatusRequestTimeout || a.Status == http.StatusTooManyRequests
}

// Backoff is the wait after some attempts have failed. It doubles from a second up to a minute, so that
// api.DefaultAttempts span half an hour.
func Backoff(attempts int) time.Duration { return min(time.Second/2<<min(attempts, 7), time.Minute) }

// OnRelease calls released each time that a function begins to serve another version, until ctx ends.
// The work that waits after a failure of that function is then due at once. released must not block.
func OnRelease(ctx context.Context, cache *store.Cache, released func(function api.Reference)) {
	cache.OnLaterChange(ctx, api.KindFunction, func(old, latest api.Object) {
		if old == nil || latest == nil {
			return
		}
		before, now := api.StatusOf(old).Rollout, api.StatusOf(latest).Rollout
		if now.ServingVersion != "" && now.ServingVersion != before.ServingVersion {
			released(api.Reference{Namespace: latest.GetNamespace(), Name: latest.GetName()})
		}
	})
}
