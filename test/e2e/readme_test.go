package e2e

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

func TestTheReadmesFirstStepsRun(t *testing.T) {
	t.Parallel()
	c := embedded.unstarted(t)
	c.needs(t, "node", "curl", "jq")
	readme, err := os.ReadFile("../../README.md")
	if err != nil {
		t.Fatal(err)
	}
	shell := exec.Command("sh", "-ec", regexp.MustCompile("(?s)```sh\n(.*?)```").FindStringSubmatch(string(readme))[1])
	shell.Dir, shell.Env = t.TempDir(), c.command().Env
	shell.Env = append(shell.Env, "FISSION_PORT=0")
	if output, err := shell.CombinedOutput(); err != nil || strings.Count(string(output), "hello, world") != 2 {
		t.Errorf("%v\n%s", err, output)
	}
}
