package e2e

import (
	"fmt"
	"io"
	"path/filepath"
	"testing"
)

func TestASecretThatKubectlChangesReachesTheBundle(t *testing.T) {
	t.Parallel()
	c := kind.shared(t)
	c.createNodeEnvironment(t)
	c.run(t, "secret", "create", "public", "--from-literal", "VITE_API=first")
	app := c.deployApp(t, filepath.Join("testdata", "model", "bundle"), "--env-from-secret", "public")
	wantAnswer(t, app.open(t, "GET /", nil), 200, "first")
	c.mustKubectl(t, "", "patch", "secret", "public", "-n", c.namespace, "-p", `{"stringData": {"VITE_API": "second"}}`)
	eventually(t, func() error {
		response := app.open(t, "GET /", nil)
		defer response.Body.Close()
		if body, _ := io.ReadAll(response.Body); string(body) != "second" {
			return fmt.Errorf("the bundle has %q", body)
		}
		return nil
	})
}

func TestASiteIsDeployedWithoutItsDependencies(t *testing.T) {
	t.Parallel()
	c := embeddedWithNode(t)
	app := c.deployApp(t, writeProject(t, map[string]string{
		"package.json": `{"dependencies": {"tool": "file:tool"},
			"scripts": {"build": "mkdir dist && node -p \"require('tool') + process.env.VITE_API\" > dist/index.html"}}`,
		"tool/package.json": `{"name": "tool", "version": "1.0.0"}`, "tool/index.js": "module.exports = 'api '",
	}), "--static", "dist", "--env-var", "VITE_API=live")
	wantAnswer(t, app.open(t, "GET /", nil), 200, "api live")
	for name := range c.builtFiles(t) {
		if filepath.Dir(name) == "node_modules" {
			t.Errorf("the site has %s", name)
		}
	}
}
