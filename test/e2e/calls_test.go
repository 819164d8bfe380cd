package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"fission.local/fission/pkg/server/api"
)

// awaitCall returns the first call of the namespace, once it is as wanted.
func (c *cluster) awaitCall(t *testing.T, wanted func(api.AsyncCall) bool) api.AsyncCall {
	t.Helper()
	var calls []api.AsyncCall
	eventually(t, func() error {
		if err := json.Unmarshal([]byte(c.run(t, "call", "list", "-o", "json")), &calls); err != nil {
			return err
		}
		if len(calls) == 0 || !wanted(calls[0]) {
			return fmt.Errorf("the calls are %+v", calls)
		}
		return nil
	})
	return calls[0]
}

func hasSucceeded(call api.AsyncCall) bool { return call.State == api.CallSucceeded }

func TestAReleaseMakesWaitingCallsDue(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, c *cluster) {
		c.needs(t, "node")
		c.run(t, "fn", "create", "work", "--async-retry-max-attempts", "20", "--code",
			writeFile(t, "work.js", `module.exports = async () => ({ status: process.env.MENDED ? 200 : 503 });`))
		c.run(t, "fn", "test", "work", "--async")
		// Each attempt that is brought forward doubles the wait, until that is longer than the test's patience.
		c.awaitCall(t, func(call api.AsyncCall) bool {
			if time.Until(call.Due) > 2*patience {
				return true
			}
			if call.State == api.CallWaiting && time.Until(call.Due) > 0 {
				_, _ = c.try("call", "retry", call.ID) // It is refused if the call has begun to run.
			}
			return false
		})
		c.run(t, "fn", "update", "work", "--env-var", "MENDED=yes")
		c.awaitCall(t, hasSucceeded)
	})
}

func TestATimersLongJobRunsAgainAfterTheServerCutItShort(t *testing.T) {
	t.Parallel()
	for name, commands := range map[string][][]string{
		"down":              {{"down"}, {"up"}},
		"a changed setting": {{"up", "--max-calls-size", "600Mi"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := embedded.private(t)
			c.needs(t, "node")
			began := filepath.Join(t.TempDir(), "began")
			c.run(t, "fn", "create", "job", "--fntimeout", "7200", "--env-var", "BEGAN="+began, "--code",
				writeFile(t, "job.js", `const fs = require('fs');
				module.exports = async () => {
					if (fs.existsSync(process.env.BEGAN)) return { status: 200 };
					fs.writeFileSync(process.env.BEGAN, '');
					await new Promise((resolve) => setTimeout(resolve, 3600e3));
				};`))
			c.run(t, "timer", "create", "often", "--function", "job", "--cron", "@every 1s", "--skip-missed")
			eventually(t, func() error {
				_, err := os.Stat(began)
				return err
			})
			tick := c.awaitCall(t, func(call api.AsyncCall) bool { return call.State == api.CallRunning })
			for _, command := range commands {
				c.run(t, command...)
			}
			if again := c.awaitCall(t, hasSucceeded); again.ID != tick.ID || again.Timer != "often" {
				t.Errorf("%+v was cut short, and %+v has run", tick, again)
			}
		})
	}
}

func TestATickThatWasMissedWhileDownRunsLate(t *testing.T) {
	t.Parallel()
	c := embedded.private(t)
	c.needs(t, "node")
	c.run(t, "fn", "create", "job", "--code", writeFile(t, "job.js", `module.exports = async () => ({ status: 200 });`))
	// On a very busy machine the server may stop only after the tick, which is then no missed one.
	for lead := 4 * time.Second; ; lead *= 2 {
		tick := time.Now().Add(lead).UTC()
		name := fmt.Sprint("after-", lead.Milliseconds())
		for timer, flag := range map[string]string{name: "--skip-missed=false", name + "-skips": "--skip-missed"} {
			c.run(t, "timer", "create", timer, "--function", "job", "--cron", tick.Format("5 4 15 2 1 *"), flag)
			c.run(t, "timer", "wait", timer, "--for", "condition=Ready")
		}
		c.run(t, "down")
		missed := time.Until(tick) > time.Second
		time.Sleep(time.Until(tick))
		c.run(t, "up")
		if !missed {
			continue
		}
		eventually(t, func() error {
			late := c.run(t, "call", "list", "--timer", name, "--state", "succeeded")
			skips := c.run(t, "timer", "get", name+"-skips", "-o", "json")
			if strings.Count(late, "succeeded") != 1 || !strings.Contains(skips, `"skippedTicks": 1`) {
				return fmt.Errorf("one timer has made the calls %q, and the other is %s", late, skips)
			}
			return nil
		})
		if calls := c.run(t, "call", "list", "--timer", name+"-skips", "-o", "json"); strings.TrimSpace(calls) != "[]" {
			t.Errorf("the timer that skips has made the calls %s", calls)
		}
		return
	}
}
