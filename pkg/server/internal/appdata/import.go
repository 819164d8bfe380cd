package appdata

import (
	"archive/tar"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"fission.local/fission/internal/confine"
)

// maxTrailerBytes leaves room for a million paths.
const maxTrailerBytes = 128 << 20

// The ways in which an import is refused.
var (
	ErrExists  = errors.New("the app has data already")
	ErrBadCopy = errors.New("this is no whole copy of an app's data")
)

// Import takes what Export wrote, all of it or nothing. Data that exists is replaced only if overwrite is set, and then
// not until the app's processes have ended: the caller stops them, and calls Settle.
func (f Folder) Import(ctx context.Context, from io.Reader, overwrite bool) error {
	if f.Exists() && !overwrite {
		return ErrExists
	}
	return f.locked(ctx, importLock, func() error {
		incoming := f.path("incoming")
		if err := confine.RemoveAll(incoming); err != nil {
			return err
		}
		defer func() { _ = confine.RemoveAll(incoming) }()
		if err := unpackCopy(tar.NewReader(from), incoming); err != nil {
			return err
		}
		if err := syncFileSystem(incoming); err != nil {
			return err
		}
		return f.locked(ctx, placingLock, func() error {
			switch {
			case f.Exists() && !overwrite:
				return ErrExists
			case f.Exists() || exists(f.path("restored")):
				return errors.Join(confine.RemoveAll(f.path("restored")), os.Rename(incoming, f.path("restored")))
			}
			return os.Rename(incoming, f.file())
		})
	})
}

// Settle returns once what was imported is the app's data. If ctx ends first, it drops that, and the data stays.
func (f Folder) Settle(ctx context.Context) error {
	// Whoever gets the lock first takes the copy, and that may be the app's next instance.
	err := poll(ctx, func() (bool, error) {
		if !exists(f.path("restored")) {
			return true, nil
		}
		lock, err := f.tryLock(dataLock, unix.LOCK_EX)
		if lock == nil {
			return false, err
		}
		defer lock.Close()
		return true, f.locked(ctx, placingLock, f.takeRestored)
	})
	if err == nil {
		return nil
	}
	return f.locked(context.WithoutCancel(ctx), placingLock, func() error {
		if !exists(f.path("restored")) || !f.Exists() {
			return nil
		}
		return errors.Join(err, os.Rename(f.path("restored"), f.path("dropped")), confine.RemoveAll(f.path("dropped")))
	})
}

// takeRestored needs both dataLock and placingLock.
func (f Folder) takeRestored() error {
	if !exists(f.path("restored")) {
		return nil
	}
	if err := f.discardFiles(); err != nil {
		return err
	}
	if err := os.Rename(f.path("restored"), f.file()); err != nil {
		return err
	}
	return confine.RemoveAll(f.path("discarded"))
}

func unpackCopy(from *tar.Reader, dir string) error {
	for _, top := range []string{"app", "data"} {
		if err := os.MkdirAll(filepath.Join(dir, top), 0o770); err != nil {
			return err
		}
	}
	files := newTree(dir)
	for {
		header, err := from.Next()
		if err != nil {
			return fmt.Errorf("%w: %w", ErrBadCopy, err)
		}
		if header.Name == lastMember {
			var last trailer
			if err := json.NewDecoder(io.LimitReader(from, maxTrailerBytes)).Decode(&last); err != nil {
				return fmt.Errorf("%w: %w", ErrBadCopy, err)
			}
			return writeJSON(filepath.Join(dir, "state.json"), state{Taken: last.Taken})
		}
		if err := unpackMember(files, header, from); err != nil {
			return fmt.Errorf("restoring %q: %w", header.Name, err)
		}
	}
}

func unpackMember(files tree, header *tar.Header, content io.Reader) error {
	name, mode := path.Clean(header.Name), fs.FileMode(header.Mode).Perm()
	if top, _, _ := strings.Cut(name, "/"); top != "app" && top != "data" {
		return fmt.Errorf("%w: it is in neither app nor data", ErrBadCopy)
	}
	if free, err := makeFolder(files, path.Dir(name)); !free {
		return cmp.Or(err, fmt.Errorf("%w: it lies beyond a file or a link", ErrBadCopy))
	}
	target := files.path(name)
	switch header.Typeflag {
	case tar.TypeDir:
		if files.isFolder(name) {
			return nil
		}
		return os.Mkdir(target, mode|0o700)
	case tar.TypeSymlink:
		return os.Symlink(header.Linkname, target)
	case tar.TypeReg:
		file, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		return errors.Join(err, file.Close(), os.Chtimes(target, header.ModTime, header.ModTime))
	}
	return fmt.Errorf("%w: it is no file, folder or link", ErrBadCopy)
}
