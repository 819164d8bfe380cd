package e2e

import (
	"os/exec"
	"strings"
	"testing"

	"fission.local/fission/internal/testutil/indextest"
	"fission.local/fission/internal/testutil/prereq"
	"fission.local/fission/pkg/local"
	"fission.local/fission/pkg/server"
	"fission.local/fission/pkg/server/api"
)

// useIndex lets the builds of an existing environment install packages, such as "flask" from "pypi" or
// "express@5" from "npm". Embedded builds use the machine's registries, and need nothing.
func (c *cluster) useIndex(tb testing.TB, environment, registry string, packages ...string) {
	tb.Helper()
	if c.driver == local.Embedded {
		return
	}
	flags := indextest.Serve(tb, c.controlPlane(tb), server.StockImage(api.Python), registry, packages...)
	c.run(tb, append([]string{"env", "update", environment}, flags...)...)
}

func fetchWheels(tb testing.TB, folder string, packages []string) {
	indextest.FetchWheels(tb, folder, server.StockImage(api.Python), packages)
}

// runTool runs a program of the machine in a folder, and returns its standard output.
func runTool(tb testing.TB, dir, program string, args ...string) string {
	tb.Helper()
	prereq.Programs(tb, program)
	var stderr strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	stdout, err := cmd.Output()
	if err != nil {
		tb.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return string(stdout)
}
