package appdata

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// The locks are flock's. Such a lock belongs to an open file, so it lasts until the last process that has inherited the
// file has ended, however that and its parent end.
const (
	// dataLock is shared by the processes of the holder, and is exclusive while the holder changes.
	dataLock = "lock"
	// webLock keeps a web instance from starting before the last has written what it had in memory.
	webLock = "web.lock"
	// placingLock guards the state, the lists and the parked files. It is taken after dataLock.
	placingLock = "placing.lock"
	// importLock guards a copy that is still arriving.
	importLock = "import.lock"
)

// lockPause is the time between two tries. A blocking flock could not be cancelled.
const lockPause = 2 * time.Millisecond

// ErrHeld is the failure to get the lock in time.
var ErrHeld = errors.New("a process that is still running holds the app's data")

// Hold is a share in an app's data.
type Hold struct {
	// Lock must be inherited by each process that uses the data, and closed once they have ended.
	Lock *os.File
	// File is the name of a release that is a single file. Top is a zip's only top folder, if it has one.
	File, Top string
	// Skipped has the files that this call did not bring up to date, as the app has changed, made or deleted them.
	Skipped []string
}

// Hold waits until no process of another holder is left, and returns with the release's files in place.
func (f Folder) Hold(ctx context.Context, holder string, release Release) (*Hold, error) {
	hold, staged := &Hold{}, false
	err := poll(ctx, func() (done bool, err error) {
		if hold.Lock, err = f.share(holder); hold.Lock != nil || err != nil {
			return true, err
		}
		if !staged {
			if err := f.Stage(ctx, release); err != nil {
				return true, err
			}
			staged = true
		}
		lock, err := f.tryLock(dataLock, unix.LOCK_EX)
		if lock == nil {
			return false, err
		}
		defer lock.Close()
		if hold.Skipped, err = f.handOver(ctx, holder, release); err != nil {
			return true, err
		}
		return false, nil // The next try shares the lock.
	})
	if err != nil {
		return nil, err
	}
	current, err := f.readState()
	if err != nil {
		hold.Lock.Close()
		return nil, err
	}
	hold.File, hold.Top = current.File, current.Top
	return hold, nil
}

// share returns nil unless the data is the holder's already. That cannot change while the lock is shared.
func (f Folder) share(holder string) (*os.File, error) {
	lock, err := f.tryLock(dataLock, unix.LOCK_SH)
	if lock == nil {
		return nil, err
	}
	if current, _ := os.Readlink(f.file("holder")); current != holder || exists(f.path("restored")) {
		return nil, lock.Close()
	}
	return lock, nil
}

// handOver needs dataLock held exclusively.
func (f Folder) handOver(ctx context.Context, holder string, release Release) (skipped []string, err error) {
	err = f.locked(ctx, placingLock, func() error {
		if err := errors.Join(f.takeRestored(), ignoreMissing(os.Remove(f.file("holder")))); err != nil {
			return err
		}
		if skipped, err = f.place(ctx, release); err != nil {
			return err
		}
		return f.usingReserve(func() error { return os.Symlink(holder, f.file("holder")) })
	})
	return skipped, err
}

// HoldWeb waits until the app's last web instance has ended. The caller closes the file once its own has.
func (f Folder) HoldWeb(ctx context.Context) (*os.File, error) { return f.lock(ctx, webLock) }

// alone does work while no process of the app runs.
func (f Folder) alone(ctx context.Context, work func() error) error {
	return f.locked(ctx, dataLock, func() error { return f.locked(ctx, placingLock, work) })
}

func (f Folder) locked(ctx context.Context, name string, work func() error) error {
	lock, err := f.lock(ctx, name)
	if err != nil {
		return err
	}
	defer lock.Close()
	return work()
}

func (f Folder) lock(ctx context.Context, name string) (lock *os.File, err error) {
	err = poll(ctx, func() (bool, error) {
		lock, err = f.tryLock(name, unix.LOCK_EX)
		return lock != nil, err
	})
	return lock, err
}

// tryLock returns nil if another has the lock.
func (f Folder) tryLock(name string, how int) (*os.File, error) {
	if err := os.MkdirAll(string(f), 0o770); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(f.path(name), os.O_RDWR|os.O_CREATE, 0o660)
	if err != nil {
		return nil, ignoreMissing(err)
	}
	err = unix.Flock(int(file.Fd()), how|unix.LOCK_NB)
	if err != nil && !errors.Is(err, unix.EWOULDBLOCK) {
		file.Close()
		return nil, fmt.Errorf("locking %s: %w", file.Name(), err)
	}
	// Delete may have removed the file since it was opened.
	opened, _ := file.Stat()
	named, _ := os.Stat(file.Name())
	if err != nil || !os.SameFile(opened, named) {
		return nil, file.Close()
	}
	return file, nil
}

func poll(ctx context.Context, try func() (done bool, err error)) error {
	for {
		if done, err := try(); done || err != nil {
			return err
		}
		select {
		case <-time.After(lockPause):
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", ErrHeld, context.Cause(ctx))
		}
	}
}
