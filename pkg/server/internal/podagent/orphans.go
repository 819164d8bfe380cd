package podagent

import (
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// reapOrphans collects the processes that functions leave behind, as PID 1 must. Waiting for
// any child would steal the exit status of a runtime, so it takes only the zombies that
// nothing else has waited for after some time.
func reapOrphans() {
	ended := make(chan os.Signal, 1)
	signal.Notify(ended, syscall.SIGCHLD)
	for range ended {
		found := zombies()
		time.Sleep(2 * time.Second)
		for _, pid := range found {
			_, _ = syscall.Wait4(pid, nil, syscall.WNOHANG, nil) // This fails if its parent is another process.
		}
	}
}

func zombies() (pids []int) {
	for pid, fields := range processFiles("stat") {
		if len(fields) > 0 && fields[0] == "Z" {
			pids = append(pids, pid)
		}
	}
	return pids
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
