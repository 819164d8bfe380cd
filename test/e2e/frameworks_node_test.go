package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// skipUnlessFull leaves out a case that installs a large framework.
func skipUnlessFull(t *testing.T) {
	if os.Getenv("FISSION_TEST_FULL") == "" {
		t.Skip("FISSION_TEST_FULL runs this long case")
	}
}

// wantPageWithScript wants a page, and the first script that it names.
func wantPageWithScript(t *testing.T, app *deployedApp, text string) {
	t.Helper()
	page := wantAnswer(t, app.open(t, "GET /", nil), 200, text)
	script := regexp.MustCompile(`"[./]*([\w/.~-]+\.js)"`).FindStringSubmatch(page)
	if script == nil {
		t.Fatalf("the page names no script:\n%s", page)
	}
	wantParts(t, app.open(t, "GET /"+script[1], nil).Header.Get("Content-Type"), "javascript")
}

func TestSinglePageAppsFromTheirGeneratorsAreSites(t *testing.T) {
	t.Parallel()
	for name, generator := range map[string]string{
		"Vite":             "create-vite@8 app --template vanilla --no-interactive",
		"Create React App": "create-react-app@5 app",
		"Angular":          "@angular/cli@20 new app --defaults --skip-install --skip-git --minimal",
	} {
		t.Run(name, func(t *testing.T) {
			if name != "Vite" {
				skipUnlessFull(t)
			}
			app := embeddedWithNode(t).deployApp(t, generate(t, strings.Fields(generator)...))
			wantParts(t, app.log, "Found "+name)
			wantPageWithScript(t, app, "<title>")
			wantAnswer(t, app.open(t, "GET /orders/7", nil, "Accept", "text/html"), 200, "<title>")
			if page := wantAnswer(t, app.open(t, "GET /package.json", nil), 404); strings.Contains(page, "scripts") {
				t.Error("the source is served")
			}
		})
	}
}

func TestAnExportedNextAppIsASite(t *testing.T) {
	skipUnlessFull(t)
	t.Parallel()
	dir := generate(t, "create-next-app@16", "app", "--yes", "--empty", "--app", "--js", "--no-tailwind", "--no-linter",
		"--no-src-dir", "--use-npm", "--skip-install", "--disable-git")
	save(t, filepath.Join(dir, "next.config.mjs"), "export default { output: 'export' };\n")
	wantPageWithScript(t, embeddedWithNode(t).deployApp(t, dir), "Hello")
}

func TestASvelteKitProjectRunsWithEachAdapter(t *testing.T) {
	skipUnlessFull(t)
	t.Parallel()
	c := embeddedWithNode(t)
	dir := generate(t, "sv@0.9", "create", "app", "--template", "minimal", "--no-types", "--no-add-ons", "--no-install")
	// The generator makes npm refuse a Node that any tool does not list.
	must(t, os.RemoveAll(filepath.Join(dir, ".npmrc")))
	actions := filepath.Join(dir, "src", "routes", "+page.server.js")
	save(t, actions, "export const actions = { default: () => ({ saved: 'yes' }) };\n")
	checkServer := func() {
		app := c.deployApp(t, dir)
		wantPageWithScript(t, app, "Welcome to SvelteKit")
		wantAnswer(t, app.open(t, "POST /", strings.NewReader("a=b"), "Origin", app.url, "Accept", "application/json",
			"Content-Type", "application/x-www-form-urlencoded"), 200, "saved")
	}
	useAdapter := func(from, to string) {
		runTool(t, dir, "npm", "pkg", "set", "devDependencies.@sveltejs/adapter-"+to)
		name, _, _ := strings.Cut(to, "=")
		replaceIn(t, filepath.Join(dir, "svelte.config.js"), "@sveltejs/adapter-"+from, "@sveltejs/adapter-"+name)
	}
	checkServer()
	useAdapter("auto", "node=5")
	checkServer()
	useAdapter("node", "static=3")
	must(t, os.Remove(actions))
	save(t, filepath.Join(dir, "src", "routes", "+layout.js"), "export const prerender = true;\n")
	wantPageWithScript(t, c.deployApp(t, dir), "Welcome to SvelteKit")
}

func TestANestProjectRunsWhatItsBuildMakes(t *testing.T) {
	skipUnlessFull(t)
	t.Parallel()
	dir := generate(t, "@nestjs/cli@11", "new", "app", "--skip-install", "--skip-git", "--package-manager", "npm")
	app := embeddedWithNode(t).deployApp(t, dir)
	wantParts(t, app.log, "NestJS", "entrypoint dist/main", "is not run: nest start")
	wantAnswer(t, app.open(t, "GET /", nil), 200, "Hello World!")
}

