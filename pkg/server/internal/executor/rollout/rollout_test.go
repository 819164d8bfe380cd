package rollout_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/executor/rollout"
)

// machine plays the executor: it observes after each event.
type machine struct {
	rollout.State
	seen rollout.Observed
	now  time.Time
}

func (m *machine) send(event rollout.Event) { m.State = rollout.Next(m.State, event, m.now) }

// version makes an app of a name that begins with "app", and gives a check to one that ends in "?". One with "data"
// in it keeps data, one with "cmd" has a release command, and one with "bot" has only workers.
func version(name string) rollout.Version {
	switch name {
	case "":
		return rollout.Version{}
	case api.ReasonBuilding, api.ReasonBuildFailed, "SecretMissing":
		return rollout.Version{Blocked: rollout.Causef(name, "blocked")}
	}
	v := rollout.Version{App: strings.HasPrefix(name, "app")}
	id, checked := strings.CutSuffix(name, "?")
	v.ID, v.Exclusive, v.Background = id, strings.Contains(id, "data"), strings.Contains(id, "bot")
	if strings.Contains(id, "cmd") {
		v.Release = id
	}
	if checked {
		v.Check = "/health"
	}
	return v
}

func (m *machine) do(step string) {
	verb, name, _ := strings.Cut(step, " ")
	stop := func() { m.seen.Running = slices.DeleteFunc(m.seen.Running, func(id string) bool { return id == name }) }
	request := func(requested rollout.Requested) {
		m.send(requested)
		m.send(rollout.Admitted{})
	}
	switch verb {
	case "store":
		m.seen.Latest = version(name)
	case "refresh":
		m.seen.Refreshed = version(name)
	case "update", "force", "dev", "check", "rollback":
		m.seen.Latest = version(name)
		request(rollout.Requested{
			Level: rollout.Retry, Force: verb == "force", Quick: verb == "dev", Recheck: verb == "check",
			Rollback: verb == "rollback",
		})
	case "propose":
		m.seen.Proposed = version(name)
		request(rollout.Requested{Level: rollout.Retry})
	case "withdraw", "commit":
		proposed := m.seen.Proposed
		m.seen.Proposed = rollout.Version{}
		m.send(rollout.Withdrawn{})
		if verb == "commit" {
			m.seen.Latest = proposed
			request(rollout.Requested{Level: rollout.Retry})
		}
	case "call":
		m.seen.InUse = true
	case "revoke":
		m.seen.Fallbacks = nil
	case "replace":
		m.seen.Latest = version(name)
		m.send(rollout.Replaced{Version: name, Health: rollout.Untried})
	case "start":
		m.seen.Running = append(m.seen.Running, name)
		m.send(rollout.Started{Version: name})
	case "fail":
		m.send(rollout.StartFailed{Version: name, Cause: rollout.Causef(api.ReasonStartFailed, "syntax")})
	case "evict":
		stop()
	case "die", "die-too":
		stop()
		started := m.now
		if verb == "die-too" {
			started = m.now.Add(-time.Second)
		}
		m.send(rollout.Died{Version: name, Cause: rollout.Causef(api.ReasonStartFailed, "exit"), Started: started})
	case "die-worker":
		stop()
		why := rollout.Causef(api.ReasonStartFailed, "exit")
		m.send(rollout.Died{Version: name, Cause: why, Started: m.now, Worker: true})
	case "staged":
		m.send(rollout.Staged{})
	case "run":
		m.seen.Working = append(m.seen.Working, name)
	case "ran":
		m.seen.Working = nil
	case "drained":
		m.seen.Running = slices.DeleteFunc(m.seen.Running, func(id string) bool { return m.Holding() && id == m.Serving })
	case "exit0":
		m.send(rollout.Released{})
	case "exit1":
		m.send(rollout.Released{Failure: rollout.Causef(api.ReasonReleaseFailed, "1")})
	case "200":
		m.send(rollout.Checked{})
	case "500":
		m.send(rollout.Checked{Failure: rollout.Causef(api.ReasonCheckFailed, "500")})
	case "wait":
		duration, _ := time.ParseDuration(name)
		m.now = m.now.Add(duration)
	default:
		panic(step)
	}
	m.seen.Holding = slices.DeleteFunc(slices.Clone(m.seen.Running), func(id string) bool {
		return !version(id).Exclusive
	})
	for _, v := range []*rollout.Version{&m.seen.Latest, &m.seen.Proposed} {
		if v.Release = version(v.ID).Release; v.ID == m.Serving {
			v.Release = ""
		}
	}
	before := m.Serving
	m.send(m.seen)
	m.seen.Fallbacks = m.Fallbacks
	if m.Serving != before {
		m.seen.Refreshed = rollout.Version{}
	}
	m.seen.Running = slices.DeleteFunc(m.seen.Running, func(id string) bool {
		return id != m.Serving && id != m.Candidate.ID
	})
}

