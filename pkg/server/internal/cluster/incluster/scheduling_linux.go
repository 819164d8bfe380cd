package incluster

import (
	"errors"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// StopPreempting has this process wait for a processor when it wakes, and not take one from another process. Its share
// of them stays the same. A router would otherwise interrupt a pod that reserves no CPU for each answer that it sends.
func StopPreempting() error {
	threads, err := os.ReadDir("/proc/self/task") // Later threads inherit the policy.
	for _, thread := range threads {
		id, _ := strconv.Atoi(thread.Name())
		attributes, threadErr := unix.SchedGetAttr(id, 0)
		if threadErr == nil {
			attributes.Policy = unix.SCHED_BATCH
			threadErr = unix.SchedSetAttr(id, attributes, 0)
		}
		err = errors.Join(err, threadErr)
	}
	return err
}
