package appdata

import (
	"archive/tar"
	"bufio"
	"bytes"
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
	"syscall"
	"time"
)

// A copy of an app's data is a tar stream of the folders app and data, without the files that are still the release's.
// Its last member has the copy's version in its name, and shows that the stream is whole.
const lastMember = "fission-data-v1.json"

type trailer struct {
	// Taken has the paths in app that releases must leave alone, those that the app has deleted among them.
	Taken map[string]bool `json:"taken"`
}

const (
	// A file of up to smallFile bytes is read again if it changes meanwhile, as an app may rewrite it in place.
	smallFile = 8 << 20
	rereads   = 5
)

// Export streams a copy while the app runs. Each SQLite database in it is as it was at one moment after the call.
func (f Folder) Export(ctx context.Context, to io.Writer) error {
	if !f.Exists() {
		return exporter{tar: tar.NewWriter(to)}.finish(trailer{})
	}
	names, err := temporaryFile()
	if err != nil {
		return err
	}
	defer names.Close()
	var last trailer
	// Releases touch none of the listed files, so they need not wait for more than the list.
	err = f.locked(ctx, placingLock, func() error {
		last.Taken, err = f.listOwn(ctx, names)
		return err
	})
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(f.file())
	if err != nil {
		return err
	}
	defer root.Close()
	buffer := bufio.NewWriterSize(to, 256<<10)
	e := exporter{root, tar.NewWriter(buffer)}
	for list := bufio.NewReader(io.NewSectionReader(names, 0, 1<<62)); ; {
		name, err := list.ReadString(0)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		name = strings.TrimSuffix(name, "\x00")
		if err := errors.Join(ctx.Err(), ignoreMissing(e.send(ctx, name))); err != nil {
			return fmt.Errorf("copying %s: %w", name, err)
		}
	}
	return errors.Join(e.finish(last), buffer.Flush())
}

func (e exporter) finish(last trailer) error {
	text, _ := json.Marshal(last) // It holds only strings.
	header := &tar.Header{Name: lastMember, Mode: 0o600, Size: int64(len(text))}
	return errors.Join(e.write(header, bytes.NewReader(text)), e.tar.Close())
}

// temporaryFile has no name, so nothing is left of it after a kill.
func temporaryFile() (*os.File, error) {
	file, err := os.CreateTemp("", "fission-data-")
	if err != nil {
		return nil, err
	}
	return file, os.Remove(file.Name())
}

// listOwn writes the names of all that the app has changed or made, and returns the paths that it has taken.
func (f Folder) listOwn(ctx context.Context, to io.Writer) (taken map[string]bool, _ error) {
	current, err := f.settledState()
	if err != nil {
		return nil, err
	}
	placed, err := f.readManifest(current.Release)
	if err != nil {
		return nil, err
	}
	app := newTree(f.App())
	for name, e := range placed.Entries {
		if e.isFile() && !e.Generated && app.isChanged(name, placed, current.Taken) {
			current.Taken[name] = true
		}
	}
	list := bufio.NewWriter(to)
	for _, top := range []string{"app", "data"} {
		err = errors.Join(err, walk(f.file(top), func(name string, found fs.DirEntry) error {
			if found.IsDir() && found.Name() == bytecodeFolder {
				return fs.SkipDir
			}
			e, released := placed.Entries[name]
			if top == "app" && released && !current.Taken[name] && e.Mode.Type() == found.Type() {
				return ctx.Err()
			}
			_, err := list.WriteString(path.Join(top, name) + "\x00")
			return errors.Join(err, ctx.Err())
		}))
	}
	return current.Taken, errors.Join(err, list.Flush())
}

// walk visits what a folder holds, and passes over what vanishes meanwhile.
func walk(dir string, visit func(name string, found fs.DirEntry) error) error {
	return filepath.WalkDir(dir, func(at string, found fs.DirEntry, err error) error {
		if err != nil || at == dir {
			return ignoreMissing(err)
		}
		return visit(at[len(dir)+1:], found)
	})
}

// exporter reads through a root, since the app may turn a folder into a link at any time.
type exporter struct {
	root *os.Root
	tar  *tar.Writer
}

func (e exporter) send(ctx context.Context, name string) error {
	info, err := e.root.Lstat(name)
	if err != nil {
		return err
	}
	header := headerOf(name, info)
	switch {
	case info.IsDir():
		header.Typeflag, header.Size = tar.TypeDir, 0
		return e.tar.WriteHeader(header)
	case info.Mode().Type() == fs.ModeSymlink:
		header.Typeflag, header.Size = tar.TypeSymlink, 0
		if header.Linkname, err = e.root.Readlink(name); err != nil {
			return err
		}
		return e.tar.WriteHeader(header)
	case !info.Mode().IsRegular(): // A socket or a pipe holds nothing.
		return nil
	case databaseOf(name) != name && e.isDatabase(databaseOf(name)): // It goes with its database.
		return nil
	case e.isDatabase(name):
		return e.sendDatabase(ctx, name)
	}
	return e.sendFile(name)
}

func headerOf(name string, info fs.FileInfo) *tar.Header {
	return &tar.Header{
		Name: name, Mode: int64(info.Mode().Perm()), Size: info.Size(), ModTime: info.ModTime().Truncate(time.Second),
	}
}

func (e exporter) open(name string) (*os.File, fs.FileInfo, error) {
	file, err := e.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fs.ErrNotExist
	}
	if err != nil {
		file.Close()
		return nil, nil, err
	}
	return file, info, nil
}

func (e exporter) sendFile(name string) error {
	file, info, err := e.open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	for try := 1; info.Size() <= smallFile; try++ {
		time.Sleep(untilQuiet(info))
		content, err := io.ReadAll(io.NewSectionReader(file, 0, smallFile+1))
		after, statErr := file.Stat()
		if err := errors.Join(err, statErr); err != nil {
			return err
		}
		// One that never rests is a log, of which any beginning will do.
		if isSame(info, after) || try >= rereads && len(content) <= smallFile {
			header := headerOf(name, after)
			header.Size = int64(len(content))
			return e.write(header, bytes.NewReader(content))
		}
		info = after
	}
	return e.write(headerOf(name, info), file)
}

func (e exporter) write(header *tar.Header, content io.Reader) error {
	if err := e.tar.WriteHeader(header); err != nil {
		return err
	}
	_, err := io.CopyN(e.tar, content, header.Size)
	if errors.Is(err, io.EOF) {
		return errors.New("the app shortened it meanwhile; try again")
	}
	return err
}

// untilQuiet is the time after which a further write is sure to give a file another time, whose clock is coarse.
func untilQuiet(info fs.FileInfo) time.Duration {
	const tick = 20 * time.Millisecond
	return min(tick, tick-time.Since(info.ModTime()))
}

func isSame(a, b fs.FileInfo) bool {
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}
