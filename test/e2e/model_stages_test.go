package e2e

import (
	"fmt"
	"strings"
)

var stageActions = []*modelAction{
	{
		name: "declare",
		when: func(m *model, _ []string) bool {
			return !m.folder.declared && !m.folder.specs && !m.dev.running && m.stages["staging"].version == 0
		},
		then: func(m *model, _ []string) {
			m.succeeds("fission spec init %s && echo 'stages: {staging: {}}' >> specs/fission-deployment-config.yaml", m.name)
			m.folder.declared = true
		},
	},
	{
		name:    "promote",
		choices: [][]string{modelStages[1:], modelStages[1:]},
		weight:  2,
		when: func(m *model, args []string) bool {
			from, to := m.stages[args[0]], m.stages[args[1]]
			ready := to.version == 0 && m.hasRoutesToCopy() || to.serves() && to.routed
			return from != to && from.serves() && from.routed && ready && (from.asSpecs || !m.folder.specs)
		},
		then: func(m *model, args []string) {
			from, to := m.stages[args[0]], m.stages[args[1]]
			m.needPassword(to)
			if !from.neverClosed() || !m.stages["main"].neverClosed() {
				m.needKeys(to)
			}
			if from.rejected != "" {
				m.fails("fission promote %s %s", from.name, to.name)
				return
			}
			m.succeeds("fission promote %s %s", from.name, to.name)
			m.inheritAccess(to, from)
			to.release(from.version, true)
			if m.folder.specs && !to.asSpecs {
				to.takeSpecs()
			}
		},
	},
	{
		// The app is protected, and is left with no route whose checks a preview could take.
		name: "preview-unrouted",
		when: func(m *model, _ []string) bool {
			s := m.stages["main"]
			closed := s.direct == mustRefuse && (!s.routed || s.front == mustRefuse) && !s.admin &&
				!m.dev.routed && !m.dev.leftRoute
			return closed && m.stages["pr-1"].version == 0 && m.folder.quality == "good" && !m.folder.specs
		},
		then: func(m *model, _ []string) {
			if s := m.stages["main"]; s.routed {
				m.deleteRoute(s)
			}
			m.fails("fission deploy --stage pr-1")
		},
	},
	{
		name:    "delete-stage",
		choices: [][]string{modelStages[1:]},
		when:    func(m *model, args []string) bool { return m.stages[args[0]].version != 0 },
		then: func(m *model, args []string) {
			s := m.stages[args[0]]
			m.succeeds("fission stage delete %s --yes", s.name)
			m.deleteSecret(s, "db")
			m.deleteSecret(s, "keys")
			m.resetStage(s.name)
		},
	},
}

// checkFiles wants each app to see no file that another stage wrote, and no private key.
func (r *modelRun) checkFiles() error {
	for _, door := range r.memberDoors() {
		answer, err := r.send(door.modelRequest)
		if err != nil {
			return err
		}
		for _, file := range answer.report().Files {
			writer, written := strings.CutPrefix(file, "written-in-")
			if written && writer != door.stage.namespace || file == modelPrivateKey {
				return fmt.Errorf("%s\nmust not see the file %s", door, file)
			}
		}
	}
	return nil
}
