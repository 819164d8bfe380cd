package imports

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// A package that uses cobra holds commands. The exception is "command", with the flags that they share.
func TestCommandsDoNotImportCommands(t *testing.T) {
	const cobra, shared = "github.com/spf13/cobra", module + "pkg/cli/internal/command"
	listing, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`,
		"../../pkg/cli/internal/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	imports := map[string][]string{}
	for line := range strings.Lines(string(listing)) {
		fields := strings.Fields(line)
		imports[fields[0]] = fields[1:]
	}
	if !slices.Contains(imports[shared], cobra) {
		t.Fatalf("%s is not among the packages that use cobra", shared)
	}
	for from, imported := range imports {
		for _, to := range imported {
			switch {
			case to == shared && !slices.Contains(imported, cobra):
				t.Errorf("%s has no commands, so it should take a session and not import %s", from, to)
			case to != shared && slices.Contains(imports[to], cobra):
				t.Errorf("%s imports the commands of %s; move what they share to a package without cobra", from, to)
			}
		}
	}
}
