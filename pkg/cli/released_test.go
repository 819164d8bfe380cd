package cli

import (
	"fmt"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"fission.local/fission/internal/testutil/released"
)

// commandLines lists a command, its aliases and its flags, and those of the commands below it. Hidden ones count.
func commandLines(cmd *cobra.Command) []string {
	path := cmd.CommandPath()
	lines := []string{path}
	for _, alias := range cmd.Aliases {
		lines = append(lines, path+" alias "+alias)
	}
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		takes := "VALUE"
		if flag.NoOptDefVal != "" {
			takes = "alone"
		}
		if cmd.PersistentFlags().Lookup(flag.Name) != nil {
			takes += ", inherited"
		}
		lines = append(lines, fmt.Sprintf("%s --%s %s", path, flag.Name, takes))
		if flag.Shorthand != "" {
			lines = append(lines, fmt.Sprintf("%s -%s is --%s", path, flag.Shorthand, flag.Name))
		}
	})
	for _, child := range cmd.Commands() {
		lines = append(lines, commandLines(child)...)
	}
	return lines
}

func TestNoReleasedCommandOrFlagHasGone(t *testing.T) {
	released.Check(t, "testdata/released.txt", commandLines(newTree()))
}
