package cli

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/term"
)

var update = flag.Bool("update", false, "rewrite docs/commands.md")

func newTree() *cobra.Command {
	return newRoot(cmdutil.NewFactory(term.New(nil, io.Discard, io.Discard)))
}

// visit calls a function for each command that the help shows.
func visit(cmd *cobra.Command, each func(*cobra.Command)) {
	each(cmd)
	for _, child := range cmd.Commands() {
		if !child.Hidden {
			visit(child, each)
		}
	}
}

func TestEveryCommandExplainsItself(t *testing.T) {
	summary := regexp.MustCompile(`^[A-Z].{8,98}[^.]$`)
	visit(newTree(), func(cmd *cobra.Command) {
		if !summary.MatchString(cmd.Short) {
			t.Errorf("%s: the summary %q should be one short line, with a capital and no full stop",
				cmd.CommandPath(), cmd.Short)
		}
		if !cmd.HasSubCommands() && cmd.Example == "" {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			if !flag.Hidden && flag.Usage == "" {
				t.Errorf("%s --%s has no help", cmd.CommandPath(), flag.Name)
			}
		})
	})
}

func TestEveryExampleIsAValidCommandLine(t *testing.T) {
	visit(newTree(), func(cmd *cobra.Command) {
		if !slices.Contains(checkCommandLines(t, cmd.Example), cmd.CommandPath()) && !cmd.HasSubCommands() {
			t.Errorf("no example of %s runs it", cmd.CommandPath())
		}
	})
}

// checkCommandLines parses each call of the program in a script, and returns the commands' paths.
func checkCommandLines(t *testing.T, script string) (paths []string) {
	call := regexp.MustCompile(`(?m)(?:^ *|[(|&=] ?)fission ((?:'[^']*'|"[^"]*"|[^|<>#)&\n'"])*)`)
	for _, match := range call.FindAllStringSubmatch(strings.ReplaceAll(script, "\\\n", ""), -1) {
		found, rest, err := newTree().Find(shellWords(t, match[1]))
		if err == nil {
			paths, err = append(paths, found.CommandPath()), parse(found, rest)
		}
		if err != nil {
			t.Errorf("fission %s: %v", match[1], err)
		}
	}
	return paths
}

func parse(cmd *cobra.Command, args []string) error {
	for _, step := range []func() error{
		func() error { return cmd.ParseFlags(args) },
		func() error { return cmd.ValidateArgs(cmd.Flags().Args()) },
		cmd.ValidateRequiredFlags, cmd.ValidateFlagGroups,
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func shellWords(t *testing.T, line string) []string {
	split := exec.Command("sh", "-fc", `printf '%s\n' `+line)
	split.Env = []string{"ID=1"}
	words, err := split.Output()
	if err != nil {
		t.Fatalf("a shell cannot read %q: %v", line, err)
	}
	return strings.Split(strings.TrimSuffix(string(words), "\n"), "\n")
}

func TestTheReferenceIsUpToDate(t *testing.T) {
	const file = "../../docs/commands.md"
	want := reference(newTree())
	if *update {
		if err := os.WriteFile(file, want, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	got, err := os.ReadFile(file)
	if diff := cmp.Diff(string(got), string(want)); err != nil || diff != "" {
		t.Errorf("run: go test ./pkg/cli -run Reference -update\n%v\n%s", err, diff)
	}
}

func reference(root *cobra.Command) []byte {
	var page bytes.Buffer
	fmt.Fprint(&page, "# Commands\n\n<!-- Made from the help by: go test ./pkg/cli -run Reference -update -->\n\n",
		"[The command line](command-line.md) says what all commands have in common.\n\n| Command | Does |\n|---|---|\n")
	for _, cmd := range root.Commands() {
		if !cmd.Hidden {
			fmt.Fprintf(&page, "| [%s](#fission-%[1]s) | %s |\n", cmd.Name(), cmd.Short)
		}
	}
	fmt.Fprint(&page, "\nEvery command takes these flags:\n", flagTable(root.PersistentFlags()))
	visit(root, func(cmd *cobra.Command) {
		if !cmd.HasParent() {
			return
		}
		level, text := "###", cmd.Long
		if cmd.Parent() == root {
			level = "##"
		}
		if text == "" {
			text = cmd.Short + "."
		}
		fmt.Fprintf(&page, "\n%s %s\n\n%s\n", level, cmd.CommandPath(), text)
		if len(cmd.Aliases) > 0 && !cmd.HasSubCommands() {
			fmt.Fprintf(&page, "Also: `%s`.\n", strings.Join(cmd.Aliases, "`, `"))
		}
		if cmd.Example != "" {
			fmt.Fprintf(&page, "\n```sh%s\n```\n", strings.ReplaceAll("\n"+cmd.Example, "\n  ", "\n"))
		}
		fmt.Fprint(&page, flagTable(cmd.NonInheritedFlags()))
	})
	return page.Bytes()
}

func flagTable(flags *pflag.FlagSet) string {
	var rows strings.Builder
	for line := range strings.Lines(flags.FlagUsages()) {
		name, meaning, _ := strings.Cut(strings.TrimSpace(line), "   ")
		if name != "--name string" {
			escape := strings.NewReplacer("|", `\|`, "*", `\*`, "$", `\$`).Replace
			fmt.Fprintf(&rows, "| `%s` | %s |\n", strings.ReplaceAll(name, "|", `\|`), escape(strings.TrimSpace(meaning)))
		}
	}
	if rows.Len() == 0 {
		return ""
	}
	return "\n| Flag | Meaning |\n|---|---|\n" + rows.String()
}
