package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"fission.local/fission/pkg/local"
)

// sleeper waits for as many milliseconds as its body says, and answers with a name that
// only its own process has. It exits if asked to.
const sleeper = `
const self = require('crypto').randomUUID();
module.exports = async ({request}) => {
	if (request.body === 'exit') process.exit(3);
	console.log('called with ' + request.body);
	await new Promise(done => setTimeout(done, parseInt(request.body) || 0));
	if (request.body === 'exit soon') setTimeout(() => process.exit(0), 100);
	return {status: 200, body: self};
};`

func TestIdleInstancesGoAndTheirLogsStay(t *testing.T) {
	t.Parallel()
	onEachExecutor(t, func(t *testing.T, c *cluster, create func(string, ...string)) {
		create(sleeper, "--idletimeout", "2")
		first := c.call(t, "fn", "6000")
		c.awaitInstances(t, "fn", 0)
		if c.call(t, "fn", "1") == first {
			t.Error("the stopped instance answered")
		}
		eventually(t, func() error {
			if log := c.run(t, "fn", "logs", "fn"); log != "called with 6000\ncalled with 1\n" {
				return fmt.Errorf("the log is %q", log)
			}
			return nil
		})
	})
}

func TestRequestsThatArriveAsAnIdleInstanceStopsAreNotLost(t *testing.T) {
	t.Parallel()
	onEachExecutor(t, func(t *testing.T, c *cluster, create func(string, ...string)) {
		create(sleeper, "--idletimeout", "0")
		rounds := 8
		if c.driver == local.Kind {
			rounds = longOr(rounds, 3)
		}
		// The pauses straddle the moment at which an idle instance is withdrawn.
		for round := range rounds {
			c.call(t, "fn", "0")
			time.Sleep(time.Duration(300+round*1000/rounds) * time.Millisecond)
		}
		c.awaitInstances(t, "fn", 0)
		probe(t, c.functionURL("fn")).finish(t)
	})
}

// burst makes calls all at once, and counts each distinct answer.
func (c *cluster) burst(tb testing.TB, function string, count int, body string) map[string]int {
	tb.Helper()
	return burst(tb, patientClient, c.functionURL(function), count, body)
}

func burst(tb testing.TB, client *http.Client, url string, count int, body string) map[string]int {
	tb.Helper()
	tally := &prober{answers: map[string]int{}}
	var calls sync.WaitGroup
	for range count {
		calls.Go(func() { tally.record(post(client, url, body)) })
	}
	calls.Wait()
	if err := errors.Join(tally.failures...); err != nil {
		tb.Fatal(err)
	}
	return tally.answers
}

func TestAtMostThreeInstancesStartUnderLoad(t *testing.T) {
	onEachExecutor(t, func(t *testing.T, c *cluster, create func(string, ...string)) {
		create(sleeper, "--requestsperpod", "10")
		answered := c.burst(t, "fn", 100, "500")
		c.awaitInstances(t, "fn", 3)
		for range 50 {
			answered[c.call(t, "fn", "0")]++
		}
		if len(answered) != 3 {
			t.Errorf("answers came from %v", answered)
		}
	})
}

func TestOnceOnlyGivesEachRequestItsOwnInstance(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, c *cluster) {
		c.createNodeEnvironment(t)
		c.run(t, "fn", "create", "fn", "--code", writeFile(t, "fn.js", sleeper), "--onceonly", "--concurrency", "2")
		if answered := c.burst(t, "fn", 5, "0"); len(answered) != 5 {
			t.Errorf("answers came from %v", answered)
		}
		c.awaitInstances(t, "fn", 0)
	})
}

func TestADeadInstanceIsExplainedAndReplacedUnderLoad(t *testing.T) {
	t.Parallel()
	onEachExecutor(t, func(t *testing.T, c *cluster, create func(string, ...string)) {
		create(sleeper)
		_, err := c.try("fn", "test", "fn", "--method", "POST", "-H", "Content-Type: text/plain", "--body", "exit")
		if err == nil || !strings.Contains(err.Error(), "502") || !strings.Contains(err.Error(), "code 3") {
			t.Errorf("got %v", err)
		}
		c.call(t, "fn", "exit soon")
		eventually(t, func() error {
			if description := c.run(t, "fn", "describe", "fn"); !strings.Contains(description, "code 0") {
				return errors.New(description)
			}
			return nil
		})
		c.call(t, "fn", "the whole body")
		c.awaitInstances(t, "fn", 1)
		eventually(t, func() error {
			if log := c.run(t, "fn", "logs", "fn"); strings.Count(log, "called with the whole body\n") != 1 {
				return fmt.Errorf("the log is %q", log)
			}
			return nil
		})
	})
}

func TestOnlyTheFunctionsOwnTimeoutEndsACall(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, c *cluster) {
		c.createNodeEnvironment(t)
		c.run(t, "fn", "create", "fn", "--code", writeFile(t, "fn.js", sleeper), "--fntimeout", "120")
		test := []string{"fn", "test", "fn", "--method", "POST", "-H", "Content-Type: text/plain", "--body"}
		// Only a call of over a minute shows that none of the usual limits, of 30 or 60 seconds, lies on its way.
		duration := "62000"
		if testing.Short() || c.driver == local.Kind {
			duration = longOr(duration, "3000")
		}
		tested := make(chan error)
		go func() { _, err := c.try(append(test, duration)...); tested <- err }()
		c.call(t, "fn", duration)
		if err := <-tested; err != nil {
			t.Error(err)
		}
		c.run(t, "fn", "update", "fn", "--fntimeout", "2")
		_, err := c.try(append(test, "5000")...)
		if err == nil || !strings.Contains(err.Error(), "504") || !strings.Contains(err.Error(), "timeout of 2s") {
			t.Errorf("got %v", err)
		}
		c.callAfterTimeout(t, "fn", "0")
	})
}

func TestEveryFunctionAnswersAfterTheServerIsKilled(t *testing.T) {
	t.Parallel()
	c := embedded.private(t)
	c.needs(t, "node")
	count, source := longOr(20, 4), writeFile(t, "fn.js", sleeper)
	for i := range count {
		name := fmt.Sprint("f", i)
		c.run(t, "env", "create", name, "--runtime", "node", "--poolsize", "1")
		c.run(t, "fn", "create", name, "--env", name, "--code", source)
		c.call(t, name, "0")
	}
	before, err := c.client(t).Live(t.Context(), "")
	if err = errors.Join(err, syscall.Kill(c.status(t).PID, syscall.SIGKILL)); err != nil {
		t.Fatal(err)
	}
	for _, pod := range before.Pods {
		eventually(t, func() error { return ended(pod.PID) })
	}
	if err := c.up(); err != nil {
		t.Fatal(err)
	}
	for i := range count {
		c.call(t, fmt.Sprint("f", i), "0")
		c.awaitInstances(t, fmt.Sprint("f", i), 1)
	}
}

// ended accepts a zombie, as a container may have no init process to reap it.
func ended(pid int) error {
	state, _ := exec.Command("ps", "-o", "stat=", "-p", fmt.Sprint(pid)).Output()
	if len(state) > 0 && !strings.Contains(string(state), "Z") {
		return fmt.Errorf("process %d is still running", pid)
	}
	return nil
}
