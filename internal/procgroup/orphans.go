package procgroup

import (
	"os"
	"os/signal"
	"syscall"
	"time"
)

// AdoptOrphans makes this process the parent of any descendant whose own parent ends, as one that has left its group
// may outlive that. Call end once all else has stopped: it kills the descendants that are left. Only Linux can do this.
func AdoptOrphans() (end func()) {
	if !becomeSubreaper() {
		return func() {}
	}
	go ReapOrphans()
	return func() {
		// A child's own children become ours as it ends. One that runs as another user cannot be killed.
		for killed := true; killed; {
			killed = false
			for pid := range children() {
				if syscall.Kill(pid, syscall.SIGKILL) == nil {
					_, _ = syscall.Wait4(pid, nil, 0, nil)
					killed = true
				}
			}
		}
	}
}

// ReapOrphans collects the processes that others leave behind, as PID 1 must. Waiting for any child would steal the
// exit status of one that this program started, so it takes only the zombies that nothing has waited for in some time.
func ReapOrphans() {
	ended := make(chan os.Signal, 1)
	signal.Notify(ended, syscall.SIGCHLD)
	for range ended {
		found := children()
		time.Sleep(2 * time.Second)
		for pid, isZombie := range found {
			if isZombie {
				_, _ = syscall.Wait4(pid, nil, syscall.WNOHANG, nil)
			}
		}
	}
}
