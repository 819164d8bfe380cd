package filewatch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/fsnotify/fsnotify"
)

// An editor's save is a few events within a millisecond or two; a checkout goes on for longer.
const (
	quietTime   = 12 * time.Millisecond
	longestWait = 500 * time.Millisecond
	// No event tells that a folder is back, unless its parent is watched too.
	outermostInterval = 500 * time.Millisecond
)

// folders reports changes in a set of folders. It watches no single file, since a save by
// renaming puts another file in its place.
type folders struct {
	*fsnotify.Watcher
	outputs []fs.FileInfo
	// covered holds the folder that each watched path led to, as a watch stays with a folder that is replaced.
	covered map[string]fs.FileInfo
	// outermost holds the same for each path that was ever watched without its parent. It is nil for one that has gone.
	outermost map[string]fs.FileInfo
}

// stat is nil for a path that leads nowhere.
func stat(path string) fs.FileInfo {
	info, _ := os.Stat(path)
	return info
}

func sameFolder(a, b fs.FileInfo) bool { return a == nil && b == nil || os.SameFile(a, b) }

// cover makes these the folders that are watched, and reports whether any is new.
func (f *folders) cover(paths []string) (grew bool, err error) {
	wanted, kept := map[string]fs.FileInfo{}, map[string]bool{}
	for _, path := range paths {
		wanted[path] = stat(path)
	}
	// Removals come first, as a folder that was moved has one watch under both of its names.
	for _, path := range f.WatchList() {
		if kept[path] = wanted[path] != nil && sameFolder(f.covered[path], wanted[path]); !kept[path] {
			_ = f.Remove(path) // It fails for a folder that has gone, and its watch with it.
		}
	}
	f.covered = wanted
	for _, path := range paths {
		if wanted[filepath.Dir(path)] == nil {
			f.outermost[path] = wanted[path]
		}
		// A kept watch is added again, since a new folder may have the inode number of a deleted one.
		switch err := f.Add(path); {
		case err == nil:
			grew = grew || !kept[path]
		case !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission):
			return grew, explainLimit(fmt.Errorf("watching %s: %w", path, err))
		}
	}
	return grew, nil
}

// outermostChanged reports whether one of the outermost folders has gone, come back or been replaced.
func (f *folders) outermostChanged() (changed bool) {
	for path, before := range f.outermost {
		f.outermost[path] = stat(path)
		changed = changed || !sameFolder(before, f.outermost[path])
	}
	return changed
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
	checks := time.Tick(outermostInterval)
	for {
		select {
		case <-checks:
			if !f.outermostChanged() {
				continue
			}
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
