package e2e

import "fmt"

var messageActions = []*modelAction{
	{
		name:    "subscribe",
		choices: [][]string{{"plain", "error-topic"}},
		when:    func(m *model, _ []string) bool { return m.work.replayFrom == "" },
		then:    func(m *model, args []string) { m.subscribe(args[0]) },
	},
	{
		name:   "publish",
		weight: 2,
		when:   hasRoom,
		then: func(m *model, _ []string) {
			if m.work.replayFrom == "" {
				m.subscribe("plain")
			}
			m.succeeds(`fission topic publish work --data '{"id":"%s"}'`, m.newJob("message").id)
		},
	},
	{
		// More than the cluster has room for. What it refuses is not owed.
		name:       "flood",
		ownCluster: true,
		when:       func(m *model, _ []string) bool { return m.work.replayFrom != "" && !m.work.full },
		then: func(m *model, _ []string) {
			m.work.full = true
			m.work.forgetKeys() // Calls that have succeeded make room.
			for range modelFlood {
				job := m.newJob("message")
				line := fmt.Sprintf(`printf '{"id":"%s"%%200000s}' | fission topic publish work --file -`, job.id)
				m.add(line, func(r *modelRun) error {
					job.refused = r.shell(line) != nil
					return nil
				})
			}
		},
	},
}

// modelFlood is how many messages of 200 kB overfill modelLimits.
const modelFlood = 8

func (m *model) subscribe(how string) {
	m.needWorker()
	flags := ""
	m.work.replayFrom = "work"
	if how == "error-topic" {
		flags, m.work.replayFrom = " --errortopic failed", "failed"
	}
	m.succeeds("fission mqt create work --function worker --topic work --metadata ackWait=2s%s", flags)
}
