package podagent

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// measure records the memory that the pod's processes have to themselves. Those of a container function are in another
// container, and cannot be seen.
func (p *pod) measure() {
	if p.settings.ContainerPort != 0 {
		return
	}
	var pages int64
	for _, fields := range processFiles("statm") {
		if len(fields) > 2 {
			resident, _ := strconv.ParseInt(fields[1], 10, 64)
			shared, _ := strconv.ParseInt(fields[2], 10, 64)
			pages += resident - shared
		}
	}
	warm := p.warm()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.state.MemoryBytes, p.state.Warm = pages*int64(os.Getpagesize()), warm
}

// oomKills counts the processes of this container that the kernel has killed for lack of memory.
func oomKills() int {
	for _, path := range []string{"/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control"} {
		text, _ := os.ReadFile(path) // One is cgroup v2's, and the other v1's.
		for line := range strings.Lines(string(text)) {
			if count, ok := strings.CutPrefix(strings.TrimSpace(line), "oom_kill "); ok {
				kills, _ := strconv.Atoi(count)
				return kills
			}
		}
	}
	return 0
}

// processFiles reads one file of each visible process, and returns the fields that follow its name, if it has one.
func processFiles(name string) map[int][]string {
	files := map[int][]string{}
	paths, _ := filepath.Glob("/proc/[0-9]*/" + name) // Only a bad pattern is an error.
	for _, path := range paths {
		pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
		if text, err := os.ReadFile(path); err == nil {
			files[pid] = strings.Fields(string(text[strings.LastIndexByte(string(text), ')')+1:]))
		}
	}
	return files
}
