package node

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

type files = map[string]string

func folder(t *testing.T, content files) string {
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	for name, text := range content {
		path := filepath.Join(dir, name)
		_ = os.MkdirAll(filepath.Dir(path), 0o755)
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func withStart(script string) string { return fmt.Sprintf(`{"scripts": {"start": %q}}`, script) }

const (
	listener = "const app = require('express')(); app.listen(3000)"
	function = "module.exports = async (context) => ({ status: 200 })"
	hono     = "import { Hono } from 'hono'\nconst app: Hono = new Hono()\nexport default app\n"
)

func TestDetectFindsHowAProjectStarts(t *testing.T) {
	for want, projects := range map[string][]files{
		"{server.js app }": {
			{"server.js": listener, "app.js": "const app = express(); module.exports = app", "util.js": function},
			{"package.json": `{"main": "index.js"}`, "server.js": listener},
			{"package.json": "\uFEFF{\r\n\"main\": false, \"engines\": []}\r\n", "server.js": "\uFEFF" + listener},
			{"package.json": withStart("NODE_ENV=production node --env-file=.env ./server"), "server.js": ""},
			{"package.json": withStart("nodemon server.js"), "server.js": listener, "index.js": listener},
			{"server.js": "module.exports = (req, res) => res.end()"},
			{"server.js": "export default async function (request) { return new Response('') }"},
			{"server.js": "export default { async fetch(request) {} }", "eslint.config.js": function},
			{"server.js": "const Koa = require('koa'); const app = new Koa(); exports.app = app"},
			{"server.js": "let = = 1\napp.listen(1)"},
		},
		"{bin/www app }": {{"package.json": withStart("node ./bin/www"), "bin/www": "#!/usr/bin/env node\n" + listener}},
		"{src/index.ts app }": {
			{"src/index.ts": hono, "src/types.d.ts": ""},
			{"package.json": withStart("tsx watch src/index.ts"), "src/index.ts": hono},
		},
		"{src/edge.ts app }": {{"wrangler.toml": "main = \"src/edge.ts\"", "src/edge.ts": hono, "src/index.ts": hono}},
		"{dist/index.js app }": {
			{"package.json": `{"scripts": {"build": "tsc", "start": "node dist/index.js"}}`},
			{"package.json": `{"main": "dist/index.js", "scripts": {"build": "tsc"}}`, "src/index.ts": hono},
		},
		"{  npm start}": {
			{"package.json": withStart("next start")},
			{"package.json": withStart("node server.js --port $PORT"), "server.js": listener},
			{"package.json": withStart("DEBUG=a node server.js"), "server.js": listener},
			{"package.json": `{"scripts": {"prestart": "a", "start": "node server.js"}}`, "server.js": listener},
		},
		"{index.js  }": {
			{"index.js": function, "helper.js": function},
			{"index.js": "// app.listen(3000)\nmodule.exports = require('./lib/a')"},
			{"index.js": "metrics.listen(9090)\n" + function},
			{"index.js": "module.exports = (context, callback) => callback(200)"},
		},
		"{HELLO.JS  }":      {{"HELLO.JS": function}},
		"{index.handler  }": {{"index.js": "exports.handler = async ({ request }) => ({ status: 200 })"}},
		"{index.handler lambda }": {
			{"index.js": "exports.handler = async (event) => ({ statusCode: 403 })"},
			{"index.mjs": "export const handler = async () => 'hello'"},
			{"index.ts": "async function handler({ body }: Event, context: Context) {}\nexport { handler }"},
			{"index.js": "const app = express(); module.exports.handler = serverless(app)"},
		},
		"{index.handler lambda-v1 }": {{"index.js": "exports.handler = (event) => ({ body: event.httpMethod })"}},
		"[{a.js app } {b.js app }]":  {{"a.js": listener, "b.js": listener}},
	} {
		for _, project := range projects {
			found, err := detect(folder(t, project))
			got := fmt.Sprint(found.Start)
			if found.Candidates != nil {
				got = fmt.Sprint(found.Candidates)
			}
			if got != want || err != nil {
				t.Errorf("%q: got %s, %v, want %s", project, got, err, want)
			}
		}
	}
}

func TestDetectNamesWhyAProjectCannotRun(t *testing.T) {
	for want, project := range map[string]files{
		"package.json:2 is not valid JSON": {"package.json": "{\n,}"},
		"found nothing to start":           {"package.json": "{}"},
		"runs gone.js, which does not":     {"package.json": withStart("node gone.js")},
		`needs "lib" from its workspace`:   {"package.json": `{"dependencies": {"lib": "workspace:*"}}`},
		"/gone, which does not exist":      {"package.json": `{"dependencies": {"lib": "file:gone"}}`},
		"`fission deploy apps/a`":          {"package.json": `{"workspaces": ["apps/*"]}`, "apps/a/package.json": "{}"},
	} {
		if _, err := detect(folder(t, project)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestDetectPacksOnlyTheSiblingsThatAnAppNeeds(t *testing.T) {
	root := folder(t, files{
		"package.json": "{}", "pnpm-lock.yaml": "", "tsconfig.base.json": "{}", "README.md": "",
		"pnpm-workspace.yaml":            "packages:\r\n  - apps/*\r\n  - 'libs/**'\r\n  - '!libs/old'\r\n",
		"apps/api/package.json":          `{"dependencies": {"a": "workspace:^", "express": "5"}}`,
		"apps/api/index.js":              listener,
		"apps/web/package.json":          `{"name": "web"}`,
		"libs/a/package.json":            `{"name": "a", "dependencies": {"b": "*"}}`,
		"libs/deep/b/package.json":       `{"name": "b", "dependencies": {"a": "*"}}`,
		"libs/old/package.json":          `{"name": "old"}`,
		"libs/node_modules/package.json": "{}",
		"alone/app/package.json":         `{"dependencies": {"lib": "file:../lib", "t": "file:../t.tgz"}}`,
		"alone/app/index.js":             listener,
		"alone/lib/package.json":         "{}",
		"alone/t.tgz":                    "",
	})
	for dir, want := range map[string]string{
		"apps/api": "pnpm Express . [apps/web/package.json libs/a libs/deep/b package.json pnpm-lock.yaml " +
			"pnpm-workspace.yaml tsconfig.base.json]",
		"alone/app": "npm  alone [lib t.tgz]",
	} {
		found, err := detect(filepath.Join(root, dir))
		got := fmt.Sprintf("%s %s %s %s", found.PackageManager, found.Framework, relative(root, found.Root), found.Include)
		if got != want || err != nil {
			t.Errorf("%s: got %s, %v", dir, got, err)
		}
	}
}

func TestTheTopOfAWorkspaceGetsItsMembersDependencies(t *testing.T) {
	root := folder(t, files{
		"package.json":     `{"name": "top", "workspaces": ["*"], "scripts": {"start": "node api/index.js"}}`,
		"api/package.json": `{"name": "api", "dependencies": {"express": "5"}}`,
	})
	p, err := loadProject(root, root)
	if err != nil {
		t.Fatal(err)
	}
	if all := p.installed(); !needsBuild(root) || len(all) != 2 || all[0].Name != "api" {
		t.Errorf("it needs a build: %v; installed: %v", needsBuild(root), all)
	}
}

func TestVersionsCompareWithRangesAsInNPM(t *testing.T) {
	for want, ranges := range map[int][]string{
		0: {
			"", "*", "lts/*", "22", "v22.5.1", "22.x", ">=18", ">= 22.5.1", ">21", "^22.1.0", "~22.5", "18 - 22",
			"^20 || ^22", ">=18 <23", "<=22", ">=20.0.0-0",
		},
		-1: {"24", ">=22.6", ">22", "^22.6.0", "24 - 26", "^24 || >=26", "24.x", ">=24 <25"},
		1:  {"20", "<22", "^20.1", "~22.4.0", "18 - 20", "20 || 24", ">=16 <=20"},
	} {
		for _, each := range ranges {
			if got := compareToRange("v22.5.1", each); got != want {
				t.Errorf("%q: got %d, want %d", each, got, want)
			}
		}
	}
}