func (m *machine) String() string {
	health := []string{"None", "Withheld", "Untried", "Broken", "Probation", "Stable"}[m.Health]
	phase := strings.Fields("Idle Pending Staging Yielding Draining Releasing Starting Settling Checking Passed")[m.Phase]
	text := fmt.Sprintf("%s %s, %s %s", health, m.Serving, phase, m.Candidate.ID)
	if why := m.Failure(m.Latest); why != nil {
		text += " !" + why.Reason
	}
	return strings.ReplaceAll(strings.Join(strings.Fields(text), " "), " ,", ",")
}

func TestTransitions(t *testing.T) {
	const (
		good    = "update a; start a; "
		second  = good + "update b; start b; "
		crashed = second + "die b; die b; die b; "
		data    = "update data; start data; "
		handed  = data + "update appdata; staged; drained; start appdata; 200; "
	)
	for _, test := range [][2]string{
		{"store a", "Untried a, Idle"},
		{"store app", "Untried app, Idle"},
		{"store a?", "Withheld, Pending a"},
		{"update a", "Untried a, Starting a"},
		{"update a; fail a", "Broken a, Idle !StartFailed"},
		{"update a; fail a; update a", "Broken a, Starting a !StartFailed"},
		{"update a; fail a; store b", "Untried b, Idle"},
		{"update app; start app; wait 1s; 500", "Withheld, Idle !CheckFailed"},
		{"update app; start app; wait 1s; 500; store app2", "Withheld, Pending app2"},
		{"update app; fail app; wait 10s; call", "Withheld, Starting app !StartFailed"},

		{good + "store b", "Stable a, Pending b"},
		{good + "store b; call", "Stable a, Starting b"},
		{good + "store b; call; fail b; wait 4m", "Stable a, Idle !StartFailed"},
		{good + "store b; call; fail b; wait 5m; start b", "Probation b, Idle"},
		{good + "update b; fail b; call; wait 1h", "Stable a, Idle !StartFailed"},
		{good + "update Building; store b", "Stable a, Starting b"},
		{good + "update SecretMissing", "Stable a, Idle !SecretMissing"},
		{good + "update b; fail b; refresh a2; call; start a2", "Probation a2, Idle !StartFailed"},

		{good + "update app; start app; wait 999ms", "Stable a, Settling app"},
		{good + "update app; start app; wait 1s", "Stable a, Checking app"},
		{good + "update app; start app; die app", "Stable a, Idle !StartFailed"},
		{good + "update app; start app; evict app", "Stable a, Starting app"},
		{good + "dev app; start app", "Stable a, Checking app"},
		{good + "dev app; start app; 200", "Stable app, Idle"},
		{good + "update b?; start b; 500; update b?; start b", "Stable a, Checking b !CheckFailed"},
		{good + "update b?; start b; 500; store b; call; wait 1h", "Stable a, Idle !CheckFailed"},
		{good + "check a?; 500", "Stable a, Idle !CheckFailed"},
		{good + "check a?; 200", "Stable a, Idle"},
		{good + "check b?; start b; 500; update a?", "Stable a, Idle"},
		{good + "propose a?", "Stable a, Checking a"},

		{good + "force b; fail b", "Broken b, Idle !StartFailed"},
		{good + "force b?; start b; 500", "Stable b, Idle !CheckFailed"},
		{good + "force b; wait 31s", "Broken b, Idle !StartFailed"},
		{good + "force BuildFailed", "Stable a, Idle !BuildFailed"},
		{good + "force SecretMissing", "None, Idle !SecretMissing"},

		{good + "propose b; start b; call; wait 1h", "Stable a, Passed b"},
		{good + "propose b; start b; commit", "Probation b, Idle"},
		{good + "propose b; start b; withdraw", "Stable a, Idle"},
		{good + "propose b; fail b; withdraw", "Stable a, Idle"},
		{good + "update b; fail b; propose c; fail c; withdraw; call", "Stable a, Idle !StartFailed"},
		{good + "update b; fail b; propose b; start b; withdraw", "Stable a, Idle !StartFailed"},

		{"store cmd", "Withheld, Pending cmd"},
		{"update cmd", "Withheld, Releasing cmd"},
		{"update cmd; exit1; call; wait 1h", "Withheld, Idle !ReleaseFailed"},
		{"update cmd; exit1; update cmd", "Withheld, Releasing cmd !ReleaseFailed"},
		{"update cmd; exit0; fail cmd; call; wait 10s", "Withheld, Starting cmd !StartFailed"},
		{good + "update cmd; exit0; fail cmd; update cmd", "Stable a, Releasing cmd !StartFailed"},
		{good + "store cmd; call; exit1; wait 1h", "Stable a, Idle !ReleaseFailed"},
		{good + "rollback cmd", "Stable a, Starting cmd"},
		{good + "rollback cmd; start cmd; store cmd2; call", "Probation cmd, Releasing cmd2"},
		{good + "propose cmd; exit0; start cmd; commit", "Probation cmd, Idle"},
		{good + "force cmd; wait 1h", "Stable a, Releasing cmd"},
		{good + "force cmd; exit1", "Broken cmd, Idle !ReleaseFailed"},

		{data + "update data2", "Stable data, Staging data2"},
		{data + "update data2; fail data2", "Stable data, Idle !StartFailed"},
		{data + "run data; update data2; staged", "Stable data, Yielding data2"},
		{data + "run data; update data2; staged; ran", "Stable data, Draining data2"},
		{data + "update datacmd; staged; drained", "Stable data, Releasing datacmd"},
		{data + "update data2; staged; drained; update data3", "Stable data, Staging data3"},
		{data + "update appdata; staged; drained; start appdata", "Stable data, Checking appdata"},
		{data + "update b", "Stable data, Starting b"},
		{data + "check data?", "Stable data, Checking data"},
		{"update appdata; staged; start appdata", "Withheld, Settling appdata"},
		{handed + "wait 999ms; die appdata; call; wait 1h", "Stable data, Idle !StartFailed"},
		{handed + "wait 1s; die appdata", "Probation appdata, Idle"},
		{handed + "update data3; staged; drained; start data3; die data3; die data3; die data3",
			"Stable data, Idle !CrashLoop"},

		{good + "update bot", "Probation bot, Idle"},
		{good + "update bot; wait 5s; start bot; die-worker bot", "Stable a, Idle !StartFailed"},
		{good + "update bot; start bot; wait 2s; die-worker bot", "Stable a, Idle !StartFailed"},
		{good + "update bot; start bot; wait 3s; die-worker bot; die-worker bot; die-worker bot", "Probation bot, Idle"},

		{second + "wait 61s; die b; die b; die b", "Stable b, Idle"},
		{second + "die b; die-too b; die-too b", "Probation b, Idle"},
		{second + "fail b; fail b; fail b", "Probation b, Idle"},
		{second + "die b; fail b; fail b", "Stable a, Idle !CrashLoop"},
		{second + "revoke; die b; die b; die b", "Stable b, Idle"},
		{second + "die b; update c; start c; die c; die c; die c", "Stable a, Idle !CrashLoop"},
		{second + "update c; start c; die c; die c; die c", "Probation b, Idle !CrashLoop"},
		{second + "update c; start c; die c; die c; die c; wait 1h; start b; die b; die b; die b",
			"Stable a, Idle !CrashLoop"},
		{second + "update c; start c; die c; die c; die c; start b; wait 61s", "Stable b, Idle !CrashLoop"},
		{second + "wait 61s; update c; start c; die c; die c; die c", "Stable b, Idle !CrashLoop"},
		{second + "replace b2; wait 1h; start b2; die b2; die b2; die b2", "Stable a, Idle !CrashLoop"},
		{second + "replace b2; start b2; wait 61s", "Stable b2, Idle"},
		{crashed + "update b; call; wait 1h", "Stable a, Idle !CrashLoop"},
		{crashed + "force b; start b; die b; die b; die b", "Stable b, Idle"},
	} {
		m := &machine{now: time.Unix(1e9, 0)}
		for step := range strings.SplitSeq(test[0], "; ") {
			m.do(step)
		}
		if m.String() != test[1] {
			t.Errorf("%s\n got %s\nwant %s", test[0], m, test[1])
		}
	}
}

