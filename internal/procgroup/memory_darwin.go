package procgroup

import (
	"fmt"
	"math"
	"os/exec"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// GroupMemory returns the resident bytes of the processes of each of these groups.
func GroupMemory(leaders []int) map[int]int64 {
	bytes := map[int]int64{}
	if len(leaders) == 0 {
		return bytes
	}
	listing, _ := exec.Command("/bin/ps", "-ax", "-o", "pgid=", "-o", "rss=").Output()
	for line := range strings.Lines(string(listing)) {
		var group int
		var kib int64
		if _, err := fmt.Sscan(line, &group, &kib); err == nil && slices.Contains(leaders, group) {
			bytes[group] += kib << 10
		}
	}
	return bytes
}

// FreeMemory is how many more bytes this machine has for processes.
func FreeMemory() int64 {
	total, err := unix.SysctlUint64("hw.memsize")
	if err != nil {
		return math.MaxInt64
	}
	percent, err := unix.SysctlUint32("kern.memorystatus_level")
	if err != nil {
		return math.MaxInt64
	}
	return int64(total) / 100 * int64(percent)
}
