package e2e

import (
	"fmt"
	"strings"
	"testing"

	"fission.local/fission/pkg/server/api"
)

func TestCanariesSucceedOrRollBackUnderLoad(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, c *cluster) {
		c.createNodeEnvironment(t)
		deploy := func(verb string, status int, body string) {
			c.run(t, "fn", verb, "web", "--code", writeFile(t, "web.js",
				fmt.Sprintf(`module.exports = async () => ({ status: %d, body: %q });`, status, body)))
		}
		start := func(verb, old, next string) {
			c.run(t, "route", verb, "web", "--url", "/"+c.namespace, "--method", "POST", "--function", old, "--weight", "100",
				"--function", next, "--weight", "0")
			c.run(t, "canary", verb, "rollout", "--httptrigger", "web", "--oldfn", old, "--newfn", next, "--step", "30",
				"--increment-interval", "1s")
		}
		awaitEnd := func(state string) {
			t.Helper()
			eventually(t, func() error {
				if got := c.run(t, "canary", "get", "rollout"); !strings.Contains(got, " "+state+" ") {
					return fmt.Errorf("the canary has not %s:\n%s", state, got)
				}
				return nil
			})
		}
		onlyGood := func() {
			t.Helper()
			if answers := probe(t, c.routerURL+"/"+c.namespace).finish(t); len(answers) != 1 || answers["good"] == 0 {
				t.Errorf("the route answers %v", answers)
			}
		}

		deploy("create", 200, "first")
		deploy("update", 200, "good")
		start("create", "web@1", "web@2")
		load := probe(t, c.routerURL+"/"+c.namespace)
		awaitEnd(api.CanarySucceeded)
		if answers := load.finish(t); answers["first"] == 0 || answers["good"] == 0 {
			t.Errorf("during the rollout the route answered %v", answers)
		}
		onlyGood()

		deploy("update", 500, "bad")
		start("update", "web@2", "web@3")
		load = probe(t, c.routerURL+"/"+c.namespace)
		awaitEnd(api.CanaryFailed)
		load.stop()
		t.Logf("the bad canary cost %d of %d requests", len(load.failures), load.answered.Load())
		onlyGood()
	})
}
