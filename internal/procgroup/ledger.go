package procgroup

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Ledger records running groups in a folder, so that the next run can end any that are left.
// Each is an empty file named "v1 PID START".
type Ledger struct{ dir string }

// OpenLedger ends the groups that an earlier run recorded in dir.
func OpenLedger(dir string) (*Ledger, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	records, err := os.ReadDir(dir)
	for _, record := range records {
		if fields := strings.Fields(record.Name()); len(fields) == 3 {
			// An id that now belongs to another process has another start time.
			if pid, _ := strconv.Atoi(fields[1]); pid > 1 && startTime(pid) == fields[2] {
				_ = unix.Kill(-pid, unix.SIGKILL)
			}
		}
		_ = os.Remove(filepath.Join(dir, record.Name()))
	}
	return &Ledger{dir}, err
}

// Unrecorded is a ledger that keeps no record, for a process that has no next run.
func Unrecorded() *Ledger { return &Ledger{} }

// record does not fail a start, since a group normally ends with this program anyway.
func (l *Ledger) record(pid int) string {
	if l.dir == "" {
		return ""
	}
	path := filepath.Join(l.dir, fmt.Sprintf("v1 %d %s", pid, startTime(pid)))
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		slog.Warn("cannot record a process", "error", err)
	}
	return path
}
