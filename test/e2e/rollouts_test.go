package e2e

import (
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"fission.local/fission/pkg/local"
)

// releasedCode answers with a label and its secret. It does not load if the secret is "bad".
func releasedCode(label string) string {
	return fmt.Sprintf(`const {env} = process, file = [env.FISSION_SECRETS_DIR, env.NS, 'key', 'value'].join('/');
const value = require('fs').readFileSync(file, 'utf8');
if (value === 'bad' || env.FLAVOUR === 'bad') throw new Error('unusable settings');
module.exports = () => ({status: 200, body: %q + ' ' + value});`, label)
}

// badRelease is a command that must fail, and the pattern of its cause. Undo is run after it.
type badRelease struct {
	name, cause string
	args, undo  []string
}

func badReleases(t *testing.T, c *cluster) []badRelease {
	update := func(source string, flags ...string) []string {
		return append([]string{"fn", "update", "fn", "--code", writeFile(t, "fn.js", source)}, flags...)
	}
	releases := []badRelease{
		{"syntax", `(?s)fn\.js:2.*SyntaxError`, update("\nmodule.exports = (;"), nil},
		{"missing import", `Cannot find module 'absent'`, update("require('absent')"), nil},
		{"throw", `(?s)no database.*fn\.js:1`, update("throw new Error('no database')"), nil},
		{
			"failed check", `(?s)GET /health answered 503.*not warm`,
			update("module.exports = () => ({status: 503, body: 'not warm'})", "--check", "/health"), nil,
		},
		{
			"missing secret", `secret "absent" does not exist`, update(releasedCode("new"), "--secret", "absent"),
			strings.Fields("fn rollback fn"),
		},
		{
			"changed secret", "unusable settings", strings.Fields("secret update key --from-literal value=bad"),
			strings.Fields("secret update key --from-literal value=good"),
		},
		{
			"changed environment", "unusable settings", strings.Fields("env update node --runtime-env FLAVOUR=bad"),
			strings.Fields("env update node --runtime-env FLAVOUR=plain"),
		},
	}
	if c.driver == local.Kind {
		releases = append(releases, badRelease{
			"bad image", "InvalidImageName|invalid reference", strings.Fields("env update node --image No/Such:image:"),
			strings.Fields("env update node --image node:22-slim"),
		})
	}
	return releases
}

func (c *cluster) failWith(tb testing.TB, release badRelease) {
	tb.Helper()
	_, err := c.try(release.args...)
	if exit := new(exec.ExitError); !errors.As(err, &exit) || exit.ExitCode() != 1 {
		tb.Fatalf("%s: want exit code 1, and got %v", release.name, err)
	}
	_, said, _ := strings.Cut(err.Error(), "\n")
	if !regexp.MustCompile(release.cause).MatchString(said) || !strings.Contains(said, "still serves revision") {
		tb.Errorf("%s: this lacks the cause, or the revision that serves: %v", release.name, err)
	}
}

func TestBadReleasesFailNoRequestUnderLoad(t *testing.T) {
	t.Parallel()
	onEachExecutor(t, func(t *testing.T, c *cluster, create func(string, ...string)) {
		c.run(t, "secret", "create", "key", "--from-literal", "value=good")
		t.Cleanup(func() { c.run(t, "secret", "delete", "key", "--force") })
		create(releasedCode("first"), "--secret", "key", "--env-var", "NS="+c.namespace)
		load, releases := probe(t, c.functionURL("fn")), badReleases(t, c)
		for round := range longOr(50, len(releases)) {
			release := releases[round%len(releases)]
			if longOr(round == 25, false) { // It takes the two minutes that a function may load for.
				hang := writeFile(t, "fn.js", "Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0)")
				c.failWith(t, badRelease{"hang", "2m0s", []string{"fn", "update", "fn", "--code", hang}, nil})
			}
			c.failWith(t, release)
			load.flow(t)
			if release.undo != nil {
				c.run(t, release.undo...)
			}
		}
		if answers := load.finish(t); len(answers) != 1 || answers["first good"] == 0 {
			t.Errorf("the answers were %v", answers)
		}
		c.run(t, "fn", "update", "fn", "--code", writeFile(t, "fn.js", releasedCode("second")), "--check", "/")
		c.wantAnswer(t, "fn", "second good")
		c.awaitInstances(t, "fn", 1)
	})
}

