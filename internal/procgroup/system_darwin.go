package procgroup

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// killOnHangup has no counterpart on macOS. There, runtimes end their own group when their
// control socket closes, and the ledger catches the rest.
func killOnHangup(*os.File, int) {}

// startTime tells a process from any other that has had its id. It is "" if there is none.
func startTime(pid int) string {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return ""
	}
	return fmt.Sprint(info.Proc.P_starttime.Nano())
}

// Memory is a process's resident size in bytes, or 0 if that is unknown, as it is without cgo.
func Memory(int) int64 { return 0 }

func becomeSubreaper() bool { return false }

func children() map[int]bool { return nil }
