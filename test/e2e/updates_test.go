package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"fission.local/fission/pkg/local"
	"fission.local/fission/pkg/server/api"
)

// onEachExecutor runs a test with each executor type that takes code, on each backend. Create
// makes the function "fn" of that type from Node source, with at most three instances.
func onEachExecutor(t *testing.T, test func(t *testing.T, c *cluster, create func(source string, flags ...string))) {
	onEachBackend(t, func(t *testing.T, c *cluster) {
		c.createNodeEnvironment(t)
		for _, own := range [][]string{
			{"poolmgr", "--concurrency", "3"},
			{"newdeploy", "--minscale", "0", "--maxscale", "3"},
		} {
			t.Run(own[0], func(t *testing.T) {
				test(t, c, func(source string, flags ...string) {
					t.Helper()
					c.run(t, slices.Concat([]string{"fn", "create", "fn", "--env", "node", "--code", writeFile(t, "fn.js", source),
						"--executortype"}, own, flags)...)
					t.Cleanup(func() {
						c.run(t, "fn", "delete", "fn")
						c.awaitInstances(t, "fn", 0)
					})
				})
			})
		}
	})
}

// instances lists the pods that hold a function.
func (c *cluster) instances(tb testing.TB, function string) []api.Pod {
	tb.Helper()
	var live api.Live
	eventually(tb, func() (err error) {
		live, err = c.client(tb).Live(context.Background(), c.namespace)
		return err
	})
	return slices.DeleteFunc(live.Pods, func(pod api.Pod) bool { return pod.Function != function })
}

func (c *cluster) awaitInstances(tb testing.TB, function string, count int) {
	tb.Helper()
	eventually(tb, func() error {
		if pods := c.instances(tb, function); len(pods) != count {
			return fmt.Errorf("want %d instances, and there are %+v", count, pods)
		}
		return nil
	})
}

func twoExports(label string) string {
	return fmt.Sprintf("exports.a = () => ({status: 200, body: '%[1]s a'}); "+
		"exports.b = () => ({status: 200, body: '%[1]s b'})", label)
}

func TestTheCallAfterAnUpdateGetsTheNewCode(t *testing.T) {
	t.Parallel()
	onEachExecutor(t, func(t *testing.T, c *cluster, create func(string, ...string)) {
		create(twoExports("first"), "--entrypoint", "fn.a")
		load, updates := probe(t, c.functionURL("fn")), longOr(50, 12)
		if c.driver == local.Kind {
			updates = longOr(50, 3)
		}
		var label string
		for i := range updates {
			label = fmt.Sprint("update ", i)
			c.run(t, "fn", "update", "fn", "--code", writeFile(t, "fn.js", twoExports(label)))
			// Each new connection may reach another router.
			for range 4 {
				patientClient.CloseIdleConnections()
				if got := c.call(t, "fn", ""); got != label+" a" {
					t.Fatalf("after %s, got %q", label, got)
				}
			}
		}
		c.run(t, "fn", "update", "fn", "--entrypoint", "fn.b")
		if got := c.call(t, "fn", ""); got != label+" b" {
			t.Errorf("after a new entrypoint, got %q", got)
		}
		load.finish(t)
	})
}

const showSettings = `
const read = (dir, name) =>
	require('fs').readFileSync([process.env[dir], process.env.NS, name, 'key'].join('/'), 'utf8');
const body = [read('FISSION_SECRETS_DIR', 'secret'), read('FISSION_CONFIGS_DIR', 'config'),
	process.env.FLAVOUR].join(' ');
module.exports = async () => { await new Promise(done => setTimeout(done, 30)); return {status: 200, body}; };`

func TestChangedSettingsReachAFunctionUnderLoad(t *testing.T) {
	t.Parallel()
	onEachExecutor(t, func(t *testing.T, c *cluster, create func(string, ...string)) {
		c.run(t, "env", "update", "node", "--runtime-env", "FLAVOUR=plain")
		for kind, name := range map[string]string{"secret": "secret", "configmap": "config"} {
			c.run(t, kind, "create", name, "--from-literal", "key=old")
			t.Cleanup(func() { c.run(t, kind, "delete", name) })
		}
		create(showSettings, "--secret", "secret", "--configmap", "config", "--env-var", "NS="+c.namespace)
		load := probe(t, c.functionURL("fn"))
		for _, step := range [][2]string{
			{"secret update secret --from-literal key=new", "new old plain"},
			{"configmap update config --from-literal key=newer", "new newer plain"},
			{"env update node --runtime-env FLAVOUR=spicy", "new newer spicy"},
		} {
			c.run(t, strings.Fields(step[0])...)
			if got := c.call(t, "fn", ""); got != step[1] {
				t.Errorf("after %s, got %q", step[0], got)
			}
			load.flow(t)
		}
		load.finish(t)
		c.awaitInstances(t, "fn", 1)
	})
}

func TestAFunctionChangesItsExecutorTypeWhileServing(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, c *cluster) {
		c.createNodeEnvironment(t)
		c.run(t, "fn", "create", "fn", "--env", "node", "--code", writeFile(t, "fn.js", twoExports("same")),
			"--entrypoint", "fn.a")
		load := probe(t, c.functionURL("fn"))
		for _, executor := range []api.ExecutorType{api.NewDeploy, api.PoolManager} {
			c.run(t, "fn", "update", "fn", "--executortype", string(executor))
			eventually(t, func() error {
				if pods := c.instances(t, "fn"); len(pods) != 1 || pods[0].ExecutorType != executor {
					return fmt.Errorf("want one of %s, and there are %+v", executor, pods)
				}
				return nil
			})
		}
		load.finish(t)
	})
}
