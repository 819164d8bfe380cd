package imports

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestOnlyCommandsAndTheirHelpersKnowOfCobra(t *testing.T) {
	const cobra, cli = "github.com/spf13/cobra", module + "pkg/cli/internal/"
	listing, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`,
		"../../pkg/cli/internal/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	commands := 0
	for line := range strings.Lines(string(listing)) {
		fields := strings.Fields(line)
		from, imported := fields[0], fields[1:]
		if within(from, cli+"cmd") {
			commands++
		} else if slices.Contains(imported, cobra) && from != cli+"cmdutil" && from != cli+"cmdflags" {
			t.Errorf("%s has no commands, so it should take a session and not import cobra", from)
		}
		for _, to := range imported {
			if (to == cli+"cmdutil" || to == cli+"cmdflags") && !within(from, cli+"cmd") && from != cli+"cmdflags" {
				t.Errorf("%s has no commands, so it should take a session and not import %s", from, to)
			}
			if within(to, cli+"cmd") && !within(to, from) {
				t.Errorf("%s imports the commands of %s; move what they share to a package without cobra", from, to)
			}
		}
	}
	if commands == 0 {
		t.Errorf("there is no package in %scmd", cli)
	}
}
