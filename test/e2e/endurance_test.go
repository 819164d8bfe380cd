package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"fission.local/fission/internal/testutil/prereq"
)

func freePort(tb testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(tb, err)
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

// measured starts an embedded cluster with metrics, and returns a way to read them.
func measured(t *testing.T, flags ...string) (c *cluster, scrape func() string) {
	address := "127.0.0.1:" + freePort(t)
	return embedded.private(t, append(flags, "--metrics-address", address)...), func() string {
		response, err := patientClient.Get("http://" + address + "/metrics")
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body)
		return string(text)
	}
}

func TestMetricsCountWhatHappened(t *testing.T) {
	t.Parallel()
	c, scrape := measured(t)
	c.needs(t, "node")
	c.run(t, "fn", "create", "fn", "--code", writeFile(t, "fn.js", "module.exports = () => { throw new Error('no') }"),
		"--url", "/users/{id}", "--method", "POST")
	_, _ = post(patientClient, c.routerURL+"/users/1", "")
	_, _ = post(patientClient, c.routerURL+"/users/2", "")
	const function = `function_name="fn",function_namespace="default"`
	eventually(t, func() error {
		text := scrape()
		for _, want := range []string{
			`fission_function_calls_total{code="500",` + function + `,method="POST",path="/users/{id}"} 2`,
			`fission_function_errors_total{code="500",` + function + `,method="POST",path="/users/{id}"} 2`,
			`fission_function_overhead_seconds_count{` + function + `} 2`,
			`fission_function_cold_starts_total{` + function + `} 1`,
			`role="generic",state="Running"} 3`,
			`fission_triggers{kind="HTTPTrigger",ready="true"} 1`,
			`fission_archives 0`,
		} {
			if !strings.Contains(text, want) {
				return fmt.Errorf("no %s in\n%s", want, text)
			}
		}
		return nil
	})
	c.run(t, "route", "delete", "fn-url")
	live, err := c.client(t).Live(t.Context(), "default")
	if text := scrape(); strings.Contains(text, "/users/") || len(live.Calls) > 0 || err != nil {
		t.Errorf("the route's counts outlived it: %v (%v)\n%s", live.Calls, err, text)
	}
	dashboard := string(contentOf(t, "../../docs/grafana.json"))
	for _, name := range regexp.MustCompile(`fission_\w+`).FindAllString(dashboard, -1) {
		if !strings.Contains(string(contentOf(t, "../../docs/observability.md")),
			"`"+strings.TrimSuffix(name, "_bucket")+"`") {
			t.Errorf("the dashboard shows %s, which is not among the metrics", name)
		}
	}
	c.run(t, "fn", "delete", "fn")
	if text := scrape(); strings.Contains(text, function) {
		t.Errorf("the function's series outlived it:\n%s", text)
	}
}

func TestARequestIDJoinsAFailureToItsLog(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, c *cluster) {
		c.createNodeEnvironment(t)
		c.run(t, "fn", "create", "fn", "--code", writeFile(t, "fn.js",
			"module.exports = ({request}) => { throw new Error(request.get('traceparent')) }"))
		const trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
		request, _ := http.NewRequest(http.MethodGet, c.functionURL("fn"), nil)
		request.Header.Set("Traceparent", trace)
		response, err := patientClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		var public strings.Builder
		_ = response.Write(&public)
		id := response.Header.Get("X-Fission-Request-Id")
		if id == "" || strings.Contains(public.String(), "fn.js") {
			t.Errorf("a public caller got %s", &public)
		}
		eventually(t, func() error {
			if log := c.run(t, "fn", "logs", "fn"); !strings.Contains(log, id) || !strings.Contains(log, trace) {
				return fmt.Errorf("the log of request %s is %q", id, log)
			}
			return nil
		})
	})
}

func TestAFullDiskIsNamedAndHarmsNoWarmFunction(t *testing.T) {
	t.Parallel()
	c := embedded.unstarted(t)
	c.needs(t, "node")
	disk := t.TempDir()
	if output, err := exec.Command("mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", disk).CombinedOutput(); err != nil {
		prereq.Missing(t, "mounting a small disk takes root on Linux: "+string(output))
	}
	small := *c
	small.home = filepath.Join(disk, "home")
	c = &small
	t.Cleanup(func() { _ = c.remove(); _ = exec.Command("umount", "--lazy", disk).Run() })
	if err := c.up(); err != nil {
		t.Fatal(err)
	}
	c.run(t, "fn", "create", "warm", "--code", writeFile(t, "fn.js", sleeper))
	c.run(t, "topic", "publish", "jobs", "--data", "before")
	load, ballast := probe(t, c.functionURL("warm")), filepath.Join(disk, "ballast")
	if os.WriteFile(ballast, make([]byte, 16<<20), 0o600) == nil {
		t.Fatal("the disk is not full")
	}
	for _, size := range []int{200_000, 2_000_000} {
		c.mustRefuse(t, "fn create large --code "+writeFile(t, "large.js", "//"+strings.Repeat("x", size)+sleeper),
			"no space left on device")
	}
	for _, topic := range []string{"jobs", "jobs", "fresh"} {
		c.mustRefuse(t, "topic publish "+topic+" --data "+strings.Repeat("x", 20_000), "no space left on device")
	}
	load.flow(t)
	os.Remove(ballast)
	for topic, want := range map[string]string{"jobs": "before after", "fresh": "after"} {
		c.run(t, "topic", "publish", topic, "--data", "after")
		if got := strings.Join(strings.Fields(c.run(t, "topic", "read", topic)), " "); got != want {
			t.Errorf("%s holds %.100q", topic, got)
		}
	}
	c.run(t, "fn", "create", "large", "--code", writeFile(t, "large.js", "//"+strings.Repeat("x", 2_000_000)+sleeper))
	c.call(t, "large", "0")
	load.finish(t)
}

func TestAHungFunctionHarmsNoOtherAndRecovers(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, c *cluster) {
		c.createNodeEnvironment(t)
		c.run(t, "fn", "create", "calm", "--code", writeFile(t, "fn.js", sleeper))
		c.run(t, "fn", "create", "wild", "--fntimeout", "3", "--code", writeFile(t, "fn.js",
			"module.exports = ({request}) => { while (request.body === 'hang'); return {status: 200, body: 'well'} }"))
		load := probe(t, c.functionURL("calm"))
		_, err := post(patientClient, c.functionURL("wild"), "hang")
		if err == nil || !strings.Contains(err.Error(), "timeout of 3s") {
			t.Errorf("got %v", err)
		}
		c.callAfterTimeout(t, "wild", "")
		c.awaitInstances(t, "wild", 1)
		load.finish(t)
	})
}
