package procgroup

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// killOnHangup has the kernel kill a group when the pipe's writer closes. Unlike a parent-death
// signal this reaches the leader's children too, and processes that are not our own children.
func killOnHangup(reader *os.File, group int) {
	_, _ = unix.FcntlInt(reader.Fd(), unix.F_SETOWN, -group)
	_, _ = unix.FcntlInt(reader.Fd(), unix.F_SETSIG, int(unix.SIGKILL))
	_, _ = unix.FcntlInt(reader.Fd(), unix.F_SETFL, unix.O_ASYNC)
}

// startTime tells a process from any other that has had its id. It is "" if there is none.
func startTime(pid int) string {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if ticks := statField(pid, 22); ticks != "" {
		return ticks + "@" + strings.TrimSpace(string(boot))
	}
	return ""
}

// Memory is a process's resident size in bytes, or 0 if that is unknown.
func Memory(pid int) int64 {
	pages, _ := strconv.ParseInt(statField(pid, 24), 10, 64)
	return pages * int64(os.Getpagesize())
}

// statField numbers fields as proc_pid_stat(5) does. The second, a name, may hold spaces.
func statField(pid, number int) string {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) < number-2 {
		return ""
	}
	return fields[number-3]
}

func becomeSubreaper() bool { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == nil }

// children returns the ids of this process's children, and whether each is a zombie.
func children() map[int]bool {
	found, self := map[int]bool{}, strconv.Itoa(os.Getpid())
	for _, pid := range processIDs() {
		const state, parent = 3, 4
		if statField(pid, parent) == self {
			found[pid] = statField(pid, state) == "Z"
		}
	}
	return found
}
