package e2e

import (
	"os"
	"path/filepath"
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
