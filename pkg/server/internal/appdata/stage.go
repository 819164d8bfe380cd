package appdata

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"

	"golang.org/x/sync/errgroup"

	"fission.local/fission/internal/confine"
)

const (
	maxLinkBytes = 4096
	// For more files than this, one sync of their file system is quicker than one for each.
	maxSingleSyncs = 64
)

// Stage writes the files that a release would change beside the app, which may go on running. Hold then only renames.
func (f Folder) Stage(ctx context.Context, release Release) error {
	return f.locked(ctx, placingLock, func() error {
		_, err := f.stage(ctx, release)
		return err
	})
}

// stage needs placingLock. It returns the move that brings the release in, or nil if that is in place.
func (f Folder) stage(ctx context.Context, release Release) (*move, error) {
	current, err := f.settledState()
	if err != nil || current.Release == release.ID {
		return nil, err
	}
	for _, dir := range []string{f.App(), f.Data(), f.file("releases"), f.file("parked")} {
		if err := os.MkdirAll(dir, 0o770); err != nil {
			return nil, err
		}
	}
	s := staging{move: &move{folder: f, state: current}, release: release, done: func() {}}
	defer func() { s.done() }()
	if s.from, err = f.readManifest(current.Release); err != nil {
		return nil, err
	}
	if err := s.run(ctx); err != nil {
		// Half a release would only take room from the app.
		_ = removeAllBut(f.file("parked"), nil)
		if isFull(err) {
			err = fmt.Errorf("the disk that holds the app's data has no room for the release: %w", err)
		}
		return nil, err
	}
	return s.move, nil
}

type staging struct {
	*move
	release Release
	archive *archive
	done    func()
}

func (s *staging) run(ctx context.Context) error {
	f := s.folder
	lists := map[string]bool{s.state.Release + ".json": true, s.release.ID + ".json": true}
	err := errors.Join(removeAllBut(f.file("releases"), lists), confine.RemoveAll(f.file("parking")))
	if err != nil {
		return err
	}
	s.to, err = f.readManifest(s.release.ID)
	isNew := errors.Is(err, fs.ErrNotExist)
	if isNew {
		if err = s.open(ctx); err == nil {
			s.to, err = s.archive.manifest(ctx)
		}
	}
	if err != nil {
		return err
	}
	wanted, missing := map[string]bool{}, []string{}
	for _, name := range s.changes() {
		if e := s.to.Entries[name]; e.isFile() && !s.state.Taken[name] {
			wanted[e.parkedName(name)] = true
			if !exists(s.parked(name, e)) {
				missing = append(missing, name)
			}
		}
	}
	if err := removeAllBut(f.file("parked"), wanted); err != nil || !isNew && len(missing) == 0 {
		return err
	}
	if err := errors.Join(f.keepReserve(), s.park(ctx, missing)); err != nil {
		return err
	}
	return writeJSON(f.manifestPath(s.release.ID), s.to)
}

func (s *staging) open(ctx context.Context) error {
	if s.archive != nil {
		return nil
	}
	content, done, err := s.release.Open(ctx)
	if err != nil {
		return err
	}
	s.done = done
	s.archive, err = openArchive(s.release, content)
	return err
}

// park gives files their names only once they are whole and on the disk. A torn one would pass for the app's.
func (s *staging) park(ctx context.Context, names []string) error {
	dir := s.folder.file("parking")
	defer os.RemoveAll(dir)
	if err := errors.Join(s.open(ctx), os.Mkdir(dir, 0o770)); err != nil {
		return err
	}
	unfinished := func(name string) string { return filepath.Join(dir, s.to.Entries[name].parkedName(name)) }
	syncEach := len(names) <= maxSingleSyncs
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, name := range names {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			if err := s.write(name, unfinished(name), syncEach); err != nil {
				return fmt.Errorf("unpacking %q: %w", name, err)
			}
			return nil
		})
	}
	err := group.Wait()
	if err == nil && !syncEach {
		err = syncFileSystem(dir)
	}
	for _, name := range names {
		if err == nil {
			err = os.Rename(unfinished(name), s.parked(name, s.to.Entries[name]))
		}
	}
	return err
}

func (s *staging) write(name, target string, sync bool) error {
	content, err := s.archive.open(name)
	if err != nil {
		return err
	}
	defer content.Close()
	mode := s.to.Entries[name].Mode
	if mode.Type() == fs.ModeSymlink {
		text, err := io.ReadAll(io.LimitReader(content, maxLinkBytes))
		if err != nil {
			return err
		}
		if path.IsAbs(string(text)) || !filepath.IsLocal(path.Join(path.Dir(name), string(text))) {
			return fmt.Errorf("it links to %q, outside its folder", text)
		}
		return os.Symlink(string(text), target)
	}
	file, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode.Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if err == nil && sync {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

func removeAllBut(dir string, kept map[string]bool) error {
	entries, err := os.ReadDir(dir)
	for _, found := range entries {
		if !kept[found.Name()] {
			err = errors.Join(err, os.Remove(filepath.Join(dir, found.Name())))
		}
	}
	return err
}
