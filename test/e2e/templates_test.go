package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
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
		if c.driver == local.Kind && os.Getenv("FISSION_TEST_FULL") == "" {
			t.Skip("on kind this runs with FISSION_TEST_FULL=1")
		}
		c.needs(t, "python3", "node")
		for name, files := range appsWithADependency {
			if name == "python" && c.driver == local.Embedded && runtime.GOOS != "linux" {
				continue
			}
			// A pod outlasts an instance only if it takes many functions, and holds another.
			c.run(t, "env", "create", name, "--runtime", name, "--functions-per-container", "infinite")
			archive := filepath.Join(t.TempDir(), "app.zip")
			runTool(t, writeProject(t, files), "sh", "-c", `python3 -m zipfile -c "$0" $(ls -A)`, archive)
			if c.driver == local.Kind {
				c.run(t, "fn", "create", name+"-neighbour", "--env", name, "--deploy", archive, "--kind", "app",
					"--retainpods", "1", "--env-var", "MODE=other")
				c.call(t, name+"-neighbour", "")
			}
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
