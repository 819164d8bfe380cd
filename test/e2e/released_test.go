package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"fission.local/fission/internal/testutil/released"
	"fission.local/fission/pkg/server/api"
)

const (
	releasedHome  = "testdata/released/home.txtar"
	releasedDump  = "testdata/released/dump.txtar"
	protectedHome = "testdata/released/home-ad38312.txtar"
	protectedDump = "testdata/released/dump-ad38312.txtar"
)

var releasedAnswers = []routeAnswer{
	{"GET", "/released/hello", "", "second revision: kept, live, given"},
	{"GET", "/released/pinned", "", "first revision"},
	{"GET", "/released/built", "", "built by the release\n"},
}

// openReleasedHome starts this program on the home that the release left.
func openReleasedHome(t *testing.T, sample string) *cluster {
	c := embedded.unstarted(t).in("released")
	c.needs(t, "node")
	c.unpackHome(t, sample)
	must(t, c.up("--port", freePort(t)))
	return c
}

// leaves adds each value of a JSON document to found, under its path.
func leaves(path string, value any, found map[string]any) {
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			leaves(path+"."+key, member, found)
		}
	case []any:
		for i, member := range value {
			leaves(fmt.Sprintf("%s[%d]", path, i), member, found)
		}
	default:
		found[path] = value
	}
}

func dumpedValues(t *testing.T, dump string) map[string]any {
	values := map[string]any{}
	for line := range strings.Lines(dumpedObjects(t, dump)) {
		var entry map[string]any
		must(t, json.Unmarshal([]byte(line), &entry))
		leaves(fmt.Sprint(entry["kind"], "/", entry["name"]), entry, values)
	}
	return values
}

// wantReleasedObjects fails unless the cluster holds every value of the released dump. It may have gained fields.
func (c *cluster) wantReleasedObjects(t *testing.T, sample string) {
	t.Helper()
	now := dumpedValues(t, c.dump(t, "--secrets", "-n", c.namespace))
	for path, want := range dumpedValues(t, packDump(t, sample)) {
		if strings.HasSuffix(path, api.UnreadableAnnotation) {
			continue // The mark on a route with checks is dropped as the route is read.
		}
		if got, found := now[path]; !found || got != want {
			t.Errorf("%s was %v, and is %v", path, want, got)
		}
	}
}

func TestTheReleasedHomeOpensWhole(t *testing.T) {
	t.Parallel()
	c := openReleasedHome(t, releasedHome)
	wantText(t, c.run(t, "fn", "logs", "hello"), "a line from the release")
	wantText(t, string(contentOf(t, filepath.Join(c.home, "state.json"))), `"builds": 3`)
	c.wantAnswers(t, releasedAnswers...)
	c.wantReleasedObjects(t, releasedDump)

	// The trigger had delivered the first of three messages when its function was deleted.
	wantText(t, c.run(t, "topic", "read", "orders"), "1\n2\n3\n")
	c.run(t, "fn", "create", "ship", "--code", writeFile(t, "ship.js",
		"module.exports = ({request}) => ({status: 200, body: `shipped ${request.body} ${request.headers.trace}`})"))
	c.awaitOutput(t, "topic read shipped", "shipped 3")
	if got := c.run(t, "topic", "read", "shipped"); got != "sent 1\nshipped 2 b\nshipped 3 c\n" {
		t.Errorf("the responses are %q", got)
	}

	c.run(t, "fn", "rollback", "hello")
	c.wantAnswer(t, "hello", "first revision")
}

func TestTheReleasedDumpRestoresWhole(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, c *cluster) {
		c.needs(t, "node")
		c.emptyAfterwards(t, "released")
		c, dump := c.in("released"), packDump(t, releasedDump)
		c.restore(t, dump)
		c.wantAnswers(t, releasedAnswers...)
		c.wantReleasedObjects(t, releasedDump)
		c.wantNothingToRestore(t, dump)
	})
}

// wantOrdersProtected is about the samples of ad38312.
func (c *cluster) wantOrdersProtected(t *testing.T) {
	t.Helper()
	c.wantAnswers(t, routeAnswer{"GET", "/released/shop", "", "shop"})
	for key, want := range map[string]string{"sample-key-of-ann": "200 second live kept", "guess": "401 "} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, c.routerURL+"/released/orders", nil)
		must(t, err)
		request.Header.Set("X-API-Key", key)
		response, err := patientClient.Do(request)
		must(t, err)
		body, _ := io.ReadAll(response.Body)
		response.Body.Close()
		if got := fmt.Sprintf("%d %s", response.StatusCode, body); !strings.HasPrefix(got, want) {
			t.Errorf("with the key %q: %s", key, got)
		}
	}
}

