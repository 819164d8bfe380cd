package rollout_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"fission.local/fission/pkg/server/internal/executor/rollout"
)

// nextStep picks a command, or something that an executor could report in the machine's state.
func nextStep(m *machine, random *rand.Rand) string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	switch candidate := m.Candidate.ID; {
	case random.IntN(8) == 0 && m.Proposing():
		return pick("withdraw", "commit")
	case random.IntN(8) == 0 && !m.Proposing():
		return pick("update", "store", "propose", "rollback", "dev") + " " +
			pick("data", "appdata", "appdatacmd", "appdatacmd2?", "cmd", "app")
	case m.Phase == rollout.Starting && random.IntN(3) > 0:
		return pick("start "+candidate, "start "+candidate, "fail "+candidate)
	case m.Serving != "" && !m.Holding() && random.IntN(5) == 0:
		return pick("start ", "start ", "run ", "die ") + m.Serving
	}
	return pick("staged", "ran", "drained", "exit0", "exit0", "exit1", "200", "200", "500", "call",
		"wait 400ms", "wait 1s")
}

func TestNoHistorySharesDataOrServesBeforeItsReleaseCommand(t *testing.T) {
	handovers, releases := 0, 0
	for seed := range uint64(400) {
		random, m := rand.New(rand.NewPCG(seed, 1)), &machine{now: time.Unix(1e9, 0)}
		// These are the test's own books: the versions whose command has succeeded, or that a rollback has asked for.
		released, history := map[string]bool{}, []string{}
		started := map[string]time.Time{} // Of each version's first instance as a candidate.
		for range 300 {
			step, before := nextStep(m, random), m.State
			history = append(history, step)
			if id, ok := strings.CutPrefix(step, "rollback "); ok {
				released[version(id).ID] = true
			}
			if step == "exit0" && m.Phase == rollout.Releasing {
				released[m.Candidate.ID] = true
			}
			m.do(step)

			isRival := func(id string) bool { return id != m.Candidate.ID && version(id).Exclusive }
			loads := m.Phase >= rollout.Releasing && m.Candidate.Exclusive && m.Candidate.ID != m.Serving
			began := loads && (before.Phase < rollout.Releasing || before.Attempt != m.Attempt)
			moved := m.Serving != before.Serving && slices.Index(before.Fallbacks, m.Serving) != 0
			if began && version(m.Serving).Exclusive {
				handovers++
			}
			if step == "start "+before.Candidate.ID && before.Phase == rollout.Starting {
				started[before.Candidate.ID] = m.now
			}
			if moved && version(m.Serving).Release != "" {
				releases++
			}
			var broken string
			switch {
			case began && (slices.ContainsFunc(m.seen.Working, isRival) || slices.ContainsFunc(m.seen.Running, isRival)):
				broken = "a version is loaded while another holds the data"
			case loads && !m.Holding():
				broken = "requests go to a version that cannot have the data"
			case m.Holding() && m.Phase < rollout.Releasing && slices.ContainsFunc(m.seen.Working, isRival):
				broken = "requests wait for a task"
			case moved && version(m.Serving).Release != "" && !released[m.Serving]:
				broken = "a version serves before its release command"
			case m.Phase == rollout.Releasing && m.Candidate.ID == m.Serving:
				broken = "the release command runs for the version that serves"
			case m.Phase == rollout.Settling && m.Holding() && m.Loaded() && m.Candidate.App:
				broken = "requests wait for the version to settle"
			case strings.HasPrefix(step, "die appdata") && before.Health == rollout.Probation &&
				m.now.Sub(started[before.Serving]) < rollout.MinReady && slices.Index(before.Fallbacks, m.Serving) != 0:
				broken = "a version that has not stayed up goes on serving"
			}
			if broken != "" {
				t.Fatalf("seed %d: %s: %s after %s", seed, broken, m, strings.Join(history, "; "))
			}
			if moved {
				delete(released, m.Serving)
			}
		}
	}
	if handovers < 300 || releases < 300 {
		t.Errorf("only %d handovers and %d releases were looked at", handovers, releases)
	}
}
