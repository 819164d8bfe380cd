package local

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"syscall"
)

// lock keeps other commands from starting or stopping the home's cluster. It locks the folder
// itself, which leaves no file behind.
func (h Home) lock(ctx context.Context, progress Progress) (unlock func(), err error) {
	dir, err := os.Open(h.Dir)
	if err != nil {
		return nil, err
	}
	fd := int(dir.Fd())
	err = syscall.Flock(fd, syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		err = progress.Step("Waiting for another fission up or down", func() error {
			return await(ctx, func() error { return syscall.Flock(fd, syscall.LOCK_EX) })
		})
	}
	if err != nil {
		dir.Close()
		return nil, err
	}
	return func() { dir.Close() }, nil
}

// await makes a blocking system call return when ctx ends.
func await(ctx context.Context, call func() error) error {
	done := make(chan error, 1)
	go func() {
		err := call()
		for errors.Is(err, syscall.EINTR) {
			err = call()
		}
		done <- err
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// processLock is a file that a process keeps locked for as long as it lives. The kernel names the
// holder, so the process id is never stale, not even after a reboot.
type processLock string

// hold takes the lock until release is called or this process ends. This process must not open
// the file again: closing any descriptor of it would release the lock.
func (l processLock) hold() (release func(), err error) {
	file, err := os.OpenFile(string(l), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.FcntlFlock(file.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_WRLCK}); err != nil {
		file.Close()
		return nil, &fs.PathError{Op: "another server holds", Path: string(l), Err: err}
	}
	return func() { file.Close() }, nil
}

// holder returns the id of the process that has the lock. The id is not positive if that
// process cannot be seen from here, as in another container.
func (l processLock) holder() (pid int, held bool, err error) {
	file, err := os.Open(string(l))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, false, nil
	}
	if err != nil {
		return 0, false, err
	}
	defer file.Close()
	lock := syscall.Flock_t{Type: syscall.F_RDLCK}
	err = syscall.FcntlFlock(file.Fd(), syscall.F_GETLK, &lock)
	return int(lock.Pid), err == nil && lock.Type != syscall.F_UNLCK, err
}

// wait returns once nobody holds the lock.
func (l processLock) wait(ctx context.Context) error {
	return await(ctx, func() error {
		file, err := os.Open(string(l))
		if err != nil {
			return err
		}
		defer file.Close()
		return syscall.FcntlFlock(file.Fd(), syscall.F_SETLKW, &syscall.Flock_t{Type: syscall.F_RDLCK})
	})
}
