package local

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"sync"
	"syscall"
	"time"

	"fission.local/fission/internal/procgroup"
	"fission.local/fission/pkg/local/internal/service"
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
	if len(args) == 2 && args[0] == string(systemd) {
		return Home{Dir: args[1]}.serveForSystemd(ctx)
	}
	return server.RunInPod(ctx, args)
}

// serve is the other end of start.
func (e embedded) serve(ctx context.Context) error {
	syscall.CloseOnExec(reportFD)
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
	var wanted launch
	if err := json.NewDecoder(os.Stdin).Decode(&wanted); err != nil {
		err = fmt.Errorf("this command is for \"fission up\" to run: %w", err)
		report(err)
		return err
	}
	var given ports
	for i := range wanted.Config.Addresses() {
		syscall.CloseOnExec(firstPortFD + i)
		given = append(given, os.NewFile(uintptr(firstPortFD+i), "port"))
	}
	err := e.run(ctx, wanted, given, &boundedLog{file: os.Stderr, path: e.logFile(), limit: 5 << 20},
		func() { report(nil) })
	if err != nil {
		report(err)
	}
	return err
}

// run makes this process the server, whoever has started it, until ctx ends. It closes the ports.
func (e embedded) run(ctx context.Context, wanted launch, given ports, log io.Writer, ready func()) error {
	defer given.close()
	hurry, stopListening := signal.NotifyContext(context.Background(), hurrySignal)
	defer stopListening()
	// Each "fission down" sends this signal, and a second one would otherwise end the process in the middle of its drain.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM)
	if err := errors.Join(os.MkdirAll(e.dataDir(), 0o700), os.Chdir(e.dir)); err != nil {
		return err
	}
	release, err := e.runLock().hold()
	if err != nil {
		return err
	}
	defer release()
	defer procgroup.AdoptOrphans()()
	_ = os.Remove(e.recordFile()) // That of a server which was killed would say that this one is ready.
	defer os.Remove(e.recordFile())
	slog.SetDefault(slog.New(slog.NewTextHandler(log, nil)))
	running, err := e.newServer(wanted.Config, given)
	if err != nil {
		return err
	}
	var recording sync.WaitGroup
	defer recording.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if err := handOverPorts(ctx, given, stop); err != nil {
		slog.Warn("a restart may refuse some requests, as the router's port cannot be handed over", "error", err)
	}
	tell := service.Notifier()
	var recordErr error
	running.Hurry = hurry.Done()
	running.Ready = func(endpoints server.Endpoints) {
		saved := record{Version: stateVersion, Launch: wanted, Endpoints: endpoints}
		if recordErr = writeJSON(e.recordFile(), saved); recordErr != nil {
			stop(recordErr)
			return
		}
		slog.Info("serving", "router", strings.Join(wanted.Config.Addresses(), ","), "api", endpoints.ControllerURL)
		ready()
		tell("READY=1")
		// Reading many functions leaves as much garbage as data, which Go would keep for minutes.
		time.AfterFunc(3*time.Second, debug.FreeOSMemory)
		recording.Go(func() {
			<-ctx.Done()
			slog.Info("stopping, once the requests in flight are answered")
			saved.Stopping = true
			_ = writeJSON(e.recordFile(), saved) // A full disk must not keep the server from stopping.
		})
	}
	err = running.Run(ctx)
	return errors.Join(err, recordErr)
}

func (e embedded) newServer(config server.EmbeddedConfig, given ports) (s server.EmbeddedServer, err error) {
	s.Config = config
	if s.Listener, err = net.FileListener(given[0]); err != nil {
		return s, err
	}
	if config.HTTPS.On {
		if s.HTTPSListener, err = net.FileListener(given[1]); err != nil {
			return s, err
		}
	}
	s.APIListener, s.Token, err = e.openAPI()
	return s, err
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
