package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestDevReadsDotEnvAndDeployDoesNotKeepIt(t *testing.T) {
	t.Parallel()
	c := embeddedWithNode(t)
	dir := writeProject(t, map[string]string{
		".env":      "WORD=local",
		"server.js": "require('http').createServer((_, res) => res.end(process.env.WORD)).listen(process.env.PORT)",
	})
	app := c.deployApp(t, dir, "--env-file", writeFile(t, "live.env", "WORD=live"))
	dev := startPiped(t, c.command("dev", dir, "--name", c.namespace))
	dev.await(t, `✓ deployed`)
	wantAnswer(t, app.open(t, "GET /", nil), 200, "local")
	save(t, filepath.Join(dir, ".env"), "WORD=saved")
	dev.await(t, `✓ deployed`)
	wantAnswer(t, app.open(t, "GET /", nil), 200, "saved")
	dev.end(t, os.Interrupt)
	wantAnswer(t, c.deployApp(t, dir).open(t, "GET /", nil), 200, "live")
}

func TestDevGivesAnAppItsDeclaredVariables(t *testing.T) {
	t.Parallel()
	c := embeddedWithNode(t)
	dir := writeProject(t, map[string]string{
		"specs/config.yaml": "kind: DeploymentConfig\nname: shop\nuid: shop-1\nvariables: {WORD: declared}\n",
		"server.js":         "require('http').createServer((_, res) => res.end(process.env.WORD)).listen(process.env.PORT)",
	})
	dev := startPiped(t, c.command("dev", dir, "--name", c.namespace))
	dev.await(t, `✓ deployed`)
	dev.end(t, os.Interrupt)
	if got := c.run(t, "fn", "test", c.namespace); strings.TrimSpace(got) != "declared" {
		t.Errorf("the app got %q", got)
	}
}
