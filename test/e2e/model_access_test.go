package e2e

var accessActions = []*modelAction{
	{
		name:    "protect",
		choices: [][]string{modelStages, {"by-deploy", "by-route", "unhealthy"}},
		weight:  2,
		when: func(m *model, args []string) bool {
			s := m.stages[args[0]]
			if args[1] == "by-route" {
				return s.routed
			}
			return !m.folder.specs && m.canRelease(args[0], "good") && (args[1] != "unhealthy" || s.routed)
		},
		then: func(m *model, args []string) {
			s := m.stages[args[0]]
			m.needKeys(s)
			switch args[1] {
			case "by-route":
				m.updateRoute(s, "--api-keys keys")
			case "by-deploy":
				m.edit("good")
				m.deploy(s, " --api-keys keys")
			default:
				m.edit("unhealthy")
				m.deploy(s, " --api-keys keys")
				return
			}
			s.front = mustRefuse
			s.closeSideDoors()
		},
	},
	{
		name:    "unprotect",
		choices: [][]string{modelStages},
		when: func(m *model, args []string) bool {
			return m.stages[args[0]].routed && m.stages[args[0]].front == mustRefuse
		},
		then: func(m *model, args []string) {
			s := m.stages[args[0]]
			m.updateRoute(s, "--api-keys -")
			s.open()
		},
	},
	{
		// The limit is never reached. It is a check that admits everybody, which must not stand in for another.
		name:    "limit",
		choices: [][]string{modelStages, {"1000/s", "-"}},
		weight:  1,
		when: func(m *model, args []string) bool {
			return m.stages[args[0]].routed && m.stages[args[0]].limited == (args[1] == "-")
		},
		then: func(m *model, args []string) {
			s := m.stages[args[0]]
			m.updateRoute(s, "--rate-limit "+args[1])
			s.limited = args[1] != "-"
			if s.direct == mustAdmit {
				s.direct = mayAdmit
			}
		},
	},
	{
		name:    "delete-route",
		choices: [][]string{modelStages},
		when:    func(m *model, args []string) bool { return m.stages[args[0]].routed },
		then:    func(m *model, args []string) { m.deleteRoute(m.stages[args[0]]) },
	},
	{
		name:    "reroute",
		choices: [][]string{modelStages, {"silently", "with-keys", "public"}},
		weight:  2,
		when: func(m *model, args []string) bool {
			s := m.stages[args[0]]
			return s.serves() && !s.routed && s.direct == mustRefuse && !m.folder.specs && !m.dev.running
		},
		then: func(m *model, args []string) {
			s := m.stages[args[0]]
			m.edit("good")
			switch args[1] {
			case "silently":
				m.fails("fission deploy%s", s.flag())
			case "with-keys":
				m.needKeys(s)
				m.deploy(s, " --api-keys keys")
				s.front = mustRefuse
			case "public":
				m.deploy(s, " --public")
				s.open()
			}
		},
	},
	{
		name:    "protect-admin",
		choices: [][]string{modelStages, {"with-host", "without-host"}},
		weight:  1,
		when: func(m *model, args []string) bool {
			// All stages share the paths that have no host.
			return stageServes(m, args) && !m.stages[args[0]].admin && (args[1] == "with-host" || args[0] == "main")
		},
		then: func(m *model, args []string) {
			s, host := m.stages[args[0]], ""
			if args[1] == "with-host" {
				host = " --host " + s.host
			}
			m.needKeys(s)
			if s.mayHaveAdmin {
				m.succeeds("fission route delete admin%s --ignorenotfound", s.in())
			}
			m.succeeds("fission route create admin%s --function %s%s --prefix %s --keepprefix --method ANY --api-keys keys",
				s.in(), m.name, host, m.adminPath())
			s.admin, s.mayHaveAdmin = true, false
			s.closeSideDoors()
		},
	},
	{
		name:    "delete-admin",
		choices: [][]string{modelStages},
		when:    func(m *model, args []string) bool { return m.stages[args[0]].admin },
		then: func(m *model, args []string) {
			m.succeeds("fission route delete admin%s", m.stages[args[0]].in())
			m.stages[args[0]].admin, m.stages[args[0]].mayHaveAdmin = false, false
		},
	},
	{
		name:    "tool",
		choices: [][]string{modelStages, {"plain", "public"}},
		weight:  1,
		when: func(m *model, args []string) bool {
			s := m.stages[args[0]]
			hasKeys := s.admin || s.mayHaveAdmin || s.routed && s.front != mustAdmit
			return s.serves() && s.rejected == "" && (args[1] == "plain" || !hasKeys)
		},
		then: func(m *model, args []string) {
			s, flag := m.stages[args[0]], ""
			if args[1] == "public" {
				flag = " --public"
				s.mcp = mustAdmit
				if s.direct == mustRefuse {
					s.direct = mayAdmit
				}
				if !s.routed {
					s.front = mayAdmit
				}
			}
			m.succeeds("fission fn update %s%s --expose-as-mcp --tool-description Answers%s", m.name, s.in(), flag)
			s.tool, s.earlier, s.asSpecs = true, nil, false
		},
	},
}

func (m *model) adminPath() string { return "/" + m.name + "-admin" }

func (m *model) updateRoute(s *modelStage, flags string) {
	m.succeeds("fission route update %s-url%s %s", m.name, s.in(), flags)
	s.asSpecs = false
}

// open is for a command that says that the app's route is public.
func (s *modelStage) open() {
	s.front = mustAdmit
	if !s.admin {
		s.direct, s.mcp = mayAdmit, mayAdmit
	}
}

func (s *modelStage) closeSideDoors() { s.direct, s.mcp = mustRefuse, mustRefuse }

func (m *model) deleteRoute(s *modelStage) {
	m.succeeds("fission route delete %s-url%s", m.name, s.in())
	s.routed, s.limited, s.asSpecs = false, false, false
}
