// Package cli is the fission command line.
package cli

import (
	"context"
	"io"
	"runtime"
	"runtime/debug"
	"sync"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/local"
)

// Streams are a run's standard input, output and error.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// delayFirstCollection lets a short command end without collecting garbage, which would add a tenth to its time.
// After one collection, the usual pace applies.
var delayFirstCollection = sync.OnceFunc(func() {
	usual := debug.SetGCPercent(400)
	runtime.AddCleanup(new([64]byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
})

// Run carries out a command line, given without the program's name. It returns the exit code:
// 0 for success, 1 for failure, 2 for a usage mistake, and 130 if ctx cut the command short.
func Run(ctx context.Context, args []string, streams Streams) int {
	terminal := term.New(streams.In, streams.Out, streams.Err)
	// A server's arguments are its own, and it has no use for the tree of commands.
	if len(args) > 0 && args[0] == local.ServerCommand {
		return cmdutil.Report(ctx, terminal, nil, local.Serve(ctx, args[1:]))
	}
	delayFirstCollection()
	root := newRoot(cmdutil.NewFactory(terminal))
	// Given nil, cobra would read the arguments of this process.
	root.SetArgs(append([]string{}, args...))
	ran, err := root.ExecuteContextC(ctx)
	return cmdutil.Report(ctx, terminal, ran, err)
}
