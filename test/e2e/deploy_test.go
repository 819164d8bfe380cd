package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestEachFrameworksNewAppDeploys(t *testing.T) {
	t.Parallel()
	c := embedded.shared(t)
	c.needs(t, "node", "npm", "python3")
	for _, framework := range []string{"express", "hono", "fastapi", "flask"} {
		folder, path := filepath.Join(t.TempDir(), framework), "/"+c.namespace+"/"+framework
		c.run(t, "new", folder, "--framework", framework)
		var deployed struct{ Name, URL string }
		must(t, json.Unmarshal([]byte(c.run(t, "deploy", folder, "--prefix", path, "-o", "json")), &deployed))
		if deployed.Name != framework || deployed.URL != c.routerURL+path {
			t.Errorf("got %+v", deployed)
		}
		response, err := patientClient.Get(deployed.URL + "?name=you")
		must(t, err)
		body, err := io.ReadAll(response.Body)
		response.Body.Close()
		if err != nil || string(body) != "Hello, you!\n" {
			t.Errorf("%s answered %q, %v", framework, body, err)
		}
	}
}

func TestDevAndDeployWorkOnOneApp(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, c *cluster) {
		c.needs(t, "node")
		name, folder := c.namespace, filepath.Join(t.TempDir(), c.namespace)
		write := func(word string) {
			const app = "require('http').createServer((request, response) => response.end(%q)).listen(3000);\n"
			save(t, filepath.Join(folder, "server.js"), fmt.Sprintf(app, word))
		}
		write("one")
		address := strings.TrimSpace(c.run(t, "deploy", folder))
		dev := startPiped(t, c.command("dev", folder))
		dev.await(t, `up to date\n\n  `+name+`  `+address+`\n`)

		write("two")
		dev.await(t, `✓ deployed `+name)
		if answer := c.run(t, "fn", "test", name); answer != "two" {
			t.Errorf("the answer is %q", answer)
		}
		dev.end(t, os.Interrupt)
		if result := c.run(t, "deploy", folder, "-o", "json"); !strings.Contains(result, `"changed": false`) {
			t.Errorf("deploy changed what dev had left:\n%s", result)
		}
	})
}
