// Fission runs serverless functions on Kubernetes, or on this machine alone.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"fission.local/fission/pkg/cli"
)

func main() {
	ctx, restoreSignals := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal asks for a clean end, and a second one does not wait for it.
	context.AfterFunc(ctx, restoreSignals)
	os.Exit(cli.Run(ctx, os.Args[1:], cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}))
}
