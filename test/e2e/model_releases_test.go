package e2e

import (
	"fmt"
	"slices"
)

// modelReleases is what ends the app's release.js, for each quality of code.
var modelReleases = map[string]string{
	"good":      "exports.healthy = true",
	"broken":    "throw new Error('broken')",
	"unhealthy": "exports.healthy = false",
	"crashing":  "setTimeout(process.exit, 100, 1)",
}

var releaseActions = []*modelAction{
	{
		// "same" deploys the folder as it is, and "unchecked" does so without the --check that it has failed.
		name:    "deploy",
		choices: [][]string{modelStages, {"good", "same", "broken", "unhealthy", "crashing", "unchecked"}},
		weight:  5,
		when: func(m *model, args []string) bool {
			if args[1] == "unchecked" {
				return m.stages[args[0]].checked && m.folder.quality == "unhealthy" && m.canRelease(args[0], "same")
			}
			return m.canRelease(args[0], args[1])
		},
		then: func(m *model, args []string) {
			if args[1] == "unchecked" {
				m.fails("fission deploy%s", m.stages[args[0]].flag())
				return
			}
			m.edit(args[1])
			m.deploy(m.stages[args[0]], "")
		},
	},
	{
		// The code that served must return with its Secret, and so not this.
		name:    "deploy-without-password",
		choices: [][]string{modelStages, {"good", "broken"}},
		weight:  3,
		when: func(m *model, args []string) bool {
			s := m.stages[args[0]]
			return s.version != 0 && !s.serves() && !m.dev.running
		},
		then: func(m *model, args []string) {
			m.edit(args[1])
			m.fails("fission deploy%s", m.stages[args[0]].flag())
		},
	},
	{
		name:    "update",
		choices: [][]string{modelStages, {"good", "broken", "unhealthy", "crashing"}},
		weight:  1,
		when: func(m *model, args []string) bool {
			return stageServes(m, args) && m.canRelease(args[0], args[1]) && !m.folder.privateKey
		},
		then: func(m *model, args []string) {
			s := m.stages[args[0]]
			m.edit(args[1])
			s.asSpecs = false
			line := fmt.Sprintf("fission fn update %s%s --src .%s", m.name, s.in(), m.checkFlag(s))
			if m.folder.quality == "good" {
				m.succeeds("%s", line)
				s.release(m.folder.version, false)
			} else {
				m.fails("%s", line)
				s.rejected = m.folder.quality
			}
		},
	},
	{
		name:    "label",
		choices: [][]string{modelStages},
		when:    stageServes,
		then: func(m *model, args []string) {
			s := m.stages[args[0]]
			line := fmt.Sprintf("fission fn update %s%s --labels step=%d", m.name, s.in(), m.next())
			if s.rejected == "" {
				m.succeeds("%s", line)
			} else {
				m.succeeds("%s || true  # It may report the rejected code again.", line)
			}
		},
	},
	{
		name:    "rollback",
		choices: [][]string{modelStages},
		weight:  2,
		when: func(m *model, args []string) bool {
			s := m.stages[args[0]]
			return s.serves() && (len(s.earlier) > 0 || s.rejected != "")
		},
		then: func(m *model, args []string) {
			s := m.stages[args[0]]
			m.succeeds("fission fn rollback %s%s", m.name, s.in())
			if last := len(s.earlier) - 1; s.rejected == "" {
				s.version, s.earlier = s.earlier[last].version, s.earlier[:last]
			}
			s.rejected, s.asSpecs = "", false
		},
	},
	{
		// It passes over a change that was rejected, and over the updates since the deploy.
		name:    "undo",
		choices: [][]string{modelStages},
		weight:  2,
		when: func(m *model, args []string) bool {
			s := m.stages[args[0]]
			return s.serves() && slices.ContainsFunc(s.earlier, func(r modelRelease) bool { return r.beforeDeploy })
		},
		then: func(m *model, args []string) {
			s := m.stages[args[0]]
			m.succeeds("fission rollback%s", s.flag())
			for i, release := range slices.Backward(s.earlier) {
				if release.beforeDeploy {
					s.version, s.earlier = release.version, s.earlier[:i]
					break
				}
			}
			s.rejected, s.asSpecs = "", false
		},
	},
	{
		name: "write-specs",
		when: func(m *model, _ []string) bool {
			return m.folder.quality == "good" && !m.folder.specs && !m.dev.running
		},
		then: func(m *model, _ []string) {
			m.succeeds("fission deploy --spec --env-from-secret db")
			m.folder.specs, m.folder.specsFront = true, m.stages["main"].frontOfCopy()
		},
	},
	{
		name:    "apply",
		choices: [][]string{modelStages, {"good", "same", "broken", "crashing"}},
		weight:  1,
		when: func(m *model, args []string) bool {
			return m.folder.specs && m.canRelease(args[0], args[1]) && (args[1] != "same" || m.folder.quality == "good")
		},
		then: func(m *model, args []string) {
			s := m.stages[args[0]]
			m.edit(args[1])
			m.needPassword(s)
			if m.folder.quality == "good" {
				m.succeeds("fission spec apply%s", s.flag())
				m.deployed(s, m.folder.version)
				return
			}
			m.fails("fission spec apply%s", s.flag())
			m.failedToDeploy(s)
		},
	},
}

