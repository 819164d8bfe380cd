package e2e

import (
	"archive/zip"
	"compress/gzip"
	"encoding/json"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"fission.local/fission/internal/testutil/prereq"
	"fission.local/fission/pkg/local"
	"fission.local/fission/pkg/server/api"
)

// teammate is somebody at a machine of their own, in a project's folder.
type teammate struct {
	*cluster
	t   *testing.T
	dir string
	// Name, Server and Token are what "user add" has printed.
	Name, Server, Token string
}

// needsDeployers skips a test where only admins may deploy.
func (c *cluster) needsDeployers(t *testing.T) {
	info, err := c.client(t).Info(t.Context())
	must(t, err)
	if c.driver == local.Embedded && !info.Confinement.Confined() {
		prereq.Missing(t, "this system cannot confine functions")
	}
}

// invite adds a user, who works with FISSION_URL and FISSION_TOKEN.
func (c *cluster) invite(t *testing.T, name, dir string, flags ...string) *teammate {
	c.needsDeployers(t)
	m := &teammate{cluster: c.in(c.namespace), t: t, dir: dir}
	printed := c.run(t, append([]string{"user", "add", c.namespace + "-" + name, "-o", "json"}, flags...)...)
	must(t, json.Unmarshal([]byte(printed), m))
	t.Cleanup(func() { _, _ = c.try("user", "remove", m.Name) }) // The test may have removed it.
	m.home, m.extraVariables = t.TempDir(), []string{"FISSION_URL=" + m.Server, "FISSION_TOKEN=" + m.Token}
	return m
}

func (m *teammate) attempt(line, input string) (string, error) {
	cmd := m.command(strings.Fields(line)...)
	cmd.Dir, cmd.Stdin = m.dir, strings.NewReader(input)
	output, err := cmd.CombinedOutput()
	return string(output), err
}

// does runs a command that must succeed and print these parts.
func (m *teammate) does(line string, parts ...string) string {
	m.t.Helper()
	output, err := m.attempt(line, "")
	if err != nil {
		m.t.Fatalf("%s: %v\n%s", line, err, output)
	}
	wantParts(m.t, output, parts...)
	return output
}

// cannot runs a command that must fail and print these parts.
func (m *teammate) cannot(line string, parts ...string) {
	m.t.Helper()
	output, err := m.attempt(line, "")
	if err == nil {
		m.t.Fatalf("%s succeeded:\n%s", line, output)
	}
	wantParts(m.t, output, parts...)
}

func commitAll(t *testing.T, dir string) string {
	git := exec.Command("sh", "-c", "git init -q && git add . && "+
		"git -c user.name=Test -c user.email=test@example.com commit -qm Change && git rev-parse HEAD")
	git.Dir = dir
	id, err := git.Output()
	must(t, err)
	return strings.TrimSpace(string(id))
}

const teamApp = `require('http').createServer((_, res) => res.end('first ' + process.env.KEY)).listen(process.env.PORT)`

