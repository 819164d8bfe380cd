package agent

import (
	"fmt"
	"time"

	"fission.local/fission/pkg/server/internal/workload"
)

// exposedInterval is how soon an exposed server is stopped after its function has been given checks.
const exposedInterval = 250 * time.Millisecond

// guardExposed stops a server that other machines can reach, as soon as that would lead around a route's checks.
// Only a system that cannot move a listener to loopback has any.
func (h *Host) guardExposed(instance *Instance, load *workload.Load) error {
	if instance.exposed == "" || h.config.Protected == nil {
		return nil
	}
	refusal := fmt.Errorf("the function's server listens on %s, where it can be reached around its route's checks; "+
		"have it listen on the address in the variable HOST, 127.0.0.1", instance.exposed)
	if h.config.Protected(load.Function) {
		instance.Stop()
		return refusal
	}
	h.running.Go(func() {
		for ticks := time.Tick(exposedInterval); !h.config.Protected(load.Function); {
			select {
			case <-instance.done:
				return
			case <-ticks:
			}
		}
		instance.output.remember([]line{{text: "fission: " + refusal.Error()}})
		instance.Stop()
	})
	return nil
}
