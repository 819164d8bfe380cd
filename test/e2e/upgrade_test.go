package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"fission.local/fission/pkg/server/api"
)

// releasedProgram is FISSION_TEST_RELEASED, or else is built from the repository's history.
func releasedProgram(t *testing.T) string {
	if program := os.Getenv("FISSION_TEST_RELEASED"); program != "" {
		return program
	}
	if !longOr(true, false) {
		t.Skip("FISSION_TEST_FULL builds the release, and FISSION_TEST_RELEASED names a build of it")
	}
	program := filepath.Join(t.TempDir(), "fission")
	const script = `git archive --prefix=source/ ad38312 | tar -xC "$1" && cd "$1/source" &&
		CGO_ENABLED=0 go build -o "$2" ./cmd/fission`
	compile := exec.Command("sh", "-c", script, "sh", t.TempDir(), program)
	compile.Dir = "../.."
	if output, err := compile.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return program
}

// The shortened form of these is the upgrade between two copies of this program.
func TestAnUpgradeFromTheReleaseLosesNoRequest(t *testing.T) {
	upgradeFromTheRelease(t, releasedProgram(t), embedded.unstarted(t), func(c *cluster) func() {
		c.createNodeEnvironment(t)
		c.run(t, "fn", "create", "warm", "--env", "node", "--code", writeFile(t, "fn.js", sleeper))
		load := probe(t, c.functionURL("warm"))
		return func() { load.finish(t) }
	})
}

func TestKindAnUpgradeFromTheReleaseLosesNoRequest(t *testing.T) {
	// The release's pods are replaced if they could hold a Lambda handler, as those of the other functions here are.
	keepWarm := func(c *cluster) func() { return warmPair(t, c, "--kind", "function") }
	upgradeFromTheRelease(t, releasedProgram(t), kind.unstarted(t), keepWarm)
}

func upgradeFromTheRelease(t *testing.T, program string, c *cluster, keepWarm func(*cluster) (finish func())) {
	c.needs(t, "node")
	old, port := *c, freePort(t)
	old.program = program
	must(t, old.up("--port", port))
	finishWarm := keepWarm(&old)
	old.run(t, "fn", "create", "cold", "--env", "node", "--code", saying(t, "cold"), "--idletimeout", "1")
	old.run(t, "route", "create", "later", "--function", "cold", "--url", "/later", "--method", "POST")
	old.run(t, "fn", "create", "stored", "--env", "node", "--code", saying(t, "stored"))
	old.run(t, "route", "create", "--function", "stored", "--url", "/stored", "--method", "POST",
		"--invocation-mode", "async")

	c.wantOnlyWhatWorksAcrossProtocols(t)
	// Between its calls, this function goes cold again.
	finishCold := every(t, 3*time.Second, old.routerURL+"/later", http.StatusOK)
	finishCalls := every(t, 100*time.Millisecond, old.routerURL+"/stored", http.StatusAccepted)
	must(t, c.up("--port", port))
	c.run(t, "fn", "create", "new", "--env", "node", "--code", saying(t, "new"))
	c.wantAnswer(t, "new", "new")
	finishWarm()
	finishCold()
	client := c.client(t)
	for _, accepted := range finishCalls() {
		var call api.AsyncCall
		must(t, json.Unmarshal([]byte(accepted), &call))
		eventually(t, func() error {
			found, err := client.GetCall(t.Context(), call.ID)
			if err == nil && found.State != api.CallSucceeded {
				return fmt.Errorf("call %s is %q", call.ID, found.State)
			}
			return err
		})
	}
	old.run(t, "status")
	old.dump(t)
	old.run(t, "down")
}

func (c *cluster) wantOnlyWhatWorksAcrossProtocols(t *testing.T) {
	c.run(t, "status")
	wantText(t, dumpedObjects(t, c.dump(t)), `"name":"cold"`)
	_, err := c.try("fn", "delete", "cold")
	wantText(t, fmt.Sprint(err), "Upgrade it with: fission up")
}

// every posts to a URL at intervals, without waiting for earlier answers. Finish returns their bodies.
func every(t *testing.T, interval time.Duration, url string, want int) (finish func() []string) {
	var callers sync.WaitGroup
	var mu sync.Mutex
	var bodies []string
	call := func() {
		client := http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}
		response, err := client.Post(url, "text/plain", nil)
		if err != nil {
			t.Error(err)
			return
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		if response.StatusCode != want {
			t.Errorf("%s: %s %s", url, response.Status, body)
			return
		}
		mu.Lock()
		defer mu.Unlock()
		bodies = append(bodies, string(body))
	}
	ctx, cancel := context.WithCancel(t.Context())
	t.Cleanup(callers.Wait)
	callers.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(interval) {
			callers.Go(call)
		}
	})
	return func() []string {
		cancel()
		callers.Wait()
		return bodies
	}
}

func TestALaterReleaseIsNeitherUsedNorDowngraded(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/v2/info" {
			t.Errorf("the server got %s %s", r.Method, r.URL)
		}
		_ = json.NewEncoder(w).Encode(api.ServerInfo{Backend: "embedded", Protocol: api.Protocol + 1})
	}))
	defer server.Close()
	c := embedded.unstarted(t)
	state := fmt.Sprintf(`{"version": 1, "protocol": %d, "driver": "embedded", "port": 0}`, api.Protocol+1)
	save(t, filepath.Join(c.home, "state.json"), state)
	wantText(t, fmt.Sprint(c.up()), "a downgrade would drop settings")
	wantText(t, string(contentOf(t, filepath.Join(c.home, "state.json"))), state)

	remote := *c
	remote.extraVariables = []string{"FISSION_URL=" + server.URL, "FISSION_TOKEN=token"}
	remote.run(t, "status")
	_, err := remote.try("fn", "delete", "any")
	wantText(t, fmt.Sprint(err), "Use the release of fission that it runs")
}
