package e2e

import "golang.org/x/sync/errgroup"

// budgetActions have pools grow and shrink, and templates go, under the other steps' requests and releases.
var budgetActions = []*modelAction{
	{
		name:    "pool",
		choices: [][]string{{"auto", "0", "2"}},
		weight:  1,
		when:    func(m *model, _ []string) bool { return m.lambda },
		then:    func(m *model, args []string) { m.succeeds("fission env update node --poolsize %s", args[0]) },
	},
	{
		name:       "burst",
		weight:     1,
		ownCluster: true,
		when:       func(m *model, _ []string) bool { return m.lambda },
		then: func(m *model, _ []string) {
			m.add("# Eight calls of /"+m.name+"-echo at once.", func(r *modelRun) error {
				var pairs errgroup.Group
				for range 4 {
					pairs.Go(r.checkCallersAreApart)
				}
				return pairs.Wait()
			})
		},
	},
	{
		name:       "budget",
		choices:    [][]string{{"1Ki", "1Gi"}},
		weight:     1,
		ownCluster: true,
		interrupts: true,
		when:       canStop,
		then: func(m *model, args []string) {
			m.work.interrupted = true
			m.up("--max-kept-memory " + args[0])
			m.logIn()
		},
	},
}