func TestATeamSharesAnInstallation(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, c *cluster) {
		c.createNodeEnvironment(t)
		app, files := c.namespace, t.TempDir()
		dir := writeProject(t, map[string]string{"server.js": teamApp})
		commit := commitAll(t, dir)
		must(t, os.WriteFile(filepath.Join(files, "env"), []byte("KEY="+privateValue), 0o600))
		ci := c.invite(t, "ci", dir, "--role", "deployer", "--allow", app, "--allow", app+"-*")
		viewer := c.invite(t, "viewer", dir, "--role", "viewer", "--allow", app)
		deploy := "deploy server.js --name " + app

		ci.does(deploy + " --env-file " + files + "/env --env-var PLAIN=" + privateValue)
		replaceIn(t, filepath.Join(dir, "server.js"), "first", "second")
		must(t, os.WriteFile(filepath.Join(files, "env"), []byte("KEY=later-"+privateValue), 0o600))
		ci.does(deploy + " --env-file " + files + "/env")
		ci.does("fn test "+app, "second later-")
		ci.does("fn rollback " + app)
		ci.does("fn test "+app, "first")
		ci.does("secret create db --from-literal password=" + privateValue)
		ci.cannot(deploy+" -n elsewhere", `user "`+ci.Name+`" is a deployer in `+app, `in namespace "elsewhere"`)
		ci.cannot("user list", "may not manage the installation")
		for _, line := range []string{"status", "logs", "pods", "top", "fn list -A", "stage list", "call list", "doctor"} {
			if output, err := viewer.attempt(line, ""); strings.Contains(output, "may not") || err != nil && line != "doctor" {
				t.Errorf("%s: %v\n%s", line, err, output)
			}
		}
		viewer.cannot(deploy, `user "`+viewer.Name+`" is a viewer`, "may not")
		viewer.cannot("fn test "+app, "may not call functions")
		viewer.cannot("secret get db -o yaml", "may not read secrets")
		viewer.cannot("dump --secrets --file "+files+"/refused.tgz", "may not read secrets")

		shown := viewer.does("history", ci.Name, "deploy --name "+app+" ", "--env-var", "secret create db --from-literal",
			commit[:8]+" ", commit[:8]+"-dirty", "created function "+app, "created secret db")
		shown += viewer.does("fn revisions "+app+" -o wide", ci.Name, commit[:8]+"-dirty", "function rollback "+app)
		shown += viewer.does("fn revisions "+app+" -o json") + viewer.does("secret list -o json", "earlier")
		shown += c.run(t, "history", "-o", "json")
		viewer.does("dump --file "+files+"/viewer.tgz", "hidden from a viewer")
		viewer.does("support dump --file " + files + "/support.zip")
		if shown += unpacked(t, files+"/viewer.tgz") + unzipped(t, files+"/support.zip"); holdsValue(shown, privateValue) {
			t.Errorf("a secret value is shown:\n%s", shown)
		}
		ci.cannot("restore --on-conflict replace --file "+files+"/viewer.tgz", "read by a viewer")
		ci.does("dump --secrets --file " + files + "/ci.tgz")
		ci.does("restore --file " + files + "/ci.tgz")

		// The stream has begun once it has given its first event.
		client := &api.Client{URL: viewer.Server, Token: viewer.Token}
		for change, err := range client.Objects(api.KindCanaryConfig).Watch(t.Context(), "") {
			if err == nil && change.Object == nil {
				c.run(t, "user", "remove", viewer.Name)
			}
		}
		viewer.cannot("fn list", "refuses the token")
		wantParts(t, c.run(t, "history", "-A", "--limit", "0"), "added user "+ci.Name, "removed user "+viewer.Name)
	})
}

func unpacked(t *testing.T, dump string) string {
	file, err := os.Open(dump)
	must(t, err)
	defer file.Close()
	content, err := gzip.NewReader(file)
	must(t, err)
	text, err := io.ReadAll(content)
	must(t, err)
	return string(text)
}

func unzipped(t *testing.T, path string) (all string) {
	archive, err := zip.OpenReader(path)
	must(t, err)
	defer archive.Close()
	for _, file := range archive.File {
		text, err := fs.ReadFile(archive, file.Name)
		must(t, err)
		all += string(text)
	}
	return all
}

