package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// modelJournal is the app "journal", which keeps data, and has a release command and a worker.
type modelJournal struct {
	// serving is 0 until it exists. Previous is the version that a rollback leads to, if that is certain.
	serving, previous int
	// releases has each version whose release command has run, in order.
	releases []string
	// paused is set from a restore until "resume".
	paused bool
}

var processActions = []*modelAction{
	{
		name:    "migrate",
		choices: [][]string{{"good", "failing"}},
		when:    func(m *model, args []string) bool { return m.journal.serving != 0 || args[0] == "good" },
		then: func(m *model, args []string) {
			j, version := &m.journal, m.next()
			line := fmt.Sprintf("fission deploy ../journal --prefix /%s-journal --public --writes keep "+
				"--env-var VERSION=%d --env-var QUALITY=%s", m.name, version, args[0])
			j.releases = append(j.releases, fmt.Sprint(version))
			if args[0] == "good" {
				m.succeeds("%s", line)
				j.previous, j.serving = j.serving, version
			} else {
				m.fails("%s", line)
			}
		},
	},
	{
		name: "unmigrate",
		when: func(m *model, _ []string) bool { return m.journal.previous != 0 },
		then: func(m *model, _ []string) {
			m.succeeds("fission fn rollback journal")
			m.journal.serving, m.journal.previous = m.journal.previous, 0
		},
	},
}

// checkProcesses wants one run of the release command for each release, and a worker of the serving version alone.
func (r *modelRun) checkProcesses() error {
	j := &r.journal
	if j.serving == 0 {
		return nil
	}
	const line = `fission run journal -- 'echo $VERSION; cat releases'`
	output, err := r.command(line).CombinedOutput()
	want := append([]string{fmt.Sprint(j.serving)}, j.releases...)
	if !slices.Equal(strings.Fields(string(output)), want) {
		return errors.Join(fmt.Errorf("%s\nmust print %v, and gave:\n%s", line, want, output), err)
	}
	if j.paused {
		return r.shell("! fission pods | grep journal/jobs")
	}
	const works = `fission run journal -- 'rm -f working-*; sleep 0.2; [ "$(echo working-*)" = working-%d ]'`
	return retry(func() error { return r.shell(fmt.Sprintf(works, j.serving)) })
}
