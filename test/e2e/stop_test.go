package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func (c *cluster) createSleeper(t *testing.T, flags ...string) {
	t.Helper()
	c.needs(t, "node")
	code := writeFile(t, "fn.js", sleeper)
	c.run(t, append([]string{"fn", "create", "sleeper", "--code", code, "--fntimeout", "7200"}, flags...)...)
}

// beginSleep returns once the function "sleeper" has got a call of that length, which send makes.
func (c *cluster) beginSleep(t *testing.T, milliseconds int, send func(body string) (string, error)) <-chan error {
	t.Helper()
	body, result := strconv.Itoa(milliseconds), make(chan error, 1)
	go func() {
		_, err := send(body)
		result <- err
	}()
	eventually(t, func() error {
		log, err := c.try("fn", "logs", "sleeper", "--grep", "called with "+body) // Other calls may log much.
		if !strings.Contains(log, "called with "+body) {
			return errors.Join(errors.New("the call has not arrived"), err)
		}
		return nil
	})
	return result
}

func (c *cluster) postToSleeper(body string) (string, error) {
	return post(patientClient, c.functionURL("sleeper"), body)
}

// downDuringALongCall stops the cluster during a call that takes longer than any fixed grace of the server's.
func (c *cluster) downDuringALongCall(t *testing.T, send func(body string) (string, error)) {
	t.Helper()
	call := c.beginSleep(t, longOr(45_000, 25_000), send)
	said, err := c.command("down").CombinedOutput()
	if err := errors.Join(err, <-call); err != nil {
		t.Errorf("%v\n%s", err, said)
	}
}

func TestDownWaitsForCallsUpToTheirTimeout(t *testing.T) {
	t.Parallel()
	t.Run("through the router", func(t *testing.T) {
		t.Parallel()
		c := embedded.private(t)
		c.createSleeper(t)
		c.downDuringALongCall(t, c.postToSleeper)
	})
	t.Run("of fn test", func(t *testing.T) {
		t.Parallel()
		c := embedded.private(t)
		c.createSleeper(t)
		c.downDuringALongCall(t, func(body string) (string, error) {
			return c.try("fn", "test", "sleeper", "-X", "POST", "-H", "Content-Type: text/plain", "--body", body)
		})
	})
}

// cutALongCallShort has one "down" wait for a call that would take an hour, and then runs another with these flags.
func (c *cluster) cutALongCallShort(t *testing.T, flags ...string) {
	t.Helper()
	call := c.beginSleep(t, 3_600_000, c.postToSleeper)
	said, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
	if err != nil {
		t.Fatal(err)
	}
	defer said.Close()
	waiting := c.command("down")
	waiting.Stderr = said
	if err := waiting.Start(); err != nil {
		t.Fatal(err)
	}
	if err := retry(func() error {
		if text, _ := os.ReadFile(said.Name()); !strings.Contains(string(text), "fission down --now") {
			return fmt.Errorf("down has not said that it waits: %s", text)
		}
		return nil
	}); err != nil {
		t.Error(err)
	}
	c.run(t, append([]string{"down", "--now"}, flags...)...)
	if err := waiting.Wait(); err != nil {
		t.Errorf("the first down: %v", err)
	}
	if <-call == nil {
		t.Error("the call was answered")
	}
}

func TestDownSaysThatItWaitsAndNowCutsThatShort(t *testing.T) {
	t.Parallel()
	c := embedded.private(t)
	c.createSleeper(t)
	c.cutALongCallShort(t)
	if c.status(t).Running {
		t.Error("the server still runs")
	}
}

func TestDownNowAnnouncesNoWaitAndAJobThatItCutsRunsAgain(t *testing.T) {
	t.Parallel()
	c := embedded.private(t)
	c.createSleeper(t)
	c.beginSleep(t, 3_600_000, func(body string) (string, error) {
		return c.try("fn", "test", "sleeper", "--async", "-X", "POST", "-H", "Content-Type: text/plain", "--body", body)
	})
	said, err := c.command("down", "--now").CombinedOutput()
	if err != nil || strings.Contains(string(said), "Waiting") {
		t.Errorf("down --now gave %v\n%s", err, said)
	}
	c.run(t, "up")
	eventually(t, func() error {
		if log, err := c.try("fn", "logs", "sleeper"); strings.Count(log, "called with 3600000") < 2 {
			return errors.Join(errors.New("the job has not run again"), err)
		}
		return nil
	})
	c.run(t, "down", "--now")
}

func TestUpAfterAnInterruptedDownLetsTheCallFinishAndThenServes(t *testing.T) {
	t.Parallel()
	c := embedded.private(t)
	c.createSleeper(t)
	draining := c.status(t).PID
	call := c.beginSleep(t, 5000, c.postToSleeper)
	if err := syscall.Kill(draining, syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	eventually(t, func() error {
		if _, err := post(patientClient, c.routerURL, ""); !errors.Is(err, syscall.ECONNREFUSED) {
			return errors.New("the router still takes requests")
		}
		return nil
	})
	c.run(t, "up")
	if err := <-call; err != nil || c.status(t).PID == draining {
		t.Errorf("the call gave %v, and the server is %+v", err, c.status(t))
	}
	c.call(t, "sleeper", "")
}

func TestADetachedChildEndsAtDown(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux lets a process adopt its descendants")
	}
	t.Parallel()
	c := embedded.private(t)
	c.needs(t, "node", "sh")
	c.run(t, "fn", "create", "fn", "--code", writeFile(t, "fn.js", `module.exports = async () => {
		const child = require('child_process').spawn('sh', ['-c', 'sleep 600 & echo $$ $!; wait'], {detached: true, env: {}});
		return String(await require('events').once(child.stdout, 'data'));
	}`))
	childAndGrandchild := strings.Fields(c.call(t, "fn", ""))
	if len(childAndGrandchild) != 2 {
		t.Fatalf("the function answered %q", childAndGrandchild)
	}
	c.run(t, "down")
	for _, text := range childAndGrandchild {
		if pid, _ := strconv.Atoi(text); !errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
			t.Errorf("process %s lives on", text)
		}
	}
}

// anotherBuild is the same cluster, with a program that differs by one byte.
func (c *cluster) anotherBuild(t *testing.T) *cluster {
	t.Helper()
	content, err := os.ReadFile(c.program)
	if err != nil {
		t.Fatal(err)
	}
	other := *c
	other.program = filepath.Join(t.TempDir(), "fission")
	// A process that another test forks meanwhile would keep the file open for writing, and so from running.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := os.WriteFile(other.program, append(content, '\n'), 0o755); err != nil {
		t.Fatal(err)
	}
	return &other
}

func TestAnotherBuildTakesOverAndLosesNoRequestUnderLoad(t *testing.T) {
	t.Parallel()
	c := embedded.private(t)
	newer := c.anotherBuild(t)
	c.createSleeper(t)
	traffic := probe(t, c.functionURL("sleeper"))
	slow := c.beginSleep(t, 4000, c.postToSleeper)
	for _, build := range []*cluster{newer, c, newer} {
		before := c.status(t).PID
		build.run(t, "up")
		if c.status(t).PID == before {
			t.Fatal("the server was not replaced")
		}
		traffic.flow(t)
	}
	traffic.finish(t)
	if err := <-slow; err != nil {
		t.Error(err)
	}
	c.run(t, "down")
	if response, err := http.Get(c.routerURL); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("after down, the port gave %v, %v", response, err)
	}
}
