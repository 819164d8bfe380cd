package e2e

import "fmt"

// modelBundle is one stage of a second app, whose build writes a public variable from a Secret into what it serves.
type modelBundle struct {
	value string
	// deploys counts those since the last rollback.
	deploys int
}

var bundleStages = []string{"staging", "production"}

var bundleActions = []*modelAction{{
	name: "bundle", choices: [][]string{bundleStages, {"deploy", "set", "promote", "rollback"}},
	ownCluster: true, weight: 1,
	when: func(m *model, args []string) bool {
		own := m.bundles[args[0]]
		return map[string]bool{
			"deploy": true, "set": own.value != "", "rollback": own.deploys > 1,
			"promote": args[0] == "production" && m.bundles["staging"].value != "",
		}[args[1]]
	},
	then: func(m *model, args []string) {
		stage, own := args[0], m.bundles[args[0]]
		if own.value == "" || args[1] == "set" {
			verb := createOrUpdate(own.value)
			own.value = fmt.Sprint(stage, "-api-", m.next())
			m.succeeds("fission secret %s public -n bundle-%s --from-literal VITE_API=%s", verb, stage, own.value)
		}
		switch args[1] {
		case "deploy":
			own.deploys++
			m.succeeds("cd ../bundle && echo %d > version && fission deploy --stage %s --env-from-secret public; "+
				"code=$?; cd - && test $code = 0", m.next(), stage)
		case "promote":
			own.deploys = 0
			m.succeeds("cd ../bundle && fission promote staging production; code=$?; cd - && test $code = 0")
		case "rollback":
			own.deploys = 0
			m.succeeds("fission fn rollback bundle -n bundle-%s", stage)
		}
		if m.bundles == nil {
			m.bundles = map[string]modelBundle{}
		}
		m.bundles[stage] = own
		for _, each := range bundleStages {
			if value := m.bundles[each].value; value != "" {
				m.succeeds(`test "$(fission fn test bundle -n bundle-%s)" = %s`, each, value)
			}
		}
	},
}}
