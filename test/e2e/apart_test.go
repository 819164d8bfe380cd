package e2e

import (
	"fmt"
	"net/http"
	"os"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"

	"fission.local/fission/pkg/local"
)

// Each handler keeps its request in a global, as AWS's own libraries do, and answers with that and its instance.
var lambdaHandlers = map[string][2]string{
	"node": {"index.js", `let current;
const instance = Math.random();
exports.handler = async (event, context) => {
  current = event.body;
  await new Promise((resolve) => setTimeout(resolve, 500));
  return { statusCode: 200, body: current + ' ' + instance };
};`},
	"python": {"main.py", `import time, uuid
instance = uuid.uuid4()
def handler(event, context):
    global current
    current = event["body"]
    time.sleep(0.5)
    return {"statusCode": 200, "body": f"{current} {instance}"}
`},
}

func TestALambdaHandlersCallersAreApart(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, c *cluster) {
		c.needs(t, "node", "python3")
		for language, code := range lambdaHandlers {
			c.run(t, "env", "create", language, "--runtime", language, "--poolsize", "1",
				"--functions-per-container", "infinite")
			for _, kind := range []string{"auto", "lambda", "lambda-v1"} {
				name := language + "-" + kind
				c.run(t, "fn", "create", name, "--env", language, "--kind", kind, "--concurrency", "3",
					"--code", writeFile(t, code[0], code[1]))
				eventually(t, func() error {
					var calls sync.WaitGroup
					var instances [3]string
					for n := range instances {
						calls.Go(func() {
							answer, err := post(patientClient, c.functionURL(name), fmt.Sprint(n))
							caller, instance, _ := strings.Cut(answer, " ")
							if err != nil || caller != fmt.Sprint(n) {
								t.Errorf("%s answered caller %d with %q, %v", name, n, answer, err)
							}
							instances[n] = instance
						})
					}
					calls.Wait()
					if instances[0] == instances[1] && instances[1] == instances[2] && !t.Failed() {
						return fmt.Errorf("%s does not scale out", name)
					}
					return nil
				})
				c.run(t, "fn", "delete", name)
			}
		}
	})
}

func TestADeletedFunctionsLateOutputStaysOutOfItsNamesakesLog(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, c *cluster) {
		c.createNodeEnvironment(t)
		// An open request keeps the deleted function's instance running.
		talker := writeFile(t, "fn.js", `module.exports = async ({ request }) => {
			const name = request.query.name;
			setInterval(() => console.log('from', name), 50);
			if (name === 'old') await new Promise(() => {});
			return { status: 200 };
		}`)
		create := []string{"fn", "create", "fn", "--env", "node", "--code", talker, "--fntimeout", "180"}
		c.run(t, create...)
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, c.functionURL("fn")+"?name=old", nil)
		go func() {
			if response, err := http.DefaultClient.Do(request); err == nil {
				response.Body.Close()
			}
		}()
		c.awaitOutput(t, "fn logs fn", "from old")
		c.run(t, "fn", "delete", "fn")
		c.run(t, create...)
		c.run(t, "fn", "test", "fn", "--query", "name=new")
		var log string
		eventually(t, func() error {
			if log = c.run(t, "fn", "logs", "fn"); strings.Count(log, "from new") < 8 {
				return fmt.Errorf("the log is %q", log)
			}
			return nil
		})
		if strings.Contains(log, "from old") {
			t.Errorf("the log is:\n%s", log)
		}
	})
}

// daemonStarter starts a process that has no session, parent, variable or descriptor in common with it, and answers
// with its id. Given an id, it says whether that process runs.
const daemonStarter = `module.exports = async ({ request }) => {
	const { execFileSync } = require('child_process');
	const script = request.body
		? 'grep -qs "^State:.[^Z]" /proc/' + request.body + '/status && printf runs || printf ended'
		: 'env -i setsid sleep 600 >/dev/null 2>&1 3>&- 4>&- 5>&- & printf $!';
	return { status: 200, body: String(execFileSync('sh', ['-c', script])) };
}`

func (c *cluster) createDaemonStarters(t *testing.T, names ...string) {
	if c.driver == local.Embedded && runtime.GOOS != "linux" {
		t.Skip("only on Linux can a detached process be told from others")
	}
	c.needs(t, "node", "setsid")
	// One pod holds them all, so that it outlasts each, and they can see each other's processes.
	c.run(t, "env", "create", "node", "--runtime", "node", "--poolsize", "1", "--functions-per-container", "infinite")
	for _, name := range names {
		c.run(t, "fn", "create", name, "--env", "node", "--code", writeFile(t, "fn.js", daemonStarter))
	}
}

func TestADetachedChildEndsWithItsFunction(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, c *cluster) {
		c.createDaemonStarters(t, "goes", "stays")
		orphan, bystander := c.call(t, "goes", ""), c.call(t, "stays", "")
		wantText(t, c.call(t, "stays", orphan), "runs")
		c.run(t, "fn", "delete", "goes")
		eventually(t, func() error {
			if state := c.call(t, "stays", orphan); state != "ended" {
				return fmt.Errorf("the deleted function's child %s", state)
			}
			return nil
		})
		wantText(t, c.call(t, "stays", bystander), "runs")
	})
}

func TestDownEndsTheDetachedChildrenOfAKilledServer(t *testing.T) {
	t.Parallel()
	c := embedded.private(t)
	c.createDaemonStarters(t, "fn")
	orphan := c.call(t, "fn", "")
	wantText(t, c.call(t, "fn", orphan), "runs")
	if err := syscall.Kill(c.status(t).PID, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	c.run(t, "down")
	eventually(t, func() error {
		status, err := os.ReadFile("/proc/" + orphan + "/status")
		if err == nil && !strings.Contains(string(status), "zombie") {
			return fmt.Errorf("process %s lives on", orphan)
		}
		return nil
	})
}