// The generators of the next three download their templates from GitHub, so these projects have the same layout.

func TestANuxtProjectRuns(t *testing.T) {
	skipUnlessFull(t)
	t.Parallel()
	app := embeddedWithNode(t).deployApp(t, writeProject(t, map[string]string{
		"package.json": `{"type": "module", "dependencies": {"nuxt": "~3.17", "vue": "3"},
			"scripts": {"build": "nuxt build", "dev": "nuxt dev", "postinstall": "nuxt prepare"}}`,
		"nuxt.config.ts":     "export default defineNuxtConfig({ telemetry: false })\n",
		"app.vue":            "<template><p>Sum {{ 1 + 2 }}</p></template>\n",
		"server/api/echo.ts": "export default defineEventHandler((event) => readRawBody(event))\n",
	}))
	wantPageWithScript(t, app, "Sum 3")
	wantAnswer(t, app.open(t, "POST /api/echo", strings.NewReader("hello")), 200, "hello")
}

func TestAnAstroProjectIsASiteOrAServer(t *testing.T) {
	skipUnlessFull(t)
	t.Parallel()
	c, dir := embeddedWithNode(t), writeProject(t, map[string]string{
		"package.json": `{"type": "module", "dependencies": {"astro": "5"},
			"scripts": {"start": "astro dev", "build": "astro build"}}`,
		"src/pages/about.astro": "<p>Query {Astro.url.search}</p>\n", "src/pages/index.astro": "<p>Sum {1 + 2}</p>\n",
	})
	app := c.deployApp(t, dir)
	wantAnswer(t, app.open(t, "GET /", nil), 200, "Sum 3")
	wantAnswer(t, app.open(t, "GET /about/?a", nil), 200, "Query </p>")

	runTool(t, dir, "npm", "pkg", "set", "dependencies.@astrojs/node=9")
	save(t, filepath.Join(dir, "astro.config.mjs"), "import node from '@astrojs/node';\n"+
		"export default { output: 'server', adapter: node({ mode: 'standalone' }) };\n")
	wantAnswer(t, c.deployApp(t, dir).open(t, "GET /about?a", nil), 200, "Query ?a")
}

func TestAReactRouterProjectIsAServerOrASite(t *testing.T) {
	skipUnlessFull(t)
	t.Parallel()
	c, dir := embeddedWithNode(t), writeProject(t, map[string]string{
		"package.json": `{"type": "module",
			"scripts": {"build": "react-router build", "start": "react-router-serve ./build/server/index.js"},
			"dependencies": {"@react-router/node": "7", "@react-router/serve": "7", "react-router": "7", "isbot": "5",
				"react": "19", "react-dom": "19"}, "devDependencies": {"@react-router/dev": "7", "vite": "7"}}`,
		"vite.config.js": "import { reactRouter } from '@react-router/dev/vite';\n" +
			"export default { plugins: [reactRouter()] };\n",
		"app/routes.js": "export default [];\n",
		"app/root.jsx": "import { Scripts } from 'react-router';\n" +
			"export const Layout = ({ children }) => <html><body>Shop{children}<Scripts /></body></html>;\n" +
			"export default () => <p>Rendered</p>;\n",
	})
	wantPageWithScript(t, c.deployApp(t, dir), "Rendered")
	save(t, filepath.Join(dir, "react-router.config.js"), "export default { ssr: false };\n")
	wantPageWithScript(t, c.deployApp(t, dir), "Shop")
}

func TestAFunctionForGooglesFrameworkRunsInThat(t *testing.T) {
	t.Parallel()
	c := embeddedWithNode(t)
	dir := writeProject(t, map[string]string{
		"index.js": "exports.hello = (req, res) => res.send(`hi ${req.body?.to}`);\n",
	})
	_, err := c.tryDeployApp(dir)
	wantParts(t, fmt.Sprint(err), "Functions Framework", "npm install @google-cloud/functions-framework")

	save(t, filepath.Join(dir, "package.json"), `{"dependencies": {"@google-cloud/functions-framework": "4"}}`)
	wantAnswer(t, c.deployApp(t, dir).open(t, "POST /", strings.NewReader(`{"to": "ada"}`),
		"Content-Type", "application/json"), 200, "hi ada")
}
