package watch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/fsnotify/fsnotify"
)

// An editor's save is a few events within a millisecond or two; a checkout goes on for longer.
const (
	quietTime   = 12 * time.Millisecond
	longestWait = 500 * time.Millisecond
)

// folders reports changes in a set of folders. It watches no single file, since a save by
// renaming puts another file in its place.
type folders struct {
	*fsnotify.Watcher
	outputs []fs.FileInfo
}

// cover makes these the folders that are watched, and reports whether any is new.
func (f *folders) cover(paths []string) (grew bool, err error) {
	stale := map[string]bool{}
	for _, path := range f.WatchList() {
		stale[path] = true
	}
	for _, path := range paths {
		if stale[path] {
			delete(stale, path)
			continue
		}
		switch err := f.Add(path); {
		case err == nil:
			grew = true
		case !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission):
			return grew, explainLimit(fmt.Errorf("watching %s: %w", path, err))
		}
	}
	for path := range stale {
		_ = f.Remove(path) // It fails for a folder that has gone, and its watch with it.
	}
	return grew, nil
}

func explainLimit(err error) error {
	switch {
	case errors.Is(err, syscall.ENOSPC):
		return fmt.Errorf("%w; list large folders in .fissionignore, or allow more watches with: "+
			"sudo sysctl fs.inotify.max_user_watches=524288", err)
	case errors.Is(err, syscall.EMFILE):
		return fmt.Errorf("%w; list large folders in .fissionignore, or on Linux run: "+
			"sudo sysctl fs.inotify.max_user_instances=512", err)
	}
	return err
}

// await returns once changes have settled, or again is signalled, or ctx ends.
func (f *folders) await(ctx context.Context, again <-chan struct{}) (asked bool) {
	var quiet, deadline <-chan time.Time
	for {
		select {
		case event := <-f.Events:
			if f.isNoise(event.Name) {
				continue
			}
		case <-f.Errors: // Events were lost, so anything may have changed.
		case <-again:
			return true
		case <-quiet:
			return false
		case <-deadline:
			return false
		case <-ctx.Done():
			return false
		}
		quiet = time.After(quietTime)
		if deadline == nil {
			deadline = time.After(longestWait)
		}
	}
}

func (f *folders) isNoise(path string) bool {
	info, err := os.Stat(path)
	return err == nil && slices.ContainsFunc(f.outputs, func(output fs.FileInfo) bool { return os.SameFile(info, output) })
}
