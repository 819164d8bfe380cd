package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// helpFixture is what the examples take for granted. A line is left out before the examples that make the same thing.
var helpFixture = []struct{ command, madeBy string }{
	{"env create node", ""},
	{"fn create hello --code first.js", "function create"},
	{"fn update hello --code hello.js", "function create"},
	{"pkg create tools --deploy app", "package create"},
	{"pkg create api --src app", "package create"},
	{"route create greeting --function hello --url /greeting", "httptrigger create"},
	{"secret create database", "secret create"},
	{"configmap create settings", "configmap create"},
}

// The examples come from docs/commands.md, which another test keeps equal to the help.
func TestTheExamplesInTheHelpRun(t *testing.T) {
	c := embedded.private(t)
	c.needs(t, "node", "npm")
	page, err := os.ReadFile("../../docs/commands.md")
	if err != nil {
		t.Fatal(err)
	}
	section := regexp.MustCompile("(?m)^#+ fission ((?:function|environment|package|httptrigger|secret|configmap|archive) .*|status|version)\n[^#]*?```sh\n([^`]*)```")
	examples := section.FindAllStringSubmatch(string(page), -1)
	if len(examples) == 0 {
		t.Fatal("there are no examples")
	}
	for _, example := range examples {
		if strings.HasSuffix(example[1], "-container") {
			continue // They need Kubernetes, and an image from the internet.
		}
		t.Run(example[1], func(t *testing.T) {
			own := *c
			own.namespace = namespaceFor(t)
			defer own.empty(t)
			shell := exec.Command("sh", "-exc", helpScript(example[1])+example[2])
			shell.Dir, shell.Env = helpProject(t), own.command().Env
			if output, err := shell.CombinedOutput(); err != nil {
				t.Errorf("%v\n%s", err, output)
			}
		})
	}
}

func helpScript(command string) (script string) {
	for _, line := range helpFixture {
		// Only what the group is about is made, and the function that routes lead to.
		group, _, _ := strings.Cut(line.madeBy, " ")
		if line.madeBy != command && (strings.HasPrefix(command, group) || group == "function" && strings.HasPrefix(command, "httptrigger")) {
			script += "fission " + line.command + "\n"
		}
	}
	if strings.HasPrefix(command, "archive") {
		script += "ID=$(fission archive upload hello.js | sed 's/.* //')\n"
	}
	return script
}

func helpProject(t *testing.T) string {
	const handler = "module.exports = module.exports.list = async () => ({ status: 200, body: 'hello' });\n"
	dir := t.TempDir()
	for name, content := range map[string]string{"first.js": "// First.\n" + handler, "hello.js": handler, "app/index.js": handler, ".env": "A=b\n"} {
		file := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(file, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}
