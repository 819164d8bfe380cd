package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"
	"time"

	"fission.local/fission/pkg/local"
)

// Each app has one dependency, with the name of a safe one, which notes whether it was imported before the app began.
var appsWithADependency = map[string]map[string]string{
	"python": {
		"main.py": "import sys\nsys.app_began = True\nimport idna\n\n" +
			"def app(environ, start):\n    start('200 OK', [])\n    return [idna.seen.encode()]\n",
		".site-packages/idna.py": "import os, sys\n" +
			"seen = ('late ' if hasattr(sys, 'app_began') else 'early ') + os.environ['MODE']\n",
	},
	"node": {
		"index.js": "globalThis.appBegan = true;\nconst seen = require('cors');\n" +
			"require('http').createServer((_, response) => response.end(seen)).listen(8080);\n",
		"node_modules/cors/index.js": "module.exports = (globalThis.appBegan ? 'late ' : 'early ') + process.env.MODE;\n",
	},
}

func TestAnAppsNextStartFindsItsDependenciesImported(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, c *cluster) {
		c.needs(t, "python3", "node")
		for name, files := range appsWithADependency {
			if name == "python" && c.driver == local.Embedded && runtime.GOOS != "linux" {
				continue
			}
			c.run(t, "env", "create", name, "--runtime", name, "--poolsize", "1")
			archive := filepath.Join(t.TempDir(), "app.zip")
			runTool(t, writeProject(t, files), "sh", "-c", `python3 -m zipfile -c "$0" $(ls -A)`, archive)
			c.run(t, "fn", "create", name, "--env", name, "--deploy", archive, "--kind", "app", "--idletimeout", "1",
				"--env-var", "MODE=first")
			eventually(t, func() error {
				c.awaitInstances(t, name, 0)
				time.Sleep(time.Second) // A call would keep a spare from being made.
				if answer := c.call(t, name, ""); answer != "early first" {
					return fmt.Errorf("%s answers %q", name, answer)
				}
				return nil
			})
			c.run(t, "fn", "update", name, "--env-var", "MODE=second")
			if answer := c.call(t, name, ""); answer != "late second" && answer != "early second" {
				t.Errorf("after a change of its variable, %s answers %q", name, answer)
			}
		}
	})
}

// savedApp answers with a word, when its dependency was required, its secret, and whether /userfunc leads to it.
const savedApp = `globalThis.appBegan = true;
const seen = require('cors');
const fs = require('fs');
const secret = () => fs.readFileSync(process.env.FISSION_SECRETS_DIR + '/%s/key/word');
const linked = () => !fs.existsSync('/userfunc') || fs.realpathSync('/userfunc/deployarchive') === __dirname;
require('http').createServer((request, response) => {
  response.statusCode = %d;
  response.end([%q, seen, secret(), linked()].join(' '));
}).listen(8080);
`

func TestAnAppsNextSaveFindsItsDependenciesImported(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, c *cluster) {
		c.needs(t, "npm")
		c.createNodeEnvironment(t)
		c.run(t, "secret", "create", "key", "--from-literal", "word=hidden")
		folder := writeProject(t, map[string]string{"package.json": `{"dependencies": {"cors": "file:cors.tgz"}}`})
		install := func(version string) {
			library := writeProject(t, map[string]string{
				"package/package.json": `{"name": "cors", "version": "1.0.` + version + `"}`,
				"package/index.js":     "module.exports = (globalThis.appBegan ? 'late' : 'early') + " + version + ";\n",
			})
			// The random bytes make an archive that a pod must download.
			runTool(t, library, "sh", "-c",
				`head -c 300000 /dev/urandom >package/data && tar czf cors.tgz package && mv cors.tgz "$0"`, folder)
		}
		write := func(status int, word string) {
			save(t, filepath.Join(folder, "index.js"), fmt.Sprintf(savedApp, c.namespace, status, word))
		}
		install("1")
		save(t, filepath.Join(folder, "index.js"), "require('http').createServer((_, r) => r.end()).listen(8080);\n")
		c.run(t, "deploy", folder, "--name", "saved")
		c.run(t, "fn", "update", "saved", "--secret", "key")
		dev := startPiped(t, c.command("dev", folder, "--name", "saved"))
		dev.await(t, `✓ (up to date|deployed saved)`)
		answers := func(want string) error {
			if got := c.call(t, "saved", ""); got != want {
				return fmt.Errorf("it answers %q, want %q", got, want)
			}
			return nil
		}
		saves := 0
		eventually(t, func() error {
			saves++
			time.Sleep(time.Second) // A save that follows at once finds no template yet.
			write(200, strconv.Itoa(saves))
			dev.await(t, `✓ deployed saved`)
			return answers(fmt.Sprint(saves, " early1 hidden true"))
		})
		good := fmt.Sprint(saves, " early1 hidden true")
		for _, reject := range []func(){
			func() { save(t, filepath.Join(folder, "index.js"), "require('express-of-no-kind').listen(8080);\n") },
			func() { write(500, "rejected") },
		} {
			reject()
			dev.await(t, `still serving`)
			eventually(t, func() error { return answers(good) })
		}
		write(200, "mended")
		dev.await(t, `✓ deployed saved`)
		time.Sleep(time.Second) // The template for the next save has the old dependency.
		install("2")
		dev.await(t, `✓ deployed saved`)
		if err := answers("mended late2 hidden true"); err != nil {
			t.Error(err)
		}
		for _, word := range []string{"first", "second"} { // Only pods give each instance ports of its own.
			if c.driver == local.Kind {
				code := fmt.Sprintf(savedApp, c.namespace, 200, word) + "require('net').createServer().listen(7777);\n"
				save(t, filepath.Join(folder, "index.js"), code)
				dev.await(t, `✓ deployed saved`)
			}
		}
		dev.end(t, os.Interrupt)
	})
}