func (m *model) canRelease(stage, quality string) bool {
	s := m.stages[stage]
	if quality == "same" {
		quality = m.folder.quality
	} else if m.dev.running {
		return false // It would deploy the edit too.
	}
	if s.version == 0 {
		return (quality == "good" || quality == "broken") && m.hasRoutesToCopy()
	}
	// A deploy that would give a protected app an open route is left to the action "reroute".
	return s.serves() && (s.routed || s.neverClosed() || m.folder.specsFront == mustRefuse)
}

// edit saves a new version of the app, unless the quality is "same".
func (m *model) edit(quality string) {
	if quality == "same" {
		return
	}
	m.folder.version, m.folder.quality = m.next(), quality
	code := fmt.Sprintf("exports.version = %d; exports.ledger = '$work/ledger'; %s", m.numbers, modelReleases[quality])
	m.succeeds(`echo "%s" > ../saved && mv ../saved release.js`, code)
}

func (m *model) checkFlag(s *modelStage) string {
	if m.folder.quality == "unhealthy" {
		s.checked = true
		return " --check /health"
	}
	return ""
}

// deploy runs "fission deploy" on the folder as it is.
func (m *model) deploy(s *modelStage, flags string) {
	m.needPassword(s)
	if s.version == 0 && !m.folder.specs {
		flags += " --env-from-secret db"
	}
	line := "fission deploy" + s.flag() + flags + m.checkFlag(s)
	if m.folder.quality == "good" {
		m.succeeds("%s", line)
		m.deployed(s, m.folder.version)
		return
	}
	m.fails("%s", line)
	m.failedToDeploy(s)
}

// failedToDeploy changes nothing where the app serves. A new one stays stored, until it is deleted here.
func (m *model) failedToDeploy(s *modelStage) {
	if s.version == 0 {
		m.fails("fission fn test %s%s", m.name, s.in())
		m.succeeds("fission fn delete %s%s", m.name, s.in())
	}
}

// deployed is for any command that gives a stage the app and its route.
func (m *model) deployed(s *modelStage, version int) {
	m.inheritAccess(s, m.stages["main"])
	s.release(version, true)
	if m.folder.specs && !s.asSpecs {
		s.takeSpecs()
	}
}

// takeSpecs undoes the settings that commands have made.
func (s *modelStage) takeSpecs() {
	s.earlier, s.tool, s.asSpecs = nil, false, true
	if s.mcp == mustAdmit {
		s.mcp = mayAdmit
	}
}

func (s *modelStage) release(version int, isDeploy bool) {
	if s.version == 0 || s.version == version {
		s.earlier = nil // The same code may or may not make a revision.
	} else {
		s.earlier = append(s.earlier, modelRelease{s.version, isDeploy})
	}
	s.version, s.rejected = version, ""
}