func TestADeployerWorksWithStagesSpecsAndURLs(t *testing.T) {
	t.Parallel()
	c := embedded.private(t)
	c.needs(t, "node")
	dir := filepath.Join(writeProject(t, map[string]string{"shop/server.js": teamApp, "shop/package.json": "{}"}), "shop")
	ci := c.invite(t, "ci", dir, "--role", "deployer", "--allow", "shop-*")
	ci.namespace = ""
	ci.does("deploy --stage staging")
	ci.does("promote staging production")
	replaceIn(t, filepath.Join(dir, "server.js"), "first", "second")
	ci.does("deploy --stage production")
	ci.does("fn test shop --stage production", "second")
	ci.does("rollback --stage production")
	ci.does("fn test shop --stage production", "first")
	ci.does("fn revisions shop --stage production -o wide", "promote staging production")
	ci.does("stage list", "staging", "production")
	ci.does("stage delete staging --yes")

	// Who cannot see production's checks cannot copy them, and must not make an open copy by oversight.
	ci.does("secret create keys --stage production --from-literal ann=key")
	ci.does("route update shop-url --stage production --api-keys keys")
	previews := c.invite(t, "previews", dir, "--role", "deployer", "--allow", "shop-pr-*")
	previews.namespace = ""
	previews.cannot("deploy --stage pr-1", "is protected in a stage")
	previews.does("deploy --stage pr-1 --public")
	previews.cannot("promote pr-1 production", `in namespace "shop-production"`)

	files := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "module.exports = async () => ({body: 'fetched'})\n"+strings.Repeat("//\n", 100_000))
	}))
	defer files.Close()
	ci.namespace, ci.dir = "shop-tools", t.TempDir()
	ci.does("fn create remote --code " + files.URL + "/remote.js")
	ci.does("fn test remote", "fetched")
	must(t, os.WriteFile(filepath.Join(ci.dir, "hi.js"), []byte("module.exports = async () => ({body: 'hi'})"), 0o644))
	ci.does("spec init")
	ci.does("fn create hi --env node --code hi.js --url /hi --spec")
	ci.does("spec apply")
	before := ci.does("history")
	ci.does("spec apply")
	if after := ci.does("history"); after != before {
		t.Errorf("applying again changed something:\n%s", after)
	}
}

func TestADeployerHasOnlyItsOwnDataAndItsCommandsEndWithIt(t *testing.T) {
	t.Parallel()
	c := embedded.shared(t)
	c.needs(t, "node")
	dir, other := writeProject(t, map[string]string{"server.js": teamApp}), "other-"+c.namespace[1:]
	c.emptyAfterwards(t, other)
	c.in(other).run(t, "deploy", filepath.Join(dir, "server.js"), "--name", other, "--writes", "keep")
	ci := c.invite(t, "ci", dir, "--role", "deployer")
	ci.does("deploy server.js --writes keep --name " + c.namespace)
	theirs, err := c.client(t).ListData(t.Context(), other, false)
	must(t, err)
	listed, err := (&api.Client{URL: ci.Server, Token: ci.Token}).ListData(t.Context(), "", false)
	if err != nil || len(theirs) != 1 || len(listed) != 1 || listed[0].Namespace != c.namespace {
		t.Errorf("a deployer sees %v beside %v: %v", listed, theirs, err)
	}

	run := startPiped(t, ci.command("run", c.namespace, "--", "echo "+privateValue+"; sleep 3600"))
	run.await(t, privateValue)
	c.run(t, "user", "remove", ci.Name)
	run.await(t, "connection to the command broke")
	history := c.run(t, "history")
	wantParts(t, history, "ran a command in "+c.namespace)
	if strings.Contains(history, privateValue) {
		t.Errorf("the history has the command:\n%s", history)
	}
}

func TestADeployerHasDevAndTheUI(t *testing.T) {
	t.Parallel()
	c := embedded.shared(t)
	c.needs(t, "node")
	ann := c.invite(t, "ann", "", "--role", "deployer")
	file, path := writeFile(t, "hello.js", answering("one")), "/"+c.namespace
	dev := startPiped(t, ann.command("dev", file, "--url", path))
	dev.await(t, `✓ deployed hello`)
	save(t, file, answering("two"))
	dev.await(t, `✓ deployed hello`)
	c.mustAnswer(t, path, "two")
	dev.await(t, `saying two`)

	ui, keys, _ := inTerminal(t, ann.command("ui"))
	for _, step := range [][2]string{{"", "● live"}, {"2", `hello.*Ready`}, {"7", `dev --url`}} {
		_, _ = io.WriteString(keys, step[0])
		ui.await(t, step[1])
	}
	c.run(t, "user", "remove", ann.Name)
	dev.await(t, `Error: .* refuses the token`)
	if dev.cmd.Wait() == nil {
		t.Error("dev has ended as if all were well")
	}
	ui.await(t, "reconnecting")
	_, _ = io.WriteString(keys, "q")
	ui.end(t, nil)
}

