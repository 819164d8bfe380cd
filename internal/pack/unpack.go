package pack

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"fission.local/fission/internal/limits"
)

const (
	folderMode    = fs.ModeDir | 0o755
	maxLinkTarget = 4096
)

// Unpack writes a zip's entries into dir, which it makes, and returns their size. Nothing
// lands outside dir, and no link leads out of it. After an error, the caller removes dir.
func Unpack(ctx context.Context, content io.ReaderAt, size int64, dir string, bounds limits.Limits) (int64, error) {
	return unpack(ctx, content, size, dir, bounds, func(*zip.File) bool { return false }, unpackFile)
}

// fileWriter makes an entry's file in the folder that it belongs in.
type fileWriter func(folder *os.Root, file *zip.File, buffer []byte) error

func unpack(
	ctx context.Context, content io.ReaderAt, size int64, dir string, bounds limits.Limits,
	skip func(*zip.File) bool, write fileWriter,
) (int64, error) {
	files, total, err := list(content, size, bounds)
	if err != nil {
		return 0, err
	}
	if err := os.MkdirAll(dir, folderMode.Perm()); err != nil {
		return 0, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return 0, err
	}
	defer root.Close()
	links := slices.DeleteFunc(slices.Clone(files), func(file *zip.File) bool { return !isLink(file) })
	if err := unpackFolders(ctx, root, slices.DeleteFunc(slices.DeleteFunc(files, skip), isLink), write); err != nil {
		return 0, err
	}
	// Links come last, so that no file is written through one.
	for _, link := range slices.DeleteFunc(slices.Clone(links), skip) {
		if err := errors.Join(ctx.Err(), unpackLink(root, link)); err != nil {
			return 0, fmt.Errorf("unpacking %q: %w", link.Name, err)
		}
	}
	// A chain of links can lead outside although no single one does, so they are checked last.
	for _, link := range links {
		if _, err := root.Stat(link.Name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return 0, fmt.Errorf("the zip's link %q leads outside its folder, or in circles: %w", link.Name, err)
		}
	}
	return total, nil
}

func isLink(file *zip.File) bool { return file.Mode()&fs.ModeSymlink != 0 }

// unpackFolders fills several folders at a time, and finds each only once.
func unpackFolders(ctx context.Context, root *os.Root, files []*zip.File, write fileWriter) error {
	byFolder := map[string][]*zip.File{}
	for _, file := range files {
		folder := path.Dir(file.Name)
		if file.Mode().IsDir() {
			folder = file.Name
		}
		byFolder[folder] = append(byFolder[folder], file)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, name := range slices.Sorted(maps.Keys(byFolder)) {
		group.Go(func() error { return unpackFolder(ctx, root, name, byFolder[name], write) })
	}
	return group.Wait()
}

type copyBuffer = [32 << 10]byte

var copyBuffers = sync.Pool{New: func() any { return new(copyBuffer) }}

func unpackFolder(ctx context.Context, root *os.Root, name string, files []*zip.File, write fileWriter) error {
	var folder *os.Root
	err := ctx.Err()
	if err == nil {
		err = root.MkdirAll(name, folderMode.Perm())
	}
	if err == nil {
		folder, err = root.OpenRoot(name)
	}
	if err != nil {
		return fmt.Errorf("unpacking %q: %w", files[0].Name, err)
	}
	defer folder.Close()
	buffer := copyBuffers.Get().(*copyBuffer)
	defer copyBuffers.Put(buffer)
	for _, file := range files {
		if file.Mode().IsDir() {
			continue
		}
		if err := errors.Join(ctx.Err(), write(folder, file, buffer[:])); err != nil {
			return fmt.Errorf("unpacking %q: %w", file.Name, err)
		}
	}
	return nil
}

func unpackFile(folder *os.Root, file *zip.File, buffer []byte) error {
	content, err := file.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	const create = os.O_WRONLY | os.O_CREATE | os.O_EXCL
	name, mode := path.Base(file.Name), permissions(file.Mode().Perm())
	target, err := folder.OpenFile(name, create, mode)
	// A zip may have a name twice. The first may be a hard link, which must not be written through.
	if errors.Is(err, fs.ErrExist) && folder.Remove(name) == nil {
		target, err = folder.OpenFile(name, create, mode)
	}
	if err != nil {
		return err
	}
	_, err = io.CopyBuffer(struct{ io.Writer }{target}, content, buffer) // File.ReadFrom would ignore the buffer.
	return errors.Join(err, target.Close())
}

func unpackLink(root *os.Root, file *zip.File) error {
	name := file.Name
	if err := root.MkdirAll(path.Dir(name), folderMode.Perm()); err != nil {
		return err
	}
	content, err := file.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	written, err := io.ReadAll(io.LimitReader(content, maxLinkTarget))
	if err != nil {
		return err
	}
	target := string(written)
	if path.IsAbs(target) || !filepath.IsLocal(path.Join(path.Dir(name), target)) {
		return fmt.Errorf("it links to %q, outside its folder", target)
	}
	return root.Symlink(target, name)
}

// TopFolder returns the folder that dir holds if it holds nothing else, and otherwise dir.
func TopFolder(dir string) string {
	if entries, _ := os.ReadDir(dir); len(entries) == 1 && entries[0].IsDir() {
		return filepath.Join(dir, entries[0].Name())
	}
	return dir
}
