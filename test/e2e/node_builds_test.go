package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

// TestOnePackageOfANodeWorkspaceIsBuiltAsLocked locks a version that is not the newest in its range.
func TestOnePackageOfANodeWorkspaceIsBuiltAsLocked(t *testing.T) {
	t.Parallel()
	for _, manager := range []struct{ name, tool, sibling, lock, install string }{
		{"npm", "", "*", "package-lock.json", "npm install"},
		{"pnpm", "pnpm@10", "workspace:*", "pnpm-lock.yaml", "pnpm install --no-frozen-lockfile"},
		{"yarn", "yarn@1", "*", "yarn.lock", "yarn install"},
		{"berry", "@yarnpkg/cli-dist@4", "workspace:*", "yarn.lock", "yarn install --no-immutable"},
	} {
		t.Run(manager.name, func(t *testing.T) {
			c := embeddedWithNode(t)
			root := writeProject(t, map[string]string{
				".gitignore":   "dist\n.pnp.*\n",
				"package.json": `{"name": "top", "private": true, "workspaces": ["apps/*", "libs/*"]}`,
				"apps/api/package.json": fmt.Sprintf(`{"name": "api", "version": "1.0.0",
					"dependencies": {"ms": "2.1.1", "typed": %[1]q, "built": %[1]q}}`, manager.sibling),
				"apps/api/index.ts": "import { word } from 'typed'\nimport built from 'built'\n" +
					"export default { fetch: () => new Response(`${word} ${built} ${require('ms/package.json').version}`) }",
				"apps/other/package.json": `{"name": "other", "version": "1.0.0", "scripts": {"build": "exit 1"}}`,
				"libs/typed/package.json": `{"name": "typed", "version": "1.0.0", "main": "index.ts"}`,
				"libs/typed/index.ts":     "export const word: string = 'first'",
				"libs/built/package.json": `{"name": "built", "version": "1.0.0", "main": "dist/index.js",
					"scripts": {"build": "mkdir -p dist && cp source.js dist/index.js"}}`,
				"libs/built/source.js": "module.exports = 'built'",
			})
			if manager.name == "pnpm" {
				save(t, filepath.Join(root, "pnpm-workspace.yaml"), "packages: [apps/*, libs/*]\n")
			}
			install := manager.install
			if manager.tool != "" {
				install = "npx --yes --package " + manager.tool + " " + install
			}
			runTool(t, root, "sh", "-c", install)
			dir, lock := filepath.Join(root, "apps", "api"), filepath.Join(root, manager.lock)
			replaceIn(t, filepath.Join(dir, "package.json"), `"2.1.1"`, `"^2.1.1"`)
			save(t, lock, strings.NewReplacer(
				`"ms": "2.1.1"`, `"ms": "^2.1.1"`, "specifier: 2.1.1", "specifier: ^2.1.1", "\nms@2.1.1:", "\nms@^2.1.1:",
				`"ms@npm:2.1.1":`, `"ms@npm:^2.1.1":`, `ms: "npm:2.1.1"`, `ms: "npm:^2.1.1"`,
			).Replace(string(contentOf(t, lock))))
			wantAnswer(t, c.deployApp(t, dir).open(t, "GET /", nil), 200, "first built 2.1.1")

			replaceIn(t, filepath.Join(root, "libs", "typed", "index.ts"), "first", "second")
			app := c.deployApp(t, dir)
			wantParts(t, app.log, "dependencies are unchanged")
			wantAnswer(t, app.open(t, "GET /", nil), 200, "second built 2.1.1")

			replaceIn(t, filepath.Join(dir, "package.json"), `"^2.1.1"`, `"^2.1.3"`)
			_, err := c.tryDeployApp(dir)
			wantParts(t, fmt.Sprint(err), manager.lock+" does not match package.json")
		})
	}
}

func TestANodeAppMayDependOnAFolderBesideIt(t *testing.T) {
	t.Parallel()
	c := embeddedWithNode(t)
	root := writeProject(t, map[string]string{
		"app/package.json": `{"dependencies": {"lib": "file:../lib"}, "scripts": {"postinstall": "cp word.txt made.txt"}}`,
		"app/word.txt":     "first",
		"app/index.js":     "module.exports = (req, res) => res.end(require('lib') + require('fs').readFileSync('made.txt'))",
		"lib/package.json": `{"name": "lib", "dependencies": {"ms": "2"}}`,
		"lib/index.js":     "module.exports = require('ms')(60000)",
	})
	dir := filepath.Join(root, "app")
	wantAnswer(t, c.deployApp(t, dir).open(t, "GET /", nil), 200, "1mfirst")
	save(t, filepath.Join(dir, "word.txt"), "second")
	app := c.deployApp(t, dir)
	wantParts(t, app.log, "dependencies are unchanged")
	wantAnswer(t, app.open(t, "GET /", nil), 200, "1msecond")
}

func TestAnAppThatNeedsANewerNodeIsRefused(t *testing.T) {
	t.Parallel()
	_, err := embeddedWithNode(t).tryDeployApp(writeProject(t, map[string]string{
		"package.json": `{"engines": {"node": ">=99"}}`, "index.js": "require('http').createServer().listen(3000)",
	}))
	wantParts(t, fmt.Sprint(err), "asks for Node >=99, and this environment has v", "--image")
}
