package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// nodeSamples copies testdata/node, which has an app for each framework.
func nodeSamples(t *testing.T) string {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(filepath.Join("testdata", "node"))))
	return dir
}

func embeddedWithNode(t *testing.T) *cluster {
	c := embedded.shared(t)
	c.needs(t, "node", "npm")
	return c
}

func TestNodeFrameworksRunUnchanged(t *testing.T) {
	t.Parallel()
	c, dir := embeddedWithNode(t), nodeSamples(t)
	for _, sample := range []struct {
		file      string
		websocket bool
	}{
		{"express.cjs", false}, {"listen.mjs", true}, {"server.cjs", true}, {"koa.cjs", false},
		{"fastify.cjs", true}, {"fastify-listen.cjs", true}, {"hono.mts", false}, {"hono-serve.mts", false},
	} {
		t.Run(sample.file, func(t *testing.T) {
			app := c.deployApp(t, dir, "--entrypoint", sample.file, "--kind", "app")
			app.checkHTTP(t, 33<<20) // More than the runtime would buffer for a function.
			if sample.websocket {
				app.checkWebSocket(t)
			}
		})
	}
	for _, kind := range []string{"lambda", "lambda-v1"} {
		t.Run("serverless-http as "+kind, func(t *testing.T) {
			app := c.deployApp(t, dir, "--entrypoint", "lambda.handler", "--kind", kind)
			answer := app.open(t, "POST /json?a=1&a=2", strings.NewReader(`["é"]`), "Content-Type", "application/json")
			wantAnswer(t, answer, 200, `[["é"],{"a":["1","2"]}]`)
			if cookies := app.open(t, "GET /cookies", nil).Cookies(); len(cookies) != 2 {
				t.Errorf("got the cookies %v, want two", cookies)
			}
		})
	}
	for _, file := range []string{"express.cjs", "koa.cjs", "fastify.cjs", "hono.mts", "hono-serve.mts"} {
		t.Run(file+" without a kind", func(t *testing.T) {
			name := strings.ReplaceAll(file, ".", "-")
			c.run(t, "fn", "create", name, "--src", dir+"/.", "--entrypoint", file)
			response, err := patientClient.Get(c.functionURL(name) + "/origin")
			must(t, err)
			defer response.Body.Close()
			wantAnswer(t, response, 200, "127.0.0.1 http://")
		})
	}
}

func TestAnExpressAppThatListensRunsOnEachBackend(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, c *cluster) {
		c.needs(t, "node", "npm")
		c.run(t, "env", "create", "node", "--poolsize", "1")
		c.useIndex(t, "node", "npm", "express@5", "ws@8", "busboy@1")
		dir := nodeSamples(t)
		save(t, filepath.Join(dir, "package.json"),
			`{"scripts": {"start": "node listen.mjs"}, "dependencies": {"express": "5", "ws": "8", "busboy": "1"}}`)
		app := c.deployApp(t, dir)
		app.checkHTTP(t, 1<<20)
		app.checkWebSocket(t)
		c.awaitAppLog(t, "listening on 3000")
		if page := wantAnswer(t, app.open(t, "GET /throw", nil), 500); strings.Contains(page, "a private detail") {
			t.Errorf("a public caller got the stack: %s", page)
		}
		c.awaitAppLog(t, "a private detail")

		replaceIn(t, filepath.Join(dir, "express.cjs"), "/proceed", "/renamed")
		app = c.deployApp(t, dir)
		wantParts(t, app.log, "dependencies are unchanged")
		wantAnswer(t, app.open(t, "GET /renamed", nil), 200)

		// The same app as a command, whose port comes from $PORT.
		replaceIn(t, filepath.Join(dir, "listen.mjs"), "listen(3000", "listen(process.argv[2]")
		replaceIn(t, filepath.Join(dir, "package.json"), "node listen.mjs", "node listen.mjs $PORT")
		app = c.deployApp(t, dir)
		wantParts(t, app.log, "npm start")
		app.checkWebSocket(t)
	})
}

// generate runs a project generator from npm in a new folder, and returns the folder "app" that it makes.
func generate(t *testing.T, args ...string) string {
	dir := t.TempDir()
	runTool(t, dir, "npx", append([]string{"--yes"}, args...)...)
	return filepath.Join(dir, "app")
}

