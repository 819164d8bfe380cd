package procgroup

import (
	"fmt"
	"io/fs"
	"math"
	"os"
	"path"
	"strings"
	"syscall"
)

// GroupMemory returns the bytes that the processes of each of these groups hold, without the files that they map.
func GroupMemory(leaders []int) map[int]int64 {
	bytes := map[int]int64{}
	for _, leader := range leaders {
		bytes[leader] = 0
	}
	if len(bytes) == 0 {
		return bytes
	}
	for _, pid := range processIDs() {
		group, err := syscall.Getpgid(pid)
		if _, wanted := bytes[group]; !wanted || err != nil {
			continue
		}
		var size, resident, shared int64
		statm, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
		if _, err := fmt.Sscan(string(statm), &size, &resident, &shared); err == nil {
			bytes[group] += (resident - shared) * int64(os.Getpagesize())
		}
	}
	return bytes
}

// FreeMemory is how many more bytes this process and its children could take, on this machine and within the limits of
// their control groups.
func FreeMemory() int64 { return freeMemory(os.DirFS("/")) }

func freeMemory(root fs.FS) int64 {
	free, known := numberAfter(root, "proc/meminfo", "MemAvailable:")
	free <<= 10
	if !known {
		free = math.MaxInt64
	}
	groups, _ := fs.ReadFile(root, "proc/self/cgroup")
	for line := range strings.Lines(string(groups)) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controllers, group, _ := strings.Cut(rest, ":")
		mount, limitFile, usedKey := "sys/fs/cgroup", "memory.max", "anon "
		if controllers == "memory" { // Version 1.
			mount, limitFile, usedKey = "sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss "
		} else if controllers != "" {
			continue
		}
		for dir := path.Join(mount, group); strings.HasPrefix(dir, mount); dir = path.Dir(dir) {
			if limit, limited := numberAfter(root, path.Join(dir, limitFile), ""); limited {
				used, _ := numberAfter(root, path.Join(dir, "memory.stat"), usedKey)
				free = min(free, max(limit-used, 0))
			}
		}
	}
	return free
}

// numberAfter reads the number that follows a key at the start of one of a file's lines.
func numberAfter(root fs.FS, file, key string) (number int64, found bool) {
	text, _ := fs.ReadFile(root, file)
	for line := range strings.Lines(string(text)) {
		if rest, ok := strings.CutPrefix(line, key); ok {
			_, err := fmt.Sscan(rest, &number)
			return number, err == nil
		}
	}
	return 0, false
}
