package e2e

import (
	"cmp"
	"fmt"
	"time"
)

// modelWork is the function "worker", and what it is owed.
type modelWork struct {
	// revision is the worker's latest, and status what that answers.
	revision int
	status   string
	// pinned is the revision that its route names, or 0.
	pinned int
	routed bool
	// replayFrom is the topic that "topic replay" takes, once there is a trigger.
	replayFrom string
	timer      bool
	jobs       []*modelJob
	// needsReplay is set if work may have failed for good. An outage is no such reason.
	needsReplay bool
	// full is set from a flood until a drain. New work may be refused meanwhile.
	full bool
	// paused is set from a restore until "resume", and restoredAt is the length of the ledger at the last restore.
	paused     bool
	restoredAt int
	// interrupted is set once the server has been stopped, after which work may run again.
	interrupted bool
}

// modelJob is a call or a message.
type modelJob struct {
	id string
	// callID is from the answer to a call.
	callID string
	// revision is the worker's when the job was accepted. If it is pinned, no other may run it.
	revision int
	pinned   bool
	// heldBy is why it must not run yet, if so.
	heldBy string
	// keyed is set while its Idempotency-Key is known.
	keyed bool
	// refused is set if there was no room for it, and settled once a drain has waited for it.
	refused, settled bool
}

var workerActions = []*modelAction{
	{
		name:    "worker",
		choices: [][]string{{"500", "200", "400", "303"}},
		weight:  2,
		then:    func(m *model, args []string) { m.releaseWorker(args[0]) },
	},
	{
		name: "timer",
		when: func(m *model, _ []string) bool { return !m.work.timer && !m.work.paused && !m.work.full },
		then: func(m *model, _ []string) {
			m.needWorker()
			m.succeeds("fission timer create tick --function worker --cron '@every 1s'")
			m.add("sleep 1.2", (*modelRun).awaitTick)
			m.work.timer = true
		},
	},
	{
		name: "drain",
		when: func(m *model, _ []string) bool { return m.work.timer || len(m.work.unsettled()) > 0 },
		then: func(m *model, _ []string) { m.drain() },
	},
}

func (m *model) releaseWorker(status string) {
	w := &m.work
	w.revision++
	w.status, w.needsReplay = status, w.needsReplay || status == "400"
	verb := "update worker"
	if w.revision == 1 {
		verb = "create worker --code ../worker.js --env-var LEDGER=$work/ledger"
	}
	m.succeeds("fission fn %s --env-var VERSION=%d --env-var STATUS=%s", verb, w.revision, status)
}

func hasRoom(m *model, _ []string) bool { return !m.work.full }

func (m *model) needWorker() {
	if m.work.revision == 0 {
		m.releaseWorker("200")
	}
}

func (m *model) newJob(kind string) *modelJob {
	job := &modelJob{id: fmt.Sprint(kind, m.next()), revision: m.work.revision}
	m.work.jobs = append(m.work.jobs, job)
	return job
}

func (w *modelWork) unsettled() (jobs []*modelJob) {
	for _, job := range w.jobs {
		if !job.settled {
			jobs = append(jobs, job)
		}
	}
	return jobs
}

// drain removes all that holds work back, and then wants all of it done.
func (m *model) drain() {
	w := &m.work
	if w.status == "500" || w.status == "400" {
		m.releaseWorker("200")
	}
	if w.paused {
		m.resume()
	}
	owed, line, replay := w.unsettled(), "sleep 10; cat $work/ledger", ""
	for _, job := range owed {
		if job.heldBy == heldByDelay {
			m.add("fission call retry $"+job.id, func(r *modelRun) error { return r.shell("fission call retry " + job.callID) })
		}
		job.heldBy, job.settled = "", true
	}
	if w.needsReplay {
		replay = "fission call retry --all"
		if w.replayFrom != "" {
			replay += " && fission topic replay " + w.replayFrom
		}
		line = replay + "; " + line
	}
	w.needsReplay, w.full = false, false
	m.add(line, func(r *modelRun) error { return r.awaitWork(owed, replay) })
}

// awaitWork replays again and again, since an attempt that was under way may fail after a replay.
func (r *modelRun) awaitWork(owed []*modelJob, replay string) error {
	begun, err := r.readLedger()
	deadline := time.Now().Add(r.patience)
	for pause := 50 * time.Millisecond; err == nil; pause = min(2*pause, 2*time.Second) {
		if replay != "" {
			err = r.shell(replay)
		}
		err = cmp.Or(err, r.checkLedger())
		missing := r.missingWork(owed, begun)
		if missing == nil || time.Now().After(deadline) {
			return cmp.Or(err, missing)
		}
		time.Sleep(pause)
	}
	return err
}
