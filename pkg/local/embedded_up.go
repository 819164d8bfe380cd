package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"

	"fission.local/fission/pkg/local/internal/service"
)

func (e embedded) up(ctx context.Context, options UpOptions, progress Progress) error {
	if options.Workers > 0 || options.RouterReplicas > 1 || options.ServerImage != "" {
		return errors.New("an embedded cluster is one process, so --workers, " +
			"--router-replicas and --server-image do not apply\nLeave them out, or use --driver kind")
	}
	// This is no error, as a machine that needs a certain image for kind names it once, in a variable.
	if options.NodeImage != "" {
		progress.Notef("An embedded cluster has no nodes, so --node-image has no effect")
	}
	installed, err := e.service()
	if err != nil {
		return err
	}
	// A record that cannot be read is replaced by the restart.
	running, _ := e.serving()
	if running != nil && running.Stopping {
		running.Launch.Owner = background // Whoever it belonged to has let it go.
	}
	owner, err := chooseOwner(options, installed, running)
	if err != nil {
		return err
	}
	wanted, err := e.launchWith(options, owner)
	if err != nil {
		return err
	}
	reason, needed := needsStart(ctx, running, wanted)
	if needed && owner == foreground && options.ended == nil {
		return fmt.Errorf("the server runs in the foreground, as process %d, and would have to restart\n"+
			"Restart it where it runs, with the new program or flags. To stop it: fission down", running.pid)
	}
	if owner == systemd {
		err = e.installService(ctx, installed)
	}
	if err == nil && needed {
		if reason != "" {
			progress.Notef("%s", reason)
		}
		err = e.replace(ctx, running, wanted, options.ended, progress)
	}
	if err == nil {
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	if installed == nil {
		err = errors.Join(err, e.removeService(ctx))
	}
	e.bringBack(ctx, running, wanted.Program, progress)
	return err
}

func chooseOwner(options UpOptions, installed *service.Unit, running *record) (owner, error) {
	atBoot := *cmp.Or(options.AtBoot, new(installed != nil))
	inForeground := running != nil && running.Launch.Owner == foreground
	switch {
	case inForeground && (options.ended != nil || atBoot):
		return "", fmt.Errorf("the server already runs in the foreground, as process %d\n"+
			"Stop it first: fission down", running.pid)
	case options.ended != nil && atBoot:
		return "", errors.New("the server is a systemd service\nRemove that first: fission up --at-boot=false")
	case options.ended != nil || inForeground:
		return foreground, nil
	case atBoot:
		return systemd, nil
	}
	return background, nil
}

// needsStart gives a reason if a user would not expect the start.
func needsStart(ctx context.Context, running *record, wanted launch) (reason string, needed bool) {
	switch {
	case running == nil || running.Stopping:
		return "", true
	case running.Launch.Program != wanted.Program:
		return "The server is another build of fission, so it restarts", true
	case !reflect.DeepEqual(running.Launch, wanted):
		return "The settings have changed, so the server restarts", true
	}
	return "", !answers(ctx, running.client())
}

// replace stops the server that is running, if any, and returns once the wanted one serves.
func (e embedded) replace(
	ctx context.Context, running *record, wanted launch, ended chan<- error, progress Progress,
) error {
	given, err := e.stopAndListen(ctx, running, wanted.Config.Addresses(), progress)
	if err != nil {
		return err
	}
	// An old record would send commands to a server that is not ready.
	err = errors.Join(os.MkdirAll(e.dataDir(), 0o700), os.RemoveAll(e.recordFile()))
	if err == nil && wanted.Owner != systemd {
		err = e.removeService(ctx)
	}
	if err == nil && wanted.Owner == foreground {
		return e.startHere(ctx, wanted, given, ended)
	}
	defer given.close()
	switch {
	case err != nil:
		return err
	case wanted.Owner == systemd:
		return progress.Step("Starting the service", func() error { return e.startService(ctx, given) })
	}
	return progress.Step("Starting the server", func() error { return e.start(ctx, wanted, given) })
}

// startHere returns once this process serves. From then on nothing in it may look at the server's lock.
func (e embedded) startHere(ctx context.Context, wanted launch, given ports, ended chan<- error) error {
	ready, result := make(chan struct{}), make(chan error, 1)
	go func() { result <- e.run(ctx, wanted, given, os.Stderr, func() { close(ready) }) }()
	select {
	case <-ready:
		go func() { ended <- <-result }()
		return nil
	case err := <-result:
		if err == nil || ctx.Err() != nil { // It was told to stop as it started, which is no failure.
			ended <- nil
			return nil
		}
		return fmt.Errorf("the server cannot start: %w", err)
	}
}

// bringBack starts the server of before a failed change again, as far as that is this command's to do.
func (e embedded) bringBack(ctx context.Context, before *record, program string, progress Progress) {
	if before == nil || before.Stopping || before.Launch.Owner != background || before.Launch.Program != program {
		return
	}
	if _, alive, err := e.runLock().holder(); alive || err != nil {
		return
	}
	progress.Notef("Going back to the earlier settings")
	if err := e.replace(ctx, nil, before.Launch, nil, progress); err != nil {
		progress.Notef("That has failed too: %v", err)
	}
}