func TestNoHistoryServesAVersionThatHasNotPassed(t *testing.T) {
	switches := 0
	for seed := range uint64(300) {
		random, m := rand.New(rand.NewPCG(seed, 0)), &machine{now: time.Unix(1e9, 0)}
		pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
		// These are the test's own books: when each version's instance started, and which versions have answered.
		started, answered, history := map[string]time.Time{}, map[string]bool{}, []string{}
		for range 200 {
			step := pick("update", "store", "force", "propose") + " " + pick("a", "b?", "app", "app2?", "c", "Building")
			if m.Proposing() {
				step = pick("withdraw", "commit", "store c")
			}
			if subject := pick(m.Candidate.ID, m.Candidate.ID, m.Serving); random.IntN(5) > 0 {
				step = pick("start "+subject, "start "+subject, "fail "+subject, "die "+subject, "200", "200", "500", "call",
					"wait 400ms", "wait 1s", "wait 1s", "wait 6m")
			}
			if strings.HasSuffix(step, " ") {
				continue
			}
			history = append(history, step)
			if id, ok := strings.CutPrefix(step, "start "); ok && !slices.Contains(m.seen.Running, id) {
				started[id] = m.now
			}
			if step == "200" && m.Phase == rollout.Checking {
				answered[m.Candidate.ID] = true
			}
			before, verdicts := m.State, maps.Clone(m.Verdicts)
			forced := before.Request.Force || strings.HasPrefix(step, "force")
			m.do(step)

			_, rejected := m.Verdicts[m.Serving]
			_, wasRejected := before.Verdicts[m.Serving]
			moved := m.Serving != before.Serving && !forced && slices.Index(before.Fallbacks, m.Serving) != 0
			hadFallback := before.Loaded() || before.HasFallback() && step != "fail "+before.Serving
			protected := moved && (hadFallback || wasRejected || m.Latest.Check != "") && m.Serving != ""
			if protected {
				switches++
			}
			var broken string
			switch latest := m.Latest; {
			case !reflect.DeepEqual(before.Verdicts, verdicts):
				broken = "an earlier state was changed"
			case rejected:
				broken = "a rejected version serves"
			case before.Loaded() && m.Serving == "" && !forced:
				broken = "a working version was lost"
			case moved && m.Serving != "" && m.Serving != latest.ID:
				broken = "a version serves that is not stored"
			case protected && started[m.Serving].IsZero():
				broken = "it has never started"
			case protected && (latest.App || latest.Check != "") && !answered[m.Serving]:
				broken = "it was not checked"
			case protected && latest.App && m.now.Sub(started[m.Serving]) < rollout.MinReady:
				broken = "it has not stayed up"
			case m.Request.Level != rollout.Unasked && m.Phase == rollout.Idle && !m.Proposing() && !latest.Building():
				broken = "a command waits for nothing"
			case rollout.Next(m.State, m.seen, m.now).Serving != m.Serving:
				broken = "a second look serves another version"
			}
			if broken != "" {
				t.Fatalf("seed %d: %s: %s after %s", seed, broken, m, strings.Join(history, "; "))
			}
			// What an ended attempt has shown counts for no later one.
			maps.DeleteFunc(answered, func(id string, _ bool) bool { return id != m.Candidate.ID })
			maps.DeleteFunc(started, func(id string, _ time.Time) bool {
				return id != m.Candidate.ID && !slices.Contains(m.seen.Running, id)
			})
		}
	}
	if switches < 300 {
		t.Errorf("only %d switches were looked at", switches)
	}
}
