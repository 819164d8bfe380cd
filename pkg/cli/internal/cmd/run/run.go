// Package run holds "fission run".
package run

import (
	"cmp"
	"errors"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/invoke"
	"fission.local/fission/pkg/server/api"
)

// Command is "fission run".
func Command(f *cmdutil.Factory) *cobra.Command {
	var name string
	var plain bool
	cmd := &cobra.Command{
		Use:   "run NAME -- COMMAND...",
		Short: "Run a command with an app's code, variables and data",
		Long: `Run a command in the folder of the version that serves, with its variables and its data. It gets
standard input, signals, and a terminal if there is one. Its exit code becomes this command's.

Several words are a program and its arguments. A single one is a line for the shell.`,
		Example: "fission run hello -- ls -l\nfission run hello -- 'echo $FISSION_CODE_DIR'",
	}
	f.Existing(cmd, api.KindFunction, &name)
	cmd.Flags().BoolVarP(&plain, "no-tty", "T", false, "Give the command no terminal, although there is one")
	takeName := cmd.Args
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		dash := cmd.ArgsLenAtDash()
		if dash < 0 || dash == len(args) {
			return errors.New(`the command is missing; it comes after "--"`)
		}
		return takeName(cmd, args[:dash])
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		task := api.Task{Command: shellLine(args[cmd.ArgsLenAtDash():])}
		if err := task.Validate(); err != nil {
			return cmdutil.Usagef("%w", err)
		}
		if strings.Contains(name, "@") {
			return cmdutil.Usagef("a command runs with the revision that serves, so name the function alone")
		}
		if _, err := cmdutil.Get[*api.Function](cmd.Context(), f, name); err != nil {
			return err
		}
		if !plain {
			task.Terminal = invoke.TerminalOf(f.IO)
		}
		code, err := invoke.Run(cmd.Context(), f.Session, name, task)
		return cmp.Or(err, cmdutil.Exit(code))
	}
	return cmd
}

// shellLine has a program take the place of the shell, so that the exit code after a signal is the program's own.
func shellLine(words []string) string {
	switch {
	case len(words) == 1:
		return words[0]
	case strings.Contains(words[0], "="):
		return "exec env " + shellescape.QuoteCommand(words)
	}
	return "exec " + shellescape.QuoteCommand(words)
}
