package router

import (
	"slices"
	"time"

	"fission.local/fission/pkg/server/internal/table"
)

// maxWithdrawalWait bounds how much later than its timeout a call is answered.
const maxWithdrawalWait = 2 * time.Second

// awaitWithdrawal reports an instance in which a request has timed out, and returns once every router has dropped it.
// If the caller heard of the timeout first, its next request could reach the same instance through another router.
func (f *function) awaitWithdrawal(i *instance) {
	f.mu.Lock()
	if !f.reporter.connected.Load() || i.withdrawn == nil && !slices.Contains(f.instances, i) {
		f.mu.Unlock()
		return
	}
	if i.withdrawn == nil {
		i.withdrawn = make(chan struct{})
	}
	if i.fault == "" {
		i.fault = table.TimedOut
	}
	withdrawn := i.withdrawn
	f.mu.Unlock()
	f.reporter.reportNow()
	select {
	case <-withdrawn:
	case <-i.alive.Done():
	case <-time.After(maxWithdrawalWait):
	}
}

func (f *function) recordWithdrawn(ids []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, i := range f.withdrawn {
		if i.withdrawn != nil && slices.Contains(ids, i.id) {
			close(i.withdrawn)
			i.withdrawn = nil
		}
	}
}
