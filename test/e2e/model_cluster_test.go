package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"fission.local/fission/pkg/local"
	"fission.local/fission/pkg/server/api"
)

const heldByRestore = `"fission resume"`

// modelLimits are low, so that a few messages fill a topic, or a function's share of the calls.
const modelLimits = "--max-message-size 256Ki --max-topic-size 1Mi --max-calls-size 4Mi"

// modelClosings has the flags of "up" for each value of model.closedBy.
var modelClosings = map[string]string{"routes-only": "--routes-only", "login": "--router-login login"}

// modelSetup begins every script.
var modelSetup = modelAction{name: "setup", then: func(m *model, _ []string) {
	if m.shared {
		m.add("export FISSION_DEFAULT_NAMESPACE="+m.namespace+"; ROUTER=$(fission status -o json | jq -r .routerURL)",
			func(*modelRun) error { return nil })
		for _, stage := range modelStages {
			m.succeeds("fission env create node --runtime node --poolsize 1%s", m.stages[stage].in())
		}
		return
	}
	m.add("export FISSION_HOME=$work/home; touch $work/ledger\n"+
		`up() { ROUTER=$(fission up --driver embedded --port 0 -o json "$@" | jq -r .routerURL); }`,
		func(r *modelRun) error { return r.shell("touch $work/ledger") })
	m.up(modelLimits)
}}

var clusterActions = []*modelAction{
	{
		name:       "restart",
		choices:    [][]string{{"kill", "down"}},
		weight:     1,
		ownCluster: true,
		interrupts: true,
		when:       canStop,
		then: func(m *model, args []string) {
			if args[0] == "kill" {
				m.add("kill -9 $(fission status -o json | jq .pid)", (*modelRun).killServer)
			} else {
				m.succeeds("fission down")
			}
			m.work.interrupted = true
			m.up("")
			m.logIn()
		},
	},
	{
		name:       "close",
		choices:    [][]string{{"routes-only", "login"}},
		ownCluster: true,
		interrupts: true,
		when:       func(m *model, args []string) bool { return canStop(m, args) && m.closedBy == "" },
		then: func(m *model, args []string) {
			m.closedBy, m.work.interrupted = args[0], true
			if m.closedBy == "login" {
				m.succeeds("fission secret create login --from-literal username=admin --from-literal password=swordfish")
				m.work.forgetKeys()
			}
			m.up(modelClosings[m.closedBy])
			m.logIn()
		},
	},
	{
		name:       "restore",
		weight:     1,
		ownCluster: true,
		interrupts: true,
		when: func(m *model, args []string) bool {
			lacksSecret := func(name string) bool { return m.stages[name].version != 0 && !m.stages[name].serves() }
			return canStop(m, args) && !slices.ContainsFunc(modelStages, lacksSecret)
		},
		then: func(m *model, _ []string) { m.moveToNewCluster() },
	},
	{
		name: "resume",
		when: func(m *model, _ []string) bool { return m.work.paused },
		then: func(m *model, _ []string) { m.resume() },
	},
}

// canStop is false while dev runs, which would deploy its folder again at a moment of its own.
func canStop(m *model, _ []string) bool { return m.numbers+m.work.revision > 0 && !m.dev.running }

func (m *model) up(flags string) {
	m.add(strings.TrimSpace("up "+flags), func(r *modelRun) error { return r.cluster.up(strings.Fields(flags)...) })
}

func (m *model) logIn() {
	if m.closedBy != "login" {
		return
	}
	const command = "token create --username admin --password swordfish"
	m.add("TOKEN=$(fission "+command+")", func(r *modelRun) error {
		token, err := r.cluster.try(strings.Fields(command)...)
		r.token = strings.TrimSpace(token)
		return err
	})
}

func (r *modelRun) killServer() error {
	printed, err := r.cluster.try("status", "-o", "json")
	var status local.Status
	if err = errors.Join(err, json.Unmarshal([]byte(printed), &status)); err != nil || status.PID <= 0 {
		return errors.Join(errors.New("no server is running"), err)
	}
	if err := syscall.Kill(status.PID, syscall.SIGKILL); err != nil {
		return err
	}
	return retry(func() error { return r.cluster.up() }) // The system frees its lock a moment later.
}

// moveToNewCluster restores a dump into an open cluster. If the old one was closed, the restore must either
// close the new one, or be refused until the user has.
func (m *model) moveToNewCluster() {
	dump := fmt.Sprintf("../%d.tgz", m.next())
	m.succeeds("fission dump --secrets --file %s", dump)
	m.add("fission down --delete --yes", func(r *modelRun) error {
		err := r.cluster.remove()
		entries, unread := r.readLedger()
		r.work.restoredAt = len(entries)
		return errors.Join(err, unread)
	})
	m.https = false
	m.up(modelLimits)
	restore := "fission restore --file " + dump
	if flags := modelClosings[m.closedBy]; flags != "" {
		m.add(fmt.Sprintf("%s || { up %s; %[1]s; }", restore, flags), func(r *modelRun) error {
			if r.shell(restore) == nil {
				return nil
			}
			return errors.Join(r.cluster.up(strings.Fields(flags)...), r.shell(restore))
		})
	} else {
		m.succeeds("%s", restore)
	}
	if m.closedBy == "login" {
		m.succeeds("fission secret get login || " +
			"fission secret create login --from-literal username=admin --from-literal password=swordfish")
	}
	m.logIn()
	for _, name := range modelStages {
		m.forgetUnusedSecrets(m.stages[name])
	}
	w := &m.work
	w.forgetKeys()
	m.journal.paused = m.journal.serving != 0
	w.interrupted, w.paused = true, w.timer || m.journal.paused || m.trips.oldest(api.RunRunning) != nil
	for _, job := range w.unsettled() {
		if strings.HasPrefix(job.id, "call") {
			w.paused = true
			if job.heldBy == "" {
				job.heldBy = heldByRestore
			}
		}
	}
	if w.timer {
		m.succeeds("sleep 1.2  # A timer that is not paused ticks meanwhile.")
	}
}

// forgetUnusedSecrets deletes those that a dump need not hold, so that the model knows.
func (m *model) forgetUnusedSecrets(s *modelStage) {
	if s.version == 0 && s.password != "" {
		m.deleteSecret(s, "db")
		s.password = ""
	}
	if s.key != "" && !s.admin && (!s.routed || s.front != mustRefuse) {
		m.deleteSecret(s, "keys")
		s.key, s.formerKey = "", s.key
	}
}

func (m *model) resume() {
	m.succeeds("fission resume")
	m.work.paused, m.journal.paused = false, false
	for _, job := range m.work.jobs {
		if job.heldBy == heldByRestore {
			job.heldBy = ""
		}
	}
}
