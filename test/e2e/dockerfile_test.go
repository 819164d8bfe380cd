package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"

	"fission.local/fission/pkg/server"
	"fission.local/fission/pkg/server/api"
)

// elixirWithDockerfile has a language without a runtime. Its image runs a stand-in, to need no download.
func elixirWithDockerfile(t *testing.T) string {
	return writeProject(t, map[string]string{
		"mix.exs": "", "assets/app.js": "",
		"Dockerfile": "FROM " + server.StockImage(api.Node) + "\nARG EDITION\nENV EDITION=$EDITION\nCOPY . /app\n" +
			"EXPOSE 4000\nCMD [\"node\", \"/app/serve\"]\n",
		"serve": "require('http').createServer((_, response) => response.writeHead(200).end(\n" +
			"  `first ${process.env.MODE} ${process.env.EDITION}`)).listen(process.env.PORT);\n" +
			"process.on('SIGTERM', () => process.exit());\n",
	})
}

func TestEmbeddedSaysWhyItCannotRunADockerfile(t *testing.T) {
	t.Parallel()
	c, dir := embedded.shared(t), elixirWithDockerfile(t)
	_, err := c.tryDeployApp(dir)
	wantParts(t, fmt.Sprint(err), "no runtime for Elixir", "cannot run containers", "--driver kind")
	_, err = c.tryDeployApp(dir, "--dockerfile", "Other")
	wantParts(t, fmt.Sprint(err), "there is no file Other")
	_, err = c.tryDeployApp(writeProject(t, map[string]string{"mix.exs": "", "assets/app.js": ""}))
	wantParts(t, fmt.Sprint(err), "written in Elixir", "Add a Dockerfile")
}

func TestADockerfileIsRolledOutAsAnyApp(t *testing.T) {
	t.Parallel()
	t.Run("Kind", func(t *testing.T) {
		c, dir := kind.shared(t), elixirWithDockerfile(t)
		t.Cleanup(func() {
			for _, namespace := range []string{c.namespace, c.namespace + "-pr-1"} {
				_ = exec.Command("docker", "rmi", "fission.local/apps/"+namespace+"/"+c.namespace).Run() // There may be none.
			}
		})
		script := filepath.Join(dir, "serve")
		save(t, filepath.Join(dir, ".env"), "MODE=private\n")
		_, err := c.tryDeployApp(dir)
		wantParts(t, fmt.Sprint(err), "would copy .env")

		save(t, filepath.Join(dir, ".dockerignore"), ".env\n")
		app := c.deployApp(t, dir, "--env-var", "MODE=live", "--build-var", "EDITION=blue")
		wantAnswer(t, app.open(t, "GET /", nil), 200, "first live blue")
		wantParts(t, c.deployApp(t, dir).log, "is up to date")

		replaceIn(t, script, "200", "500")
		_, err = c.tryDeployApp(dir)
		wantParts(t, fmt.Sprint(err), "answered 500")
		wantAnswer(t, app.open(t, "GET /", nil), 200, "first live")

		replaceIn(t, script, "500", "200")
		replaceIn(t, script, "first", "later")
		wantAnswer(t, c.deployApp(t, dir).open(t, "GET /", nil), 200, "later live blue")
		c.run(t, "fn", "rollback", c.namespace)
		wantAnswer(t, app.open(t, "GET /", nil), 200, "first live")

		preview := c.deployApp(t, dir, "--stage", "pr-1", "--env-var", "MODE=trial")
		t.Cleanup(func() { c.run(t, "stage", "delete", "pr-1", "--project", c.namespace) })
		wantAnswer(t, preview.open(t, "GET /", nil), 200, "later trial")
		wantAnswer(t, app.open(t, "GET /", nil), 200, "first live")
	})
}
