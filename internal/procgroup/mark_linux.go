package procgroup

import (
	"math/rand/v2"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// mark is a random number that a process passes on to all its descendants, even to one that gets a new session, a new
// parent and an empty environment. It is kept as the soft limit on file locks, which Linux inherits and has not
// enforced since 2.4. A cgroup would do the same, but needs privileges that neither a user nor a pod has.
type mark uint64

// Marks lie in [leastMark, 2*leastMark), far from any limit that somebody would choose. Zero is no mark.
const leastMark = 1 << 61

// newMark marks a process that has just started. It returns zero if the system does not allow that.
func newMark(pid int) mark {
	var limit unix.Rlimit
	if unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit) != nil {
		return 0
	}
	limit.Cur = leastMark + rand.Uint64N(leastMark)
	if unix.Prlimit(pid, unix.RLIMIT_LOCKS, &limit, nil) != nil {
		return 0
	}
	return mark(limit.Cur)
}

// kill ends every process that has the mark. It looks again after each find, as that one may just have forked.
func (m mark) kill() {
	if m < leastMark || m >= 2*leastMark {
		return
	}
	killed := map[int]bool{}
	for found := true; found; {
		found = false
		for _, pid := range processIDs() {
			var limit unix.Rlimit
			if !killed[pid] && unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit) == nil && mark(limit.Cur) == m {
				_ = unix.Kill(pid, unix.SIGKILL)
				killed[pid], found = true, true
			}
		}
	}
}

func processIDs() (pids []int) {
	folder, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(0)
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}
