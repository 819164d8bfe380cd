package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
)

// modelLedger is the functions' own record of what they ran, in order.
type modelLedger []ledgerEntry

type ledgerEntry struct {
	// kind is "request", "job" or "tick".
	kind, id string
	// status is the answer, or 0 for the start of a tick.
	version, status int
}

var ledgerLine = regexp.MustCompile(`ledger (\w+) (\S+) (\d+) (\d+)\n`)

func (r *modelRun) readLedger() (entries modelLedger, err error) {
	var text string
	if !r.shared {
		var content []byte
		content, err = os.ReadFile(filepath.Join(r.dir, "ledger"))
		text = string(content)
	} else if r.work.revision != 0 {
		text, err = r.cluster.try("fn", "logs", "worker", "--recordcount", "10000")
	}
	for _, fields := range ledgerLine.FindAllStringSubmatch(text, -1) {
		version, _ := strconv.Atoi(fields[3])
		status, _ := strconv.Atoi(fields[4])
		entries = append(entries, ledgerEntry{fields[1], fields[2], version, status})
	}
	return entries, err
}

func (e ledgerEntry) succeeded() bool { return e.status >= 200 && e.status < 400 }

func (l modelLedger) done(id string) bool {
	return slices.ContainsFunc(l, func(e ledgerEntry) bool { return e.id == id && e.succeeded() })
}

func (l modelLedger) hasTick() bool {
	return slices.ContainsFunc(l, func(e ledgerEntry) bool { return e.kind == "tick" })
}

// awaitTick returns once the timer's first tick has begun, so that the next step meets it.
func (r *modelRun) awaitTick() error {
	return retry(func() error {
		entries, err := r.readLedger()
		if err == nil && !entries.hasTick() {
			return errors.New("the timer does not tick")
		}
		return err
	})
}

// checkLedger finds what should not have run.
func (r *modelRun) checkLedger() error {
	entries, err := r.readLedger()
	done := map[string]bool{}
	for at, entry := range entries {
		var job modelJob
		if known := slices.IndexFunc(r.work.jobs, func(job *modelJob) bool { return job.id == entry.id }); known >= 0 {
			job = *r.work.jobs[known]
		}
		sinceRestore, problem := at >= r.work.restoredAt, ""
		switch {
		case entry.kind == "job" && job.id == "":
			problem = "was refused"
		case done[entry.id] && (entry.kind == "request" || job.callID != "" && !r.work.interrupted):
			problem = "had succeeded already"
		case entry.version < job.revision || job.pinned && entry.version != job.revision:
			problem = fmt.Sprint("was for revision ", job.revision)
		case job.heldBy != "" && sinceRestore:
			problem = "must wait for " + job.heldBy
		case entry.kind == "tick" && r.work.paused && sinceRestore:
			problem = "must wait for " + heldByRestore
		}
		if problem != "" {
			return fmt.Errorf("cat $work/ledger\nshows that version %d ran the %s %s, which %s",
				entry.version, entry.kind, entry.id, problem)
		}
		done[entry.id] = done[entry.id] || entry.succeeded()
	}
	return err
}

// missingWork names something that is owed and not done: a job, a tick that had begun, or a new tick.
func (r *modelRun) missingWork(owed []*modelJob, begun modelLedger) error {
	entries, err := r.readLedger()
	if err != nil {
		return err
	}
	for _, job := range owed {
		if !job.refused && !entries.done(job.id) {
			return fmt.Errorf("%s was accepted, and has not succeeded", job.id)
		}
	}
	for _, entry := range begun[r.work.restoredAt:] {
		if entry.kind == "tick" && !entries.done(entry.id) {
			return fmt.Errorf("the tick %s has begun, and never ended", entry.id)
		}
	}
	if r.work.timer && !entries[min(len(begun), len(entries)):].hasTick() {
		return errors.New("the timer has stopped")
	}
	if !slices.ContainsFunc(owed, func(job *modelJob) bool { return job.callID != "" }) {
		return nil
	}
	states, err := r.callStates()
	for _, job := range owed {
		if state := states[job.callID]; state != "" && state != "succeeded" {
			return fmt.Errorf("the function has done %s, whose state is %s", job.id, state)
		}
	}
	return err
}
