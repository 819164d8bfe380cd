// Package ui is "fission ui". Watches become messages (source.go), a model takes them and
// the keys in without doing any I/O (model.go), and frame.go draws the model.
package ui

import (
	"context"
	"errors"
	"io"
	"os/signal"
	"syscall"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/spf13/cobra"

	_ "fission.local/fission/pkg/cli/internal/cmd/ui/noquery" // See its comment.
	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/term"
)

// Command is "fission ui".
func Command(f *cmdutil.Factory) *cobra.Command {
	return &cobra.Command{
		Use:     "ui",
		Short:   "Watch pods, functions, triggers, builds and runs in the terminal",
		Example: "fission ui\nfission ui --namespace test",
		RunE:    func(cmd *cobra.Command, _ []string) error { return run(cmd.Context(), f) },
	}
}

func run(ctx context.Context, f *cmdutil.Factory) error {
	terminal := f.IO
	if !terminal.InTerminal || !terminal.OutTerminal {
		return errors.New("fission ui needs a terminal\nFor a pipe or a script, run: fission pods --watch")
	}
	if _, err := f.Client(ctx); err != nil {
		return err
	}
	status, _ := f.Status(ctx)
	// Output from the actions behind the keys would garble the screen.
	f.IO = term.New(nil, io.Discard, io.Discard)
	defer func() { f.IO = terminal }()

	ctx, stop := signal.NotifyContext(ctx, syscall.SIGHUP)
	defer stop()
	program := tea.NewProgram(newModel(ctx, cluster{f}, string(status.Driver)+" "+status.RouterURL,
		f.ChosenNamespace(), f.Now()),
		tea.WithContext(ctx), tea.WithInput(terminal.In), tea.WithOutput(terminal.Out),
		tea.WithAltScreen(), tea.WithFPS(30), tea.WithoutSignalHandler())
	go follow(ctx, f.Reconnect, program.Send)
	if _, err := program.Run(); ctx.Err() == nil {
		return err
	}
	return nil
}
