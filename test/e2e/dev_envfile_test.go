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
	const config = "kind: DeploymentConfig\nname: shop\nuid: shop-1\n"
	dir := writeProject(t, map[string]string{
		"specs/config.yaml": config + "variables: {WORD: declared}\n",
		"server.js":         "require('http').createServer((_, res) => res.end(process.env.WORD)).listen(process.env.PORT)",
	})
	dev := startPiped(t, c.command("dev", dir, "--name", c.namespace))
	dev.await(t, `✓ deployed`)
	want := func(word string) {
		if got := c.run(t, "fn", "test", c.namespace); strings.TrimSpace(got) != word {
			t.Errorf("the app got %q, want %q", got, word)
		}
	}
	want("declared")
	save(t, filepath.Join(dir, "specs/config.yaml"), config+"variables: {WORD: saved}\n")
	dev.await(t, `✓ deployed`)
	want("saved")
	dev.end(t, os.Interrupt)
}
