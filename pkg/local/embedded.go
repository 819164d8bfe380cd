package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"fission.local/fission/pkg/server"
	"fission.local/fission/pkg/server/api"
)

const (
	// answerTime is how long a server may take to answer before it counts as stuck.
	answerTime = 20 * time.Second
	// hurrySignal tells a server not to wait for the requests in flight when it stops.
	hurrySignal = syscall.SIGUSR1
)

// embedded is a cluster that is one background process, with the functions as its children.
type embedded struct {
	dir       string
	routerURL string
}

func newEmbedded(h Home, options UpOptions) embedded {
	return embedded{filepath.Join(h.Dir, "embedded"), options.routerURL()}
}

func (e embedded) dataDir() string      { return filepath.Join(e.dir, "data") }
func (e embedded) logFile() string      { return filepath.Join(e.dir, "server.log") }
func (e embedded) recordFile() string   { return filepath.Join(e.dir, "server.json") }
func (e embedded) runLock() processLock { return processLock(filepath.Join(e.dir, "server.lock")) }

// launch is all that a server is started with. One that differs needs a restart.
type launch struct {
	// Program identifies the executable's content.
	Program string                `json:"program"`
	Config  server.EmbeddedConfig `json:"config"`
	Owner   owner                 `json:"owner,omitempty"`
}

// owner is what a server's process belongs to.
type owner string

const (
	background owner = ""
	foreground owner = "foreground"
	systemd    owner = "systemd"
)

func (e embedded) launchWith(options UpOptions, owner owner) (launch, error) {
	if !options.HTTPS.On {
		options.HTTPS = server.HTTPS{} // What is only remembered must not restart the server.
	}
	program, err := programID()
	return launch{program, server.EmbeddedConfig{
		Settings: options.Settings, Dir: e.dataDir(), Home: filepath.Dir(e.dir),
		RouterAddress: net.JoinHostPort(options.Listen, strconv.Itoa(*options.Port)),
	}, owner}, err
}

// record is what a server saves once it serves.
type record struct {
	Version   int              `json:"version"`
	Launch    launch           `json:"launch"`
	Endpoints server.Endpoints `json:"endpoints"`
	// Stopping is set once the server drains, during which its API still answers.
	Stopping bool `json:"stopping,omitempty"`
	pid      int
}

func (r *record) client() *api.Client {
	return &api.Client{URL: r.Endpoints.ControllerURL, Token: r.Endpoints.Token, Transport: &http.Transport{
		MaxIdleConnsPerHost: 16,
		IdleConnTimeout:     30 * time.Second,
	}}
}

// serving returns the record of a server that is alive and ready, or nil.
func (e embedded) serving() (*record, error) {
	pid, alive, err := e.runLock().holder()
	if !alive {
		return nil, err
	}
	found := &record{pid: pid}
	if err := readJSON(e.recordFile(), found); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return found, nil
}

func (e embedded) namespace() string { return "default" }

func (e embedded) connect(context.Context) (*api.Client, error) {
	running, err := e.serving()
	if err != nil {
		return nil, err
	}
	if running == nil {
		return nil, errStopped(Embedded)
	}
	return running.client(), nil
}

func (e embedded) status(context.Context) (Status, error) {
	status := Status{Driver: Embedded, RouterURL: e.routerURL, Log: e.logFile()}
	running, err := e.serving()
	if running != nil {
		status.Running, status.PID, status.API = true, running.pid, running.Endpoints.ControllerURL
		status.Foreground = running.Launch.Owner == foreground
	}
	unit, _ := e.service() // A damaged record must not hide the rest.
	if unit != nil {
		status.Service, status.Journal = unit.Name, unit.Journal()
	}
	if unit != nil || status.Foreground {
		status.Log = ""
	}
	return status, err
}

func answers(ctx context.Context, client *api.Client) bool {
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	_, err := client.Info(ctx)
	return err == nil
}

func (e embedded) down(ctx context.Context, progress Progress) error {
	if err := e.stop(ctx, progress); err != nil {
		return err
	}
	// Otherwise systemd would start a server again that has crashed or been killed.
	if unit, _ := e.service(); unit != nil && unit.Available(ctx) == nil {
		return unit.Stop(ctx)
	}
	return nil
}

func (e embedded) stop(ctx context.Context, progress Progress) error {
	defer e.endLeftovers()
	pid, alive, err := e.runLock().holder()
	switch {
	case !alive || ctx.Err() != nil:
		return errors.Join(err, ctx.Err())
	case pid <= 0:
		return fmt.Errorf("the server of %s runs in another container or on another machine\nStop it there", e.dir)
	}
	limit := stopTime
	if running, _ := e.serving(); running != nil {
		// A server may wait before it hands its port over, and then for the callers of each of three listeners.
		limit += 4 * longestTimeout(ctx, running.client())
	}
	return progress.Step("Stopping the server", func() error {
		defer explainWait(progress, 2*time.Second)()
		limited, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		err := e.end(limited, pid, syscall.SIGTERM)
		if errors.Is(err, context.DeadlineExceeded) {
			progress.Notef("The server has not finished in %s, so it is killed", limit)
			return e.end(ctx, pid, syscall.SIGKILL)
		}
		return err
	})
}

func (e embedded) hurry(context.Context) {
	if pid, alive, _ := e.runLock().holder(); alive && pid > 0 {
		_ = syscall.Kill(pid, hurrySignal)
	}
}

func (e embedded) end(ctx context.Context, pid int, signal syscall.Signal) error {
	if err := syscall.Kill(pid, signal); err != nil && !errors.Is(err, syscall.ESRCH) {
		return fmt.Errorf("stopping process %d: %w", pid, err)
	}
	return e.runLock().wait(ctx)
}

func (e embedded) remove(ctx context.Context, progress Progress) error {
	if err := e.down(ctx, progress); err != nil {
		return err
	}
	if err := e.removeService(ctx); err != nil {
		return err
	}
	// Builds leave folders that may not be written to, such as Go's module cache.
	_ = filepath.WalkDir(e.dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(e.dir)
}
