package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// save writes a file as many editors do, by renaming.
func save(tb testing.TB, file, content string) {
	tb.Helper()
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		tb.Fatal(err)
	}
	if err := os.Rename(writeFile(tb, "saved", content), file); err != nil {
		tb.Fatal(err)
	}
}

// saveVersion writes a project in which the code has no entrypoint but that of its own version.
// Its two routes are renamed by each version, and swap URLs with every second.
func saveVersion(tb testing.TB, c *cluster, project string, version int, swapping bool) {
	names := [2]string{fmt.Sprint("first-", version), fmt.Sprint("second-", version)}
	if swapping {
		names = [2]string{fmt.Sprint("swapping-", version%2), fmt.Sprint("swapping-", 1-version%2)}
	}
	save(tb, filepath.Join(project, "app.js"),
		fmt.Sprintf("exports.v%[1]d = async () => ({status: 200, body: 'v%[1]d'});\n", version))
	save(tb, filepath.Join(project, "specs", "app.yaml"), fmt.Sprintf(`{kind: DeploymentConfig, uid: %[1]s}
---
{kind: Environment, metadata: {name: node},
 spec: {runtime: {builtin: node}, poolsize: 1, allowedFunctionsPerContainer: infinite}}
---
{kind: ArchiveUploadSpec, name: code, include: [app.js]}
---
{kind: Package, metadata: {name: app}, spec: {environment: {name: node}, deployment: {url: "archive://code"}}}
---
{kind: Function, metadata: {name: app},
 spec: {environment: {name: node}, package: {packageref: {name: app}, functionName: app.v%[2]d}}}
---
{kind: HTTPTrigger, metadata: {name: %[3]s}, spec: {relativeurl: /%[1]s/a, method: POST, functionref: {name: app}}}
---
{kind: HTTPTrigger, metadata: {name: %[4]s}, spec: {relativeurl: /%[1]s/b, method: POST, functionref: {name: app}}}
`, c.namespace, version, names[0], names[1]))
}

func (c *cluster) mustAnswer(tb testing.TB, path, want string) {
	tb.Helper()
	if got, err := post(patientClient, c.routerURL+path, ""); got != want || err != nil {
		tb.Fatalf("%s answered %q, %v; want %q", path, got, err, want)
	}
}

func TestApplyLosesNoRequestUnderLoad(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, c *cluster) {
		c.needs(t, "node")
		project, path := t.TempDir(), "/"+c.namespace+"/a"
		apply := func(version int, swapping bool) {
			saveVersion(t, c, project, version, swapping)
			c.run(t, "spec", "apply", "--delete", "--specdir", filepath.Join(project, "specs"))
			c.mustAnswer(t, path, fmt.Sprint("v", version))
			c.mustAnswer(t, "/"+c.namespace+"/b", fmt.Sprint("v", version))
		}
		apply(0, false)
		load := probe(t, c.routerURL+path)
		for version := range longOr(30, 5) {
			apply(version+1, false)
		}
		load.finish(t)
		for version := range 3 {
			apply(version, true)
		}
	})
}

func TestApplyWatch(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, c *cluster) {
		c.needs(t, "node")
		project, path := t.TempDir(), "/"+c.namespace+"/a"
		saveVersion(t, c, project, 1, true)
		watching := startPiped(t, c.command("spec", "apply", "--watch", "--specdir", filepath.Join(project, "specs")))
		watching.await(t, `1 function created: app\n(.*\n)*Watching files for changes`)
		save(t, filepath.Join(project, "specs", "app.yaml"), "kind: Function\nspec: 3\n")
		watching.await(t, `Error: .*app.yaml:2: spec: expected fields`)
		c.mustAnswer(t, path, "v1")
		saveVersion(t, c, project, 2, true)
		watching.await(t, `1 function updated: app\n(.*\n)*Watching files for changes`)
		c.mustAnswer(t, path, "v2")
		watching.end(t, os.Interrupt)
	})
}
