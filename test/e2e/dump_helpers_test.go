package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"fission.local/fission/pkg/server/api"
)

const (
	dumpSamples = "../../pkg/cli/internal/backup/testdata/"
	tprSample   = dumpSamples + "tpr2crd-dump.json"
	v01Sample   = dumpSamples + "v01-dump.json"
)

// routeAnswer is a request, and the body that it must get.
type routeAnswer struct{ method, path, body, want string }

var (
	tprAnswers = []routeAnswer{
		{"GET", "/hello", "", "Hello from the TPR days!\n"},
		{"GET", "/welcome/world", "", "Welcome back, world!\n"},
		{"GET", "/morning", "", "Good morning from Python!\n"},
		{"POST", "/evening", "", "Good evening from Python!\n"},
	}
	v01Answers = []routeAnswer{
		{"GET", "/Hello_World", "", "Hello from v0.1!\n"},
		{"GET", "/hello.world", "", "Hello from the other hello world!\n"},
		{"POST", "/2fa", "1234", "Code 1234 accepted\n"},
		{"GET", "/ping/7", "", "pong 7\n"},
	}
)

func (c *cluster) wantAnswers(tb testing.TB, answers ...routeAnswer) {
	tb.Helper()
	for _, answer := range answers {
		request, _ := http.NewRequest(answer.method, c.routerURL+answer.path, strings.NewReader(answer.body))
		request.Header.Set("Content-Type", "text/plain")
		response, err := patientClient.Do(request)
		if err != nil {
			tb.Fatal(err)
		}
		body, _ := io.ReadAll(response.Body)
		response.Body.Close()
		if response.StatusCode != http.StatusOK || string(body) != answer.want {
			tb.Errorf("%s %s: %s %q, want %q", answer.method, answer.path, response.Status, body, answer.want)
		}
	}
}

// restored maps each result of a restore to the objects that had it, as "Kind/name".
type restored map[string][]string

func (c *cluster) restore(tb testing.TB, file string, flags ...string) restored {
	tb.Helper()
	var rows []struct{ Kind, Name, Result string }
	stdout := c.run(tb, append([]string{"restore", "--file", file, "-o", "json", "--timeout", patience.String()},
		flags...)...)
	if err := json.Unmarshal([]byte(stdout), &rows); err != nil {
		tb.Fatal(err)
	}
	results := restored{}
	for _, row := range rows {
		results[row.Result] = append(results[row.Result], row.Kind+"/"+row.Name)
	}
	return results
}

func (c *cluster) wantNothingToRestore(tb testing.TB, file string, flags ...string) {
	tb.Helper()
	if again := c.restore(tb, file, flags...); len(again) != 1 || len(again["unchanged"]) == 0 {
		tb.Errorf("a second restore: %v", again)
	}
}

func (c *cluster) dump(tb testing.TB, flags ...string) string {
	tb.Helper()
	file := filepath.Join(tb.TempDir(), "dump.tgz")
	c.run(tb, append([]string{"dump", "--file", file}, flags...)...)
	return file
}

// emptyAfterwards empties a namespace that a dump names, when the test ends.
func (c *cluster) emptyAfterwards(tb testing.TB, namespace string) {
	tb.Cleanup(func() { c.in(namespace).empty(tb) })
}

func (c *cluster) createAll(tb testing.TB, objects ...api.Object) {
	tb.Helper()
	client := c.client(tb)
	for _, obj := range objects {
		if _, err := client.Objects(api.KindOf(obj)).Create(tb.Context(), obj); err != nil {
			tb.Fatal(err)
		}
	}
}

func contentOf(tb testing.TB, file string) []byte {
	tb.Helper()
	content, err := os.ReadFile(file)
	if err != nil {
		tb.Fatal(err)
	}
	return content
}

// dumpedObjects is the text of a dump's objects.
func dumpedObjects(tb testing.TB, file string) string {
	tb.Helper()
	return string(memberOf(tb, contentOf(tb, file), regexp.MustCompile(`^objects\.jsonl$`)))
}

// memberOf reads the first file of a .tgz whose name matches.
func memberOf(tb testing.TB, archive []byte, name *regexp.Regexp) []byte {
	tb.Helper()
	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	must(tb, err)
	for members := tar.NewReader(unzipped); ; {
		header, err := members.Next()
		if err != nil {
			tb.Fatalf("looking for %s: %v", name, err)
		}
		if name.MatchString(header.Name) {
			content, err := io.ReadAll(members)
			must(tb, err)
			return content
		}
	}
}

// formatSample packs the sample of format 1.
func formatSample(tb testing.TB) string { return packDump(tb, dumpSamples+"format-1.txtar") }

func nodeCode(answer string) []byte {
	text, _ := json.Marshal(answer)
	return []byte("module.exports = async () => ({status: 200, body: " + string(text) + "});\n")
}

// routedFunction is a package, a function and a route, all of one name, in the environment "node".
func routedFunction(namespace, name string, code api.Archive) []api.Object {
	environment := api.Reference{Name: "node"}
	fn := &api.Function{Spec: api.FunctionSpec{Environment: environment}}
	fn.Spec.Package.PackageRef.Name = name
	return placed(namespace, name, &api.Package{Spec: api.PackageSpec{Environment: environment, Deployment: code}}, fn,
		&api.HTTPTrigger{
			Spec: api.HTTPTriggerSpec{
				RelativeURL: "/" + namespace + "/" + name, FunctionReference: api.FunctionReference{Name: name},
			},
		})
}

func nodeEnvironment(namespace string) api.Object {
	spec := api.EnvironmentSpec{Runtime: api.Runtime{Builtin: api.Node}}
	return placed(namespace, "node", &api.Environment{Spec: spec})[0]
}

func placed(namespace, name string, objects ...api.Object) []api.Object {
	for _, obj := range objects {
		obj.SetNamespace(namespace)
		obj.SetName(name)
	}
	return objects
}