func TestTheReleasedHomeWithChecksOpensWholeAndClosed(t *testing.T) {
	t.Parallel()
	c := openReleasedHome(t, protectedHome)
	c.wantOrdersProtected(t)
	c.wantReleasedObjects(t, protectedDump)
	wantText(t, c.run(t, "topic", "read", "news"), "one")
	if _, err := post(patientClient, c.functionURL("shop"), ""); err == nil {
		t.Error("--routes-only is forgotten")
	}
}

func TestTheReleasedDumpWithChecksRestoresWholeAndClosed(t *testing.T) {
	t.Parallel()
	c := embedded.unstarted(t).in("released")
	c.needs(t, "node")
	must(t, c.up())
	c.restore(t, packDump(t, protectedDump), "--resume")
	c.wantOrdersProtected(t)
	c.wantReleasedObjects(t, protectedDump)
}

func TestNoReleasedFieldOfTheJSONOutputHasGone(t *testing.T) {
	t.Parallel()
	c := openReleasedHome(t, releasedHome)
	c.wantAnswers(t, releasedAnswers...)
	for _, function := range []string{"hello", "built"} {
		c.awaitOutput(t, "fn describe -o json "+function, `"route"`)
	}
	c.run(t, "topic", "publish", "bytes", "--file", writeFile(t, "bytes", "\xff"))
	project := t.TempDir()
	saveVersion(t, c, project, 1, true)
	c.run(t, "spec", "apply", "--allowconflicts", "--specdir", filepath.Join(project, "specs"))
	saveVersion(t, c, project, 2, true)
	save(t, filepath.Join(project, "dump"), string(contentOf(t, packDump(t, releasedDump))))

	var lines []string
	for _, command := range []string{
		"up", "status", "version", "doctor", "pods", "archive list", "spec list", "spec diff",
		"restore --file dump --dry-run",
		"fn list", "fn describe hello", "fn describe built", "fn getmeta hello", "fn pods hello", "fn revisions hello",
		"env list", "env get node", "env pods node", "pkg list", "pkg info built",
		"secret list", "secret get key", "configmap list", "configmap get settings",
		"route list", "route get pinned", "timer list", "timer get yearly", "mqt list", "mqt get orders",
		"watch list", "watch get pods", "canary list", "canary get rollout",
		"topic list", "topic read orders", "topic read bytes",
	} {
		cmd := c.command(append(strings.Fields(command), "-o", "json")...)
		cmd.Dir = project
		// The exit status is not the subject: doctor and spec diff fail when they find something.
		output, failure := cmd.Output()
		var document any
		if err := json.Unmarshal(output, &document); err != nil {
			t.Errorf("fission %s: %v, %v", command, failure, err)
		}
		lines = append(lines, fieldsOf(command+": ", document)...)
	}
	released.Check(t, "testdata/released/json.txt", lines)
}

// fieldsOf lists the paths in a JSON document with their types. The fields of objects are left to test/exported.
func fieldsOf(path string, value any) (lines []string) {
	switch value := value.(type) {
	case map[string]any:
		if value["apiVersion"] != nil {
			return []string{fmt.Sprint(path, " is a ", value["kind"])}
		}
		for key, member := range value {
			// These come and go with the moment and the machine.
			if key != "memoryBytes" && !strings.HasPrefix(key, "cpu") && key != "fix" {
				lines = append(lines, fieldsOf(path+"."+key, member)...)
			}
		}
	case []any:
		for _, member := range value {
			lines = append(lines, fieldsOf(path+"[]", member)...)
		}
	default:
		lines = []string{fmt.Sprintf("%s %T", path, value)}
	}
	return lines
}

// A route that exists answers with its content, or with a Status in JSON. Only a lost route gets an error as text.
func TestNoReleasedAPIRouteHasGone(t *testing.T) {
	t.Parallel()
	client := openReleasedHome(t, releasedHome).client(t)
	exists := func(route string) bool {
		method, path, _ := strings.Cut(route, " ")
		request, err := http.NewRequestWithContext(t.Context(), method, client.URL+path+"?namespace=released", nil)
		must(t, err)
		request.Header.Set(api.TokenHeader, client.Token)
		response, err := patientClient.Do(request)
		must(t, err)
		defer response.Body.Close()
		if response.StatusCode != http.StatusNotFound && response.StatusCode != http.StatusMethodNotAllowed {
			return true
		}
		body, _ := io.ReadAll(response.Body)
		return json.Valid(body)
	}
	for _, absent := range []string{"GET /v2/absent", "PATCH /v2/info", "GET /v2/topics/a/b"} {
		if exists(absent) {
			t.Errorf("the test cannot tell that there is no %s", absent)
		}
	}
	const list = "testdata/released/routes.txt"
	routes := strings.Split(strings.TrimSpace(string(contentOf(t, list))), "\n")
	released.Check(t, list, slices.DeleteFunc(routes, func(route string) bool { return !exists(route) }))
}
