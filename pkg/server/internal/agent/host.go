// Package agent runs functions on built-in runtimes, each in a process of its own. The same
// code does so inside the embedded server and inside a pod.
package agent

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"fission.local/fission/internal/confine"
	"fission.local/fission/internal/limits"
	"fission.local/fission/internal/procgroup"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/workload"
)

// Config configures a Host.
type Config struct {
	// Dir belongs to the host, which clears it.
	Dir         string
	OpenArchive workload.OpenArchive
	Logs        workload.Logs
	Limits      limits.Limits
	// DataDir holds the lasting folders of functions that keep their writes.
	DataDir string
	// Confinement, if set, keeps each process to its own folders.
	Confinement *confine.Policy
	// Protected, if set, reports whether a function has a route with checks now.
	Protected func(*api.Function) bool
	// Variables are given to every function. They override those of its environment.
	Variables map[string]string
	// Pod is the name in log lines. Without it, each process has a name of its own.
	Pod string
	// Listen makes the socket for one process. Without it, each gets a private Unix socket.
	Listen func() (net.Listener, error)
	// SecretsDir and ConfigsDir are for a host with one function. Without them, each has its own.
	SecretsDir, ConfigsDir string
	// CodeLinks are for such a host too. Each becomes a link to the function's code.
	CodeLinks []string
	// Changed is called, with no lock held, when a spare comes, goes, or fails to start.
	Changed func()
}

// Host is what the agents of one machine or pod share: code, runtimes and a folder.
type Host struct {
	config    Config
	scratch   string
	ledger    *procgroup.Ledger
	sockets   *socketFolder
	code      *codeCache
	data      keptData
	links     codeLinks
	templates *templates
	// runtimeFiles are what every process may read of scratch.
	runtimeFiles []string

	interpreters sync.Map // from a program's name to its real path
	// loads counts those that are in progress or have just ended, during which no spare is started.
	loads atomic.Int32
	turns turns

	ctx     context.Context // ends every process
	cancel  context.CancelFunc
	mu      sync.Mutex // orders additions to running before Close's wait
	running sync.WaitGroup
}

var errClosed = errors.New("the agent is shutting down")

// NewHost clears what an earlier host left in the folder, processes included.
func NewHost(config Config) (host *Host, err error) {
	config.Limits = config.Limits.WithDefaults()
	if config.Changed == nil {
		config.Changed = func() {}
	}
	host = &Host{config: config, turns: newTurns(), templates: newTemplates(), links: codeLinks{paths: config.CodeLinks}}
	if host.ledger, err = procgroup.OpenLedger(filepath.Join(config.Dir, "groups")); err != nil {
		return nil, err
	}
	if host.scratch, err = resetScratch(config.Dir); err != nil {
		return nil, err
	}
	if err := host.writeParentFiles(); err != nil {
		return nil, err
	}
	if host.sockets, err = openSocketFolder(config.Dir, config.Confinement.TempDir("/tmp")); err != nil {
		return nil, err
	}
	if config.Listen == nil {
		host.config.Listen = host.sockets.listen
	}
	host.code = newCodeCache(filepath.Join(host.scratch, "code"), config.OpenArchive, config.Limits)
	host.runtimeFiles, err = listRuntimeFiles(host.scratch, host.code.namespaceFolder(libraries.namespace))
	if err != nil {
		return nil, err
	}
	if config.SecretsDir == "" {
		host.code.temporary, err = openTemporary(config.Dir, config.Confinement.TempDir(os.TempDir()))
		if err != nil && config.Confinement != nil {
			return nil, err
		} else if err != nil { // A pod's root may be read-only. Its functions run all the same.
			slog.Warn("functions have no temporary folders", "error", err)
		}
	}
	host.ctx, host.cancel = context.WithCancel(context.Background())
	return host, nil
}

// resetScratch returns a path without links, which is how interpreters report it.
func resetScratch(dir string) (string, error) {
	scratch, err := filepath.Abs(filepath.Join(dir, "scratch"))
	if err != nil {
		return "", err
	}
	if err := errors.Join(removeAll(scratch), os.Mkdir(scratch, 0o700), writeRuntimes(scratch)); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(scratch)
}

// listRuntimeFiles is for a scratch folder that holds only those so far. It adds the folder for libraries.
func listRuntimeFiles(scratch, libraries string) (paths []string, _ error) {
	entries, err := os.ReadDir(scratch)
	for _, entry := range entries {
		paths = append(paths, filepath.Join(scratch, entry.Name()))
	}
	return append(paths, libraries), errors.Join(err, os.MkdirAll(libraries, 0o700))
}

// Close stops every process, waits for them, and removes their files.
func (h *Host) Close() {
	h.mu.Lock()
	h.cancel()
	h.mu.Unlock()
	h.running.Wait()
	h.sockets.remove()
	removeTemporary(h.config.Dir)
	_ = removeAll(h.scratch)
}

// track makes Close wait for a call of running.Done. It fails once Close has begun.
func (h *Host) track() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.ctx.Err() != nil {
		return errClosed
	}
	h.running.Add(1)
	return nil
}
