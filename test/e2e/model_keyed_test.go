package e2e

import (
	"fmt"
	"net/http"
)

// modelTally is the app "tally", which counts in the version of one key of its keyed state.
type modelTally struct {
	// version is "" while there is no function.
	version string
	off     bool
	// count outlasts everything but the deletion of a function whose state is on, and a purge.
	count int
}

var keyedActions = []*modelAction{
	{
		name:       "deploy-tally",
		choices:    [][]string{{"good", "broken"}, {"on", "off"}},
		ownCluster: true,
		when: func(m *model, args []string) bool {
			return m.tally.version != "" || args[0] == "good" && args[1] == "on"
		},
		then: func(m *model, args []string) {
			const deploy = "echo %s > ../tally/version.txt && fission deploy ../tally --prefix /tally --public --state=%t"
			if args[0] == "broken" {
				m.fails(deploy, "broken", args[1] == "on")
				return
			}
			m.tally.version, m.tally.off = fmt.Sprint("v", m.next()), args[1] == "off"
			m.succeeds(deploy, m.tally.version, !m.tally.off)
		},
	},
	{
		name:    "count",
		choices: [][]string{{"call", "set", "stale"}},
		when:    func(m *model, _ []string) bool { return m.tally.version != "" },
		then: func(m *model, args []string) {
			const set = "fission fn state set tally --key count --value x --if-version %d"
			switch request := m.tallyRequest("x"); {
			case args[0] == "stale":
				m.fails(set, m.tally.count+1)
				return
			case args[0] == "set" && m.tally.off:
				m.fails(set, m.tally.count)
			case args[0] == "set":
				m.succeeds(set, m.tally.count)
			default:
				m.add(request.String(), func(r *modelRun) error { _, err := r.send(request); return err })
			}
			if !m.tally.off {
				m.tally.count++
			}
		},
	},
	{
		name: "delete-tally",
		when: func(m *model, _ []string) bool { return m.tally.version != "" },
		then: func(m *model, _ []string) {
			m.succeeds("fission fn delete tally")
			m.tally.version = ""
			if !m.tally.off {
				m.tally.count = 0
			}
		},
	},
	{
		name: "purge-tally",
		when: func(m *model, _ []string) bool { return m.tally.count > 0 },
		then: func(m *model, _ []string) {
			const purge = "fission fn state purge --keyspace tally"
			if m.tally.version != "" && !m.tally.off {
				m.fails(purge)
				return
			}
			m.succeeds(purge)
			m.tally.count = 0
		},
	},
}

func (m *model) tallyRequest(body string) modelRequest {
	return m.loggedIn(modelRequest{method: http.MethodPost, path: "/tally", body: body})
}

// checkKeyed wants every write to count once, and the keys to be out of reach while state is off.
func (r *modelRun) checkKeyed() error {
	if r.tally.version == "" {
		if r.tally.count > 0 {
			return r.shell("fission fn state keyspaces | grep '^tally.*none'")
		}
		return nil
	}
	want := fmt.Sprint(r.tally.version, " ", r.tally.count)
	if r.tally.off {
		want = r.tally.version + " off"
	}
	request := r.tallyRequest("")
	answer, err := r.send(request)
	if err == nil && string(answer.body) != want {
		return fmt.Errorf("%s\nmust answer %s, and gave %d: %s", request, want, answer.status, answer.body)
	}
	return err
}