func TestUsersAndHistoryOutlastARestartAndMoveWithADump(t *testing.T) {
	t.Parallel()
	c, dump := embedded.private(t), filepath.Join(t.TempDir(), "dump.tgz")
	ann := c.invite(t, "ann", t.TempDir(), "--role", "deployer")
	brief := c.invite(t, "brief", t.TempDir(), "--role", "admin", "--expires", "1s")
	ann.does("env create node --poolsize 0")
	c.run(t, "down")
	must(t, filepath.WalkDir(c.home, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if text, _ := os.ReadFile(path); strings.Contains(string(text), ann.Token) {
				t.Errorf("%s holds a user's token", path)
			}
		}
		return err
	}))
	must(t, c.up())
	at := func(m *teammate, c *cluster) *teammate {
		m.extraVariables[0] = "FISSION_URL=" + c.client(t).URL
		return m
	}
	at(ann, c).does("history", ann.Name, "created environment node")
	time.Sleep(time.Second)
	at(brief, c).cannot("user list", "expired")
	wantParts(t, c.run(t, "user", "list"), "deployer  "+c.namespace, "expired")

	c.run(t, "dump", "--file", dump)
	if text := unpacked(t, dump); strings.Contains(text, `"digest"`) {
		t.Errorf("a dump without --secrets has users:\n%s", text)
	}
	c.run(t, "dump", "--secrets", "--file", dump)
	moved := embedded.private(t)
	moved.run(t, "restore", "--file", dump)
	at(ann, moved).does("history", ann.Name, "env", "restore")

	// A backup does not bring back whom an admin has removed, unless that is asked for.
	c.run(t, "user", "remove", ann.Name)
	c.run(t, "restore", "--file", dump)
	at(ann, c).cannot("history", "refuses the token")
	c.run(t, "restore", "--file", dump, "--users")
	ann.does("history")
}

func TestLoginSendsCommandsToAServer(t *testing.T) {
	t.Parallel()
	c := embedded.shared(t)
	ann := c.invite(t, "ann", t.TempDir(), "--role", "deployer")
	ann.extraVariables = nil
	file := filepath.Join(ann.home, "login.json")
	for _, refused := range [][3]string{
		{ann.Server, "guess", "cannot log in"},
		{ann.Server, "", "no token"},
		// With no token to send, nothing would be dialled even if the address were accepted.
		{"http://fission.invalid", "", "--insecure"},
		{"https://ann:pass@fission.invalid", "", "no password"},
	} {
		output, err := ann.attempt("login "+refused[0], refused[1])
		if _, absent := os.Stat(file); err == nil || absent == nil || !strings.Contains(output, refused[2]) {
			t.Fatalf("%v: %v\n%s", refused, err, output)
		}
	}
	output, err := ann.attempt("login "+ann.Server+"/", "\ufeff"+ann.Token+"\r\n")
	if err != nil || strings.Contains(output, ann.Token) || !strings.Contains(output, "as "+ann.Name) {
		t.Fatalf("%v\n%s", err, output)
	}
	if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("%v, %v", info, err)
	}
	ann.does("configmap create colours")
	ann.does("status", ann.Server, ann.Name)
	wantParts(t, c.run(t, "history"), ann.Name, "configmap create colours")

	elsewhere := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get(api.TokenHeader) != "" {
			t.Error("the token went to another server")
		}
		http.NotFound(w, r)
	}))
	defer elsewhere.Close()
	ann.cannot("fn list --server " + elsewhere.URL)

	// A refusal must not make a deploy start a local cluster in the server's place.
	c.run(t, "user", "remove", ann.Name)
	must(t, os.WriteFile(filepath.Join(ann.dir, "server.js"), []byte(teamApp), 0o644))
	ann.cannot("deploy server.js", "refuses the token")
	ann.does("logout")
	if left, _ := os.ReadDir(ann.home); len(left) > 0 {
		t.Errorf("the home still has %v", left)
	}
}

// withoutHistory identifies all of a dump but its history, to which each restore adds.
func withoutHistory(t *testing.T, dump string) string {
	sums := memberOf(t, contentOf(t, dump), regexp.MustCompile(`^SHA256SUMS$`))
	return regexp.MustCompile(`(?m)^.*team\.json\n`).ReplaceAllString(string(sums), "")
}
