package e2e

import "fmt"

const modelPrivateKey = "server.key"

var secretActions = []*modelAction{
	{
		name:    "set-password",
		choices: [][]string{modelStages},
		weight:  1,
		when:    func(m *model, args []string) bool { return m.stages[args[0]].version != 0 },
		then:    func(m *model, args []string) { m.setPassword(m.stages[args[0]]) },
	},
	{
		name:    "delete-password",
		choices: [][]string{modelStages},
		when:    stageServes,
		then: func(m *model, args []string) {
			s := m.stages[args[0]]
			m.deleteSecret(s, "db")
			s.password = ""
		},
	},
	{
		name:    "set-key",
		choices: [][]string{modelStages},
		when:    func(m *model, args []string) bool { return m.stages[args[0]].direct == mustRefuse },
		then:    func(m *model, args []string) { m.setKeys(m.stages[args[0]]) },
	},
	{
		name:    "delete-keys",
		choices: [][]string{modelStages},
		when:    func(m *model, args []string) bool { return m.stages[args[0]].key != "" },
		then: func(m *model, args []string) {
			s := m.stages[args[0]]
			m.deleteSecret(s, "keys")
			s.key, s.formerKey = "", s.key
		},
	},
	{
		name: "leave-private-key",
		when: func(m *model, _ []string) bool {
			return m.folder.version != 0 && !m.folder.privateKey && !m.dev.running
		},
		then: func(m *model, _ []string) {
			m.succeeds(`node -p "crypto.generateKeyPairSync('ed25519').privateKey.export({type: 'pkcs8', format: 'pem'})" > %s`,
				modelPrivateKey)
			m.folder.privateKey = true
		},
	},
}

// deleteSecret insists if the Secret is in use.
func (m *model) deleteSecret(s *modelStage, name string) {
	m.succeeds("%s || %[1]s --force", "fission secret delete "+name+s.in()+" --ignorenotfound")
}

func createOrUpdate(value string) string {
	if value == "" {
		return "create"
	}
	return "update"
}

func (m *model) setPassword(s *modelStage) {
	verb := createOrUpdate(s.password)
	s.password = fmt.Sprint(s.name, "-password-", m.next())
	m.succeeds("fission secret %s db%s --from-literal PASSWORD=%s", verb, s.in(), s.password)
}

func (m *model) needPassword(s *modelStage) {
	if s.password == "" {
		m.setPassword(s)
	}
}

func (s *modelStage) annsKey() string { return s.name + "-ann" }

func (m *model) setKeys(s *modelStage) {
	verb := createOrUpdate(s.key)
	if s.key != "" {
		s.formerKey = s.key
	}
	s.key = fmt.Sprint(s.name, "-bob-", m.next())
	m.succeeds("fission secret %s keys%s --from-literal ann=%s --from-literal bob=%s", verb, s.in(), s.annsKey(), s.key)
}

func (m *model) needKeys(s *modelStage) {
	if s.key == "" {
		m.setKeys(s)
	}
}
