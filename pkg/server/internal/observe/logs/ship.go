package logs

import (
	"context"
	"net/http"
	"sync"
	"time"

	"fission.local/fission/internal/retry"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/web"
	"fission.local/fission/pkg/server/internal/workload"
)

// IntakePath is where the controller takes lines from an executor in another pod.
const IntakePath = "/internal/logs"

// Intake receives what Ship sends.
func (s *Store) Intake(w http.ResponseWriter, r *http.Request) error {
	var lines []api.LogLine
	err := web.Decode(w, r, 64<<20, &lines)
	s.Append(lines)
	return err
}

// Ship returns a driver.Logs that sends lines to the controller. It blocks while the controller is away, for
// a minute at most, and until ctx ends. The next lines that get through tell of those that did not.
func Ship(ctx context.Context, controller web.Peer) func([]api.LogLine) {
	var mu sync.Mutex
	var lost workload.Losses
	return func(lines []api.LogLine) {
		mu.Lock()
		notices := lost.Notices("the controller was away")
		lost = workload.Losses{}
		mu.Unlock()
		lines = append(notices, lines...)
		err := retry.For(ctx, 250*time.Millisecond, time.Minute, func(ctx context.Context) error {
			return controller.Call(ctx, http.MethodPost, IntakePath, lines, nil)
		})
		if err != nil {
			mu.Lock()
			defer mu.Unlock()
			lost.Add(lines...)
		}
	}
}
