package confine

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// OnOwnThread does work on a thread that ends with it, so the work may restrict that thread for good.
func OnOwnThread(work func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // A goroutine that ends like this takes its thread with it.
		if unix.Gettid() != unix.Getpid() {
			done <- work()
			return
		}
		// The first thread never ends, and stands for the whole process. While it is held, the work gets another.
		defer runtime.UnlockOSThread()
		done <- OnOwnThread(work)
	}()
	return <-done
}
