package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"fission.local/fission/pkg/local/internal/service"
	"fission.local/fission/pkg/server/api"
)

// serviceRecord is there for as long as the cluster has a systemd service.
type serviceRecord struct {
	Version int `json:"version"`
	service.Unit
}

func (e embedded) serviceFile() string { return filepath.Join(e.dir, "service.json") }

// service returns nil if the cluster does not start at boot.
func (e embedded) service() (*service.Unit, error) {
	var found serviceRecord
	if err := readJSON(e.serviceFile(), &found); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return &found.Unit, nil
}

// StartsAtBoot reports whether the home's cluster has a systemd service.
func (h Home) StartsAtBoot() bool {
	unit, _ := newEmbedded(h, UpOptions{}).service()
	return unit != nil
}

// installService makes the service, or has the installed one run this program. It starts nothing.
func (e embedded) installService(ctx context.Context, unit *service.Unit) (err error) {
	home := filepath.Dir(e.dir)
	if unit == nil {
		if unit, err = service.For(home); err != nil {
			return err
		}
	}
	if err := unit.Available(ctx); err != nil {
		return err
	}
	program, err := os.Executable()
	if err != nil {
		return err
	}
	text, err := unit.Text(home, program, ServerCommand, string(systemd), home)
	if err != nil {
		return err
	}
	// The record comes first, so that whatever an interruption leaves can be removed.
	err = errors.Join(os.MkdirAll(e.dir, 0o700), writeJSON(e.serviceFile(), serviceRecord{stateVersion, *unit}))
	if err != nil {
		return err
	}
	return unit.Install(ctx, text)
}

func (e embedded) removeService(ctx context.Context) error {
	unit, err := e.service()
	if unit == nil {
		return err
	}
	if err := unit.Remove(ctx); err != nil {
		return err
	}
	return os.Remove(e.serviceFile())
}

// startService holds the ports open until the server that systemd starts has taken them.
func (e embedded) startService(ctx context.Context, given ports) error {
	unit, err := e.service()
	if err != nil {
		return err
	}
	return e.atHandover(func(path string) error {
		offering, stop := context.WithCancel(ctx)
		done := make(chan struct{})
		defer func() { stop(); <-done }()
		if err := given.offer(offering, path, func() {}, func() { close(done) }); err != nil {
			return err
		}
		return unit.Start(ctx)
	})
}

// serveForSystemd serves with the settings of the last Up. It does not take the home's lock, which an Up holds while
// it waits for this server.
func (h Home) serveForSystemd(ctx context.Context) error {
	options, err := h.readState()
	if err != nil {
		return err
	}
	if options.Driver != Embedded || options.Port == nil {
		return fmt.Errorf("%s holds no embedded cluster\nMake one with: fission up --at-boot", h.Dir)
	}
	if err := api.CheckUpgrade(options.protocol); err != nil {
		return err
	}
	e := newEmbedded(h, options)
	wanted, err := e.launchWith(options, systemd)
	if err != nil {
		return err
	}
	if pid, alive, _ := e.runLock().holder(); alive {
		return fmt.Errorf("the server of %s already runs, as process %d", h.Dir, pid)
	}
	addresses := wanted.Config.Addresses()
	given := e.takePorts(addresses, addresses)
	if err := given.open(addresses); err != nil {
		return err
	}
	return e.run(ctx, wanted, given, os.Stderr, func() {})
}
