package e2e

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
)

// giveUpOn makes a call, and hangs up once the function has printed a line.
func (c *cluster) giveUpOn(t *testing.T, function, query, line string) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, c.functionURL(function)+query, nil)
	go func() {
		if response, err := http.DefaultClient.Do(request); err == nil {
			response.Body.Close()
		}
	}()
	eventually(t, func() error {
		if logs := c.run(t, "fn", "logs", function); !strings.Contains(logs, line) {
			return fmt.Errorf("the log lacks %q: %s", line, logs)
		}
		return nil
	})
}

func TestAFunctionThatLoopsIsReplacedThoughItsCallerHasLeft(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, c *cluster) {
		c.createNodeEnvironment(t)
		c.run(t, "fn", "create", "loops", "--env", "node", "--fntimeout", "5", "--code", writeFile(t, "loops.js", `
			module.exports = async ({ request }) => {
				if (request.query.loop) {
					require('fs').writeSync(1, 'looping\n');
					for (;;);
				}
				return { status: 200, body: 'fine' };
			};`))
		c.giveUpOn(t, "loops", "?loop=1", "looping")
		eventually(t, func() error {
			if described := c.run(t, "fn", "describe", "loops"); !strings.Contains(described, "a request timed out in it") {
				return fmt.Errorf("the instance has not been stopped: %s", described)
			}
			return nil
		})
		c.wantAnswer(t, "loops", "fine")
	})
}

func TestRequestsPerPodHoldsThoughCallersLeave(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, c *cluster) {
		c.createNodeEnvironment(t)
		c.run(t, "fn", "create", "slow", "--env", "node", "--requestsperpod", "1", "--concurrency", "1",
			"--code", writeFile(t, "slow.js", `
			let running = 0, most = 0;
			module.exports = async ({ request }) => {
				most = Math.max(most, ++running);
				console.log('call', request.query.n);
				if (request.query.n) await new Promise((resolve) => setTimeout(resolve, 2000));
				running--;
				return { status: 200, body: 'at most ' + most };
			};`))
		for n := range 3 {
			c.giveUpOn(t, "slow", fmt.Sprint("?n=", n), fmt.Sprint("call ", n))
		}
		c.wantAnswer(t, "slow", "at most 1")
	})
}
