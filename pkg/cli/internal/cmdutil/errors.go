package cmdutil

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"fission.local/fission/internal/suggest"
	"fission.local/fission/pkg/cli/internal/session"
	"fission.local/fission/pkg/cli/internal/term"
)

// ErrReported fails a command that has already told the user why.
var ErrReported = errors.New("the command failed")

// ExitCode ends the program with the code of a command that it has run for the user.
type ExitCode int

func (c ExitCode) Error() string { return fmt.Sprint("the command exited with code ", int(c)) }

// Exit is nil for the code 0.
func Exit(code int) error {
	if code == 0 {
		return nil
	}
	return ExitCode(code)
}

// runError marks what a command returned. All other errors are cobra's, about the command line.
type runError struct{ error }

func (e runError) Unwrap() error { return e.error }

// Usagef is a mistake in the command line, which exits with 2.
func Usagef(format string, args ...any) error { return session.Usagef(format, args...) }

// DidYouMean is a sentence, with a space before it, that offers the nearest candidate. It is "" if none is near.
func DidYouMean(name string, candidates []string) string {
	if nearest, found := suggest.Nearest(name, candidates); found {
		return fmt.Sprintf(" Did you mean %q?", nearest)
	}
	return ""
}

// Report prints the error of a run, and returns the exit code. An error's first line is what went
// wrong; further lines, such as what to do next, are indented under it. Cmd is nil for a server.
func Report(ctx context.Context, streams *term.Streams, cmd *cobra.Command, err error) int {
	switch code, isCode := errors.AsType[ExitCode](err); {
	case err == nil, isCode:
		return int(code)
	case ctx.Err() != nil && (errors.Is(err, context.Canceled) || errors.Is(err, context.Cause(ctx))):
		return 130
	case errors.Is(err, ErrReported):
		return 1
	}
	streams.Errorf("%s %s", term.Red("Error:"), strings.ReplaceAll(strings.TrimSpace(err.Error()), "\n", "\n  "))
	_, ran := errors.AsType[runError](err)
	_, isUsage := errors.AsType[session.UsageError](err)
	if cmd == nil || ran && !isUsage {
		return 1
	}
	if example, _, _ := strings.Cut(strings.TrimSpace(cmd.Example), "\n"); example != "" && cmd.HasParent() {
		streams.Errorf("  For example: %s", example)
	}
	streams.Errorf("  For more, run: %s --help", cmd.CommandPath())
	return 2
}
