package local

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	"fission.local/fission/internal/gcpace"
	"fission.local/fission/internal/procgroup"
	"fission.local/fission/pkg/server"
)

// ServerCommand is the first argument with which Up and the manifests run this program.
// A program that calls Up must pass the arguments after it to Serve.
const ServerCommand = "server"

// Serve runs the role that args name until ctx ends: an embedded cluster's server, or what a pod holds.
func Serve(ctx context.Context, args []string) error {
	if len(args) == 2 && args[0] == string(Embedded) {
		return embedded{dir: args[1]}.serve(ctx)
	}
	return server.RunInPod(ctx, args)
}

// serve is the other end of start.
func (e embedded) serve(ctx context.Context) error {
	syscall.CloseOnExec(reportFD)
	syscall.CloseOnExec(portFD)
	reporter := os.NewFile(reportFD, "report")
	var once sync.Once
	report := func(err error) {
		once.Do(func() {
			var report startReport
			if err != nil {
				report.Error = err.Error()
			}
			// If nobody listens any more, the next up finds the record.
			_ = json.NewEncoder(reporter).Encode(report)
			reporter.Close()
		})
	}
	err := e.serveAndReport(ctx, report)
	if err != nil {
		report(err)
	}
	return err
}

func (e embedded) serveAndReport(ctx context.Context, report func(error)) error {
	var wanted launch
	if err := json.NewDecoder(os.Stdin).Decode(&wanted); err != nil {
		return fmt.Errorf("this command is for \"fission up\" to run: %w", err)
	}
	hurry, stopListening := signal.NotifyContext(context.Background(), hurrySignal)
	defer stopListening()
	// Each "fission down" sends this signal, and a second one would otherwise end the process in the middle of its drain.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM)
	release, err := e.runLock().hold()
	if err != nil {
		return err
	}
	defer release()
	defer procgroup.AdoptOrphans()()
	gcpace.Start()
	defer os.Remove(e.recordFile())
	slog.SetDefault(slog.New(slog.NewTextHandler(&boundedLog{file: os.Stderr, path: e.logFile(), limit: 5 << 20}, nil)))
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	port := os.NewFile(portFD, "port")
	listener, err := net.FileListener(port)
	if err != nil {
		return err
	}
	if err := handOverPort(ctx, port, stop); err != nil {
		slog.Warn("a restart may refuse some requests, as the router's port cannot be handed over", "error", err)
	}
	var recording sync.WaitGroup
	defer recording.Wait()
	defer stop(nil)
	ready := func(endpoints server.Endpoints) {
		saved := record{Version: stateVersion, Launch: wanted, Endpoints: endpoints}
		err := writeJSON(e.recordFile(), saved)
		report(err)
		if err != nil {
			stop(err)
		}
		// Reading many functions leaves as much garbage as data, which Go would keep for minutes.
		time.AfterFunc(3*time.Second, debug.FreeOSMemory)
		recording.Go(func() {
			<-ctx.Done()
			saved.Stopping = true
			_ = writeJSON(e.recordFile(), saved) // A full disk must not keep the server from stopping.
		})
	}
	return server.EmbeddedServer{Config: wanted.Config, Listener: listener, Ready: ready, Hurry: hurry.Done()}.Run(ctx)
}

// boundedLog keeps a file that is open for appending under a limit, with what came before in a
// second file. It empties the file and does not replace it, so that a crash is still written there.
type boundedLog struct {
	file  *os.File
	path  string
	limit int64
}

func (l *boundedLog) Write(line []byte) (int, error) {
	if info, err := l.file.Stat(); err == nil && info.Size()+int64(len(line)) > l.limit {
		if older, err := os.ReadFile(l.path); err == nil {
			_ = os.WriteFile(l.path+".1", older, 0o600) // On a full disk, the newer lines matter more.
		}
		if err := l.file.Truncate(0); err != nil {
			return 0, err
		}
	}
	return l.file.Write(line)
}
