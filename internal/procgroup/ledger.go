package procgroup

import (
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Ledger records running groups in a folder, so that the next run can end any that are left.
// Each is an empty file named "v2 PID START MARK", or "v1 PID START".
type Ledger struct {
	dir   string
	start func(*exec.Cmd) error
}

// Through returns a ledger with the same records, which calls start in place of a command's Start.
func (l *Ledger) Through(start func(*exec.Cmd) error) *Ledger { return &Ledger{l.dir, start} }

// OpenLedger ends the groups that an earlier run recorded in dir.
func OpenLedger(dir string) (*Ledger, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	records, err := ReadRecords(dir)
	records.End()
	return &Ledger{dir, (*exec.Cmd).Start}, err
}

// Records are the paths of a ledger's files.
type Records []string

// ReadRecords lists the groups that the ledger in dir has now.
func ReadRecords(dir string) (records Records, _ error) {
	files, err := os.ReadDir(dir)
	for _, file := range files {
		records = append(records, filepath.Join(dir, file.Name()))
	}
	return records, err
}

// End kills what is left of the groups. Whoever started them must have ended.
func (r Records) End() {
	for _, record := range r {
		fields := strings.Split(filepath.Base(record), " ")
		if len(fields) >= 3 {
			// An id that now belongs to another process has another start time.
			if pid, _ := strconv.Atoi(fields[1]); pid > 1 && fields[2] != "" && startTime(pid) == fields[2] {
				_ = unix.Kill(-pid, unix.SIGKILL)
			}
		}
		if len(fields) == 4 {
			number, _ := strconv.ParseUint(fields[3], 10, 64)
			mark(number).kill()
		}
		_ = os.Remove(record)
	}
}

// Unrecorded is a ledger that keeps no record, for a process that has no next run.
func Unrecorded() *Ledger { return &Ledger{start: (*exec.Cmd).Start} }

// record does not fail a start, since a group normally ends with this program anyway.
func (l *Ledger) record(pid int, m mark) string {
	path := filepath.Join(l.dir, fmt.Sprintf("v2 %d %s %d", pid, startTime(pid), m))
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		slog.Warn("cannot record a process", "error", err)
	}
	return path
}