func TestTheLastGoodVersionStartsFromZeroAndFromADump(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, c *cluster) {
		c.createNodeEnvironment(t)
		c.run(t, "secret", "create", "key", "--from-literal", "value=hunter2")
		c.run(t, "fn", "create", "fn", "--env", "node", "--code", writeFile(t, "fn.js", releasedCode("first")),
			"--secret", "key", "--env-var", "NS="+c.namespace, "--idletimeout", "1")
		for _, command := range []string{
			"secret update key --from-literal value=bad", "env update node --runtime-env FLAVOUR=bad",
		} {
			c.failWith(t, badRelease{name: command, cause: "unusable settings", args: strings.Fields(command)})
		}
		unhealthy := writeFile(t, "fn.js", "module.exports = () => ({status: 500})")
		c.failWith(t, badRelease{cause: "500", args: []string{"fn", "update", "fn", "--code", unhealthy, "--check", "/"}})
		c.awaitInstances(t, "fn", 0)
		c.wantAnswer(t, "fn", "first hunter2")

		plain := c.dump(t, "-n", c.namespace)
		for _, text := range []string{dumpedObjects(t, plain), c.run(t, "fn", "revisions", "fn", "-o", "json")} {
			if strings.Contains(text, "hunter2") || strings.Contains(text, "aHVudGVyM") {
				t.Errorf("the secret's value is in %s", text)
			}
		}
		whole, other := c.dump(t, "--secrets", "-n", c.namespace), embedded.private(t).in(c.namespace)
		other.restore(t, whole)
		other.wantNothingToRestore(t, whole)
		other.wantAnswer(t, "fn", "first hunter2")
		other.run(t, "down")
		if err := other.up(); err != nil {
			t.Fatal(err)
		}
		other.wantAnswer(t, "fn", "first hunter2")
		other.awaitOutput(t, "fn describe fn", "revision 1, and not the latest")

		c.run(t, "fn", "delete", "fn")
		eventually(t, func() error {
			if secrets := c.run(t, "secret", "list"); strings.Contains(secrets, "last-good") {
				return errors.New("the copy stays: " + secrets)
			}
			return nil
		})
	})
}

func TestKindABadImageOrKubectlChangeNeverServes(t *testing.T) {
	t.Parallel()
	c := kind.shared(t)
	server := func(status int) string {
		return fmt.Sprintf(`-e require('http').createServer((q,r)=>r.writeHead(%d).end('%[1]d')).listen(8000);`+
			`process.on('SIGTERM',()=>process.exit())`, status)
	}
	c.run(t, "fn", "run-container", "fn", "--image", "node:22-slim", "--port", "8000", "--command", "node",
		"--args", server(200))
	load, update := probe(t, c.functionURL("fn")), []string{"fn", "update-container", "fn"}
	for _, release := range []badRelease{
		{"failed check", "answered 500", append(update, "--args", server(500), "--check", "/"), nil},
		{"crash", "nothing is not defined", append(update, "--args", "-e nothing.here"), nil},
		{"bad image", "InvalidImageName|invalid reference", append(update, "--image", "No/Such:image:"), nil},
	} {
		c.failWith(t, release)
		load.flow(t)
	}
	c.run(t, "fn", "rollback", "fn")
	c.mustKubectl(t, "", "patch", "function", "fn", "-n", c.namespace, "--type=json",
		`--patch=[{"op": "replace", "path": "/spec/podspec/containers/0/args", "value": ["-e", "by.kubectl"]}]`)
	c.awaitOutput(t, "fn describe fn", "by is not defined")
	if answers := load.finish(t); len(answers) != 1 {
		t.Errorf("the answers were %v", answers)
	}
}

// makeCold stops the instance that proved a function, and leaves the default idle timeout.
func (c *cluster) makeCold(tb testing.TB, function string) {
	tb.Helper()
	c.run(tb, "fn", "update", function, "--idletimeout", "1")
	c.awaitInstances(tb, function, 0)
	c.run(tb, "fn", "update", function, "--idletimeout", "120")
}
