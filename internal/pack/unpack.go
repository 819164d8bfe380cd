package pack

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"fission.local/fission/internal/limits"
)

const (
	folderMode    = fs.ModeDir | 0o755
	maxLinkTarget = 4096
)

// Unpack writes a zip's entries into dir, which it makes, and returns their size. Nothing
// lands outside dir, and no link leads out of it. After an error, the caller removes dir.
func Unpack(ctx context.Context, content io.ReaderAt, size int64, dir string, bounds limits.Limits) (int64, error) {
	return unpack(ctx, content, size, dir, bounds, unpackEntry)
}

func unpack(
	ctx context.Context, content io.ReaderAt, size int64, dir string, bounds limits.Limits,
	write func(*os.Root, *zip.File) error,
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
	// Links come last, so that no file is written through one.
	for _, file := range append(slices.DeleteFunc(files, isLink), links...) {
		if err := errors.Join(ctx.Err(), write(root, file)); err != nil {
			return 0, fmt.Errorf("unpacking %q: %w", file.Name, err)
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

func unpackEntry(root *os.Root, file *zip.File) error {
	if file.Mode().IsDir() {
		return root.MkdirAll(file.Name, folderMode.Perm())
	}
	if err := root.MkdirAll(path.Dir(file.Name), folderMode.Perm()); err != nil {
		return err
	}
	content, err := file.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	if isLink(file) {
		return unpackLink(root, file.Name, content)
	}
	const create = os.O_WRONLY | os.O_CREATE | os.O_EXCL
	target, err := root.OpenFile(file.Name, create, permissions(file.Mode().Perm()))
	// A zip may have a name twice. The first may be a hard link, which must not be written through.
	if errors.Is(err, fs.ErrExist) && root.Remove(file.Name) == nil {
		target, err = root.OpenFile(file.Name, create, permissions(file.Mode().Perm()))
	}
	if err != nil {
		return err
	}
	_, err = io.Copy(target, content)
	return errors.Join(err, target.Close())
}

func unpackLink(root *os.Root, name string, content io.Reader) error {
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