func TestAProjectFromExpressGeneratorRuns(t *testing.T) {
	t.Parallel()
	app := embeddedWithNode(t).deployApp(t, generate(t, "express-generator@4", "--view", "ejs", "--git", "app"))
	wantParts(t, app.log, "Express", "bin/www")
	wantAnswer(t, app.open(t, "GET /", nil), 200, "Welcome to Express")
	wantAnswer(t, app.open(t, "GET /stylesheets/style.css", nil), 200, "font:")
	wantAnswer(t, app.open(t, "DELETE /nothing", nil), 404)
}

func TestAProjectFromCreateHonoRuns(t *testing.T) {
	t.Parallel()
	c, parent := embeddedWithNode(t), t.TempDir()
	// The generator downloads its templates from GitHub, and fails where only a package registry can be reached.
	runTool(t, parent, "sh", "-c", "npx --yes create-hono@0 app --template nodejs --pm npm --install </dev/null || true")
	dir := filepath.Join(parent, "app")
	if _, err := os.Stat(filepath.Join(dir, "src", "index.ts")); err != nil {
		t.Log("create-hono made no project, so one of the same layout is used")
		dir = writeProject(t, map[string]string{
			"package.json": `{"type": "module", "scripts": {"build": "tsc", "start": "node dist/index.js"},
				"dependencies": {"hono": "5", "@hono/node-server": "2"},
				"devDependencies": {"typescript": "5", "@types/node": "20"}}`,
			"tsconfig.json": `{"compilerOptions": {"target": "ESNext", "module": "NodeNext", "strict": true,
				"skipLibCheck": true, "outDir": "dist"}}`,
			"src/index.ts": "import { serve } from '@hono/node-server'\nimport { Hono } from 'hono'\n\n" +
				"const app = new Hono()\n\napp.get('/', (c) => c.text('Hello Hono!'))\n\n" +
				"serve({ fetch: app.fetch, port: 3000 })\n",
		})
	}
	entry := filepath.Join(dir, "src", "index.ts")
	wantAnswer(t, c.deployApp(t, dir).open(t, "GET /", nil), 200, "Hello Hono!")

	const route = "app.get('/'"
	line := 1 + strings.Count(strings.Split(string(contentOf(t, entry)), route)[0], "\n")
	replaceIn(t, entry, route, "app.get('/throw', () => { throw new Error('broken') }); "+route)
	app := c.deployApp(t, dir)
	wantAnswer(t, app.open(t, "GET /throw", nil), 500)
	c.awaitAppLog(t, fmt.Sprintf("src/index.ts:%d:", line))

	replaceIn(t, entry, route, "const count: number = 'one'; "+route)
	_, err := c.tryDeployApp(dir)
	wantParts(t, fmt.Sprint(err), fmt.Sprintf("src/index.ts(%d,", line), `the "build" script`)
	wantAnswer(t, app.open(t, "GET /", nil), 200, "Hello Hono!")
}

func TestANextAppRunsByItsBuildAndStartScripts(t *testing.T) {
	t.Parallel()
	c := embeddedWithNode(t)
	// The empty template loads no fonts from the internet.
	dir := generate(t, "create-next-app@16", "app", "--yes", "--empty", "--app", "--js", "--no-tailwind", "--no-linter",
		"--no-src-dir", "--use-npm", "--skip-install", "--disable-git")
	save(t, filepath.Join(dir, "app", "[name]", "route.js"),
		"export const POST = async (request, { params }) => Response.json([await params, await request.text()]);\n")
	app := c.deployApp(t, dir)
	wantParts(t, app.log, "Next.js", "npm start")
	page := wantAnswer(t, app.open(t, "GET /", nil), 200, "<main><div>Hello")
	_, script, _ := strings.Cut(page, `<script src="`)
	script, _, _ = strings.Cut(script, `"`)
	wantParts(t, app.open(t, "GET "+script, nil).Header.Get("Content-Type"), "javascript")
	wantAnswer(t, app.open(t, "POST /ada", strings.NewReader("hello")), 200, `[{"name":"ada"},"hello"]`)
}
