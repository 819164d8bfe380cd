package e2e

import (
	"fmt"
	"regexp"
	"testing"
	"time"

	"fission.local/fission/pkg/server/api"
)

// wantSpares waits until the environment of the cluster's namespace has this many generic instances ready.
func (c *cluster) wantSpares(t *testing.T, count int) {
	t.Helper()
	eventually(t, func() error {
		live, err := c.client(t).Live(t.Context(), c.namespace)
		var ready int
		for _, pod := range live.Pods {
			if pod.Role == api.RoleGeneric && pod.State == api.PodRunning {
				ready++
			}
		}
		if err == nil && ready != count {
			err = fmt.Errorf("%d generic instances are ready, want %d", ready, count)
		}
		return err
	})
}

func TestAPoolHoldsItsPeakUnlessItsSizeIsStated(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, c *cluster) {
		c.needs(t, "node")
		c.run(t, "env", "create", "node", "--runtime", "node")
		c.run(t, "fn", "create", "fn", "--env", "node", "--code", writeFile(t, "fn.js", sleeper), "--requestsperpod", "1",
			"--onceonly", "--idletimeout", "1")
		c.awaitInstances(t, "fn", 0)
		c.wantSpares(t, 3)
		c.burst(t, "fn", 4, "3000")
		c.wantSpares(t, 4)
		// Each request waited for an instance of its own. The routers report them a moment after their answers.
		eventually(t, func() error {
			if top := c.run(t, "top"); !regexp.MustCompile(`(?s)COLD +COLD% .* 4 +100% `).MatchString(top) {
				return fmt.Errorf("all four requests were cold, and top shows:\n%s", top)
			}
			return nil
		})
		c.run(t, "env", "update", "node", "--poolsize", "3")
		c.wantSpares(t, 3)
	})
}

func TestASlowFunctionOutlastsTheDefaultIdleTimeout(t *testing.T) {
	skipUnlessFull(t)
	t.Parallel()
	onEachBackend(t, func(t *testing.T, c *cluster) {
		c.needs(t, "node")
		c.run(t, "env", "create", "node", "--runtime", "node", "--poolsize", "1")
		c.run(t, "secret", "create", "key", "--from-literal", "value=1")
		slow := writeFile(t, "fn.js", "for (const until = Date.now() + 400; Date.now() < until;);\n"+sleeper)
		c.run(t, "fn", "create", "stated", "--env", "node", "--code", slow, "--idletimeout", "120")
		first := map[string]string{}
		for _, name := range []string{"called", "revoked"} {
			c.run(t, "fn", "create", name, "--env", "node", "--code", slow, "--secret", "key")
			first[name] = c.call(t, name, "0")
		}
		time.Sleep(130 * time.Second)
		c.awaitInstances(t, "stated", 0)
		if live, err := c.client(t).Live(t.Context(), c.namespace); err != nil || live.Kept.Instances < 2 ||
			live.Kept.Bytes < 2<<20 {
			t.Errorf("%+v is kept (%v)", live.Kept, err)
		}
		if c.call(t, "called", "0") != first["called"] {
			t.Error("a new instance answered")
		}
		c.run(t, "secret", "delete", "key", "--force")
		c.awaitInstances(t, "revoked", 0)
	})
}
