package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestDataAndProcessesThroughStagesAndSpecs(t *testing.T) {
	t.Parallel()
	c := embedded.private(t)
	c.needs(t, "node")
	dir := filepath.Join(t.TempDir(), "shop")
	for name, text := range journalApp {
		save(t, filepath.Join(dir, name), text)
	}
	command := func(line string) *exec.Cmd {
		cmd := c.command(strings.Fields(line)...)
		cmd.Dir = dir
		return cmd
	}
	says := func(line string, code int, wants ...string) string {
		t.Helper()
		cmd := command(line)
		output, err := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != code {
			t.Fatalf("%s: got %v, want the exit code %d\n%s", line, err, code, output)
		}
		wantText(t, string(output), wants...)
		return string(output)
	}
	specs := filepath.Join(dir, "specs")
	save(t, filepath.Join(specs, "config.yaml"), "apiVersion: fission.io/v1\nkind: DeploymentConfig\nname: shop\n"+
		"uid: 0b6f6a1e-6c1d-4a55-9a70-3f1f6f0c2d11\nstages: {live: {}}\n")

	// A flag that was given to the target outlasts a promotion.
	says("deploy --stage live --writes keep --worker jobs-", 0)
	says("promote live pr", 0, "Release command of shop: node release.js")
	says("deploy --stage pr --worker jobs=sleep${IFS}600", 0)
	says("promote pr live", 0, "Worker jobs of shop: none, as a flag has said in live")

	save(t, filepath.Join(dir, "version"), "unmigratable")
	says("deploy --stage live", 1, `what the release command of "shop" has changed is not undone`)
	save(t, filepath.Join(dir, "version"), "2")

	// A checkout that does not declare the stage does not make its data a preview's.
	must(t, os.RemoveAll(specs))
	if output, err := command("stage delete live").CombinedOutput(); err == nil {
		t.Fatalf("it did not ask:\n%s", output)
	}
	says("stage delete live --yes", 0, `the data of function "shop" stays`)
	says("stage delete live", 0, `The data of "shop" is left`)
	says("stage delete pr", 0, "Deleted data shop-pr/shop")

	says("deploy --spec --writes keep", 0)
	save(t, filepath.Join(dir, "Procfile"), journalApp["Procfile"]+"mail: sleep 600\n")
	if output := says("deploy", 0, `"mail: sleep 600" is not in the specs`); strings.Count(output, "not in the") != 1 {
		t.Errorf("it warns of a line that the specs have:\n%s", output)
	}
	says("deploy --spec", 0)
	wantText(t, string(contentOf(t, filepath.Join(specs, "function-shop.yaml"))), "mail: sleep 600")

	save(t, filepath.Join(dir, "hold"), "")
	interrupted := startPiped(t, command("deploy"))
	interrupted.await(t, "migrating to 2")
	must(t, syscall.Kill(c.status(t).PID, syscall.SIGKILL))
	wantExit(t, interrupted, 1, "Whether it was deployed is not known")
	eventually(t, func() error { return c.up() })
}
