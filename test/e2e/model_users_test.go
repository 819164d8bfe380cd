package e2e

import (
	"fmt"
	"strings"
)

// modelUser is a deployer who has the stage "staging" alone.
type modelUser struct {
	// token names the file with its token, and formerToken that of the last one that was removed. Either may be "".
	token, formerToken string
}

var userActions = []*modelAction{
	{
		name: "add-user",
		when: func(m *model, _ []string) bool { return m.user.token == "" },
		then: func(m *model, _ []string) {
			m.add("# A deployer needs a server that confines functions.", func(r *modelRun) error {
				r.cluster.needsDeployers(r.t)
				return nil
			})
			m.user.token = fmt.Sprint("../token-", m.next())
			m.succeeds("fission user add %s --role deployer --allow %s --expires 1h > %s",
				m.name, m.stages["staging"].namespace, m.user.token)
		},
	},
	{
		name: "remove-user",
		when: func(m *model, _ []string) bool { return m.user.token != "" },
		then: func(m *model, _ []string) {
			m.succeeds("fission user remove %s", m.name)
			m.user = modelUser{formerToken: m.user.token}
		},
	},
	{
		// Only a deploy by a present user to its own stage changes anything.
		name:    "deploy-as-user",
		choices: [][]string{modelStages},
		weight:  2,
		when: func(m *model, args []string) bool {
			return m.user != modelUser{} && stageServes(m, args) && m.canRelease(args[0], "good")
		},
		then: func(m *model, args []string) {
			s := m.stages[args[0]]
			m.edit("good")
			if m.user.formerToken != "" {
				m.fails("%s deploy%s", asUser(m.user.formerToken), s.flag())
			}
			switch {
			case m.user.token == "":
			case s.name != "staging":
				m.fails("%s deploy%s", asUser(m.user.token), s.flag())
			default:
				m.succeeds("%s deploy%s", asUser(m.user.token), s.flag())
				m.deployed(s, m.folder.version)
				m.succeeds("fission history%s --limit 1 | grep 'Z  *%s '", s.in(), m.name)
			}
		},
	},
}

// asUser is the program with the token in a file. The API's address changes with a restore.
func asUser(token string) string {
	return strings.Join([]string{
		`FISSION_URL=$(fission status -o json | node -p "JSON.parse(fs.readFileSync(0)).api")`,
		"FISSION_TOKEN=$(cat " + token + ")", "fission",
	}, " ")
}
