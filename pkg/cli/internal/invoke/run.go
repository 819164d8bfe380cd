package invoke

import (
	"cmp"
	"context"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
	xterm "golang.org/x/term"

	"fission.local/fission/pkg/cli/internal/session"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/server/api"
)

// maxInterrupts is the count of interrupts at which a user has given up on a command that ignores them.
const maxInterrupts = 3

// TerminalOf describes the user's terminal. It is nil if input or output is redirected, which a terminal would alter.
func TerminalOf(streams *term.Streams) *api.Terminal {
	if !streams.InTerminal || !streams.OutTerminal || !streams.ErrTerminal {
		return nil
	}
	columns, rows, _ := xterm.GetSize(int(streams.Out.(*os.File).Fd()))
	return &api.Terminal{Type: cmp.Or(os.Getenv("TERM"), "dumb"), Columns: uint16(columns), Rows: uint16(rows)}
}

// Run runs a task with the session's streams, which pass unaltered, and returns its exit code.
// Once it has started, signals are the command's to act on, and so is the one that ends ctx.
func Run(ctx context.Context, s *session.Session, function string, task api.Task) (int, error) {
	client, err := s.Client(ctx)
	if err != nil {
		return 0, err
	}
	running, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	detach := context.AfterFunc(ctx, giveUp)
	defer detach()
	signals := make(chan os.Signal, 8)
	defer signal.Stop(signals)
	restore := func() {}
	defer func() { restore() }()
	streams := api.TaskStreams{
		In: s.IO.In, Out: s.IO.Out, Err: s.IO.Err,
		Waiting: func(reason string) { s.IO.Notef("Waiting, as %s", reason) },
		Started: func(conn *api.TaskConn) {
			signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2,
				syscall.SIGWINCH)
			detach()
			if task.Terminal != nil {
				restore = makeRaw(s.IO)
				signals <- syscall.SIGWINCH // The size may have changed while the command started.
			}
			go passSignals(running, signals, conn, s.IO, giveUp)
		},
	}
	return client.Run(running, api.Reference{Namespace: s.Namespace(), Name: function}, task, streams)
}

// makeRaw leaves keys such as Ctrl-C to the command's own terminal.
func makeRaw(streams *term.Streams) (restore func()) {
	fd := int(streams.In.(*os.File).Fd())
	before, err := xterm.MakeRaw(fd)
	if err != nil {
		return func() {}
	}
	return func() { _ = xterm.Restore(fd, before) }
}

func passSignals(
	ctx context.Context, signals <-chan os.Signal, conn *api.TaskConn, streams *term.Streams, giveUp func(),
) {
	for interrupts := 0; interrupts < maxInterrupts; {
		var frame api.TaskFrame
		select {
		case <-ctx.Done():
			return
		case sig := <-signals:
			frame.Signal = unix.SignalName(sig.(syscall.Signal))
		}
		switch frame.Signal {
		case "SIGWINCH":
			frame = api.TaskFrame{Resize: TerminalOf(streams)}
		case "SIGINT", "SIGTERM":
			interrupts++
		}
		_ = conn.Send(frame) // The receiver hears of a broken connection.
	}
	giveUp()
}
