package pack

import (
	"archive/zip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"fission.local/fission/internal/limits"
)

// Shared unpacks zips whose dependencies are mostly alike. A dependency's file that it has unpacked before becomes a
// hard link to that copy, which is several times quicker to make and takes no room. A write to such a file shows in
// both copies, so one Shared must serve only zips that may see each other's writes.
type Shared struct {
	// Folders are the names of the folders that hold dependencies.
	Folders []string

	mu     sync.Mutex
	copies map[[sha256.Size]byte]unpackedFile
}

// unpackedFile is the latest copy of an entry.
type unpackedFile struct {
	dir      string
	modified time.Time
	inode    uint64
}

// Part selects some of a zip's entries.
type Part int

// The values of Part.
const (
	Whole Part = iota
	Dependencies
	// Rest goes into a folder that has the same Dependencies already.
	Rest
)

// Unpack is the function Unpack for a part, and returns the size of the whole. Only the Rest goes into a folder that
// exists. A nil Shared links nothing, and unpacks only the Whole.
func (s *Shared) Unpack(
	ctx context.Context, part Part, content io.ReaderAt, size int64, dir string, bounds limits.Limits,
) (int64, error) {
	skip := func(file *zip.File) bool { return part != Whole && isWithin(file.Name, s.Folders...) == (part == Rest) }
	return unpack(ctx, content, size, dir, bounds, skip, func(parent *os.Root, file *zip.File, buffer []byte) error {
		if s == nil || !file.Mode().IsRegular() || !isWithin(file.Name, s.Folders...) {
			return unpackFile(parent, file, buffer)
		}
		return s.linkOrUnpack(dir, parent, file, buffer)
	})
}

// DigestFolders identifies what a zip has in the folders of these names, at any depth.
func DigestFolders(content io.ReaderAt, size int64, folders []string, bounds limits.Limits) (string, error) {
	files, _, err := list(newReadAhead(content), size, bounds)
	if err != nil {
		return "", err
	}
	sum, buffer := sha256.New(), new(copyBuffer)
	for _, file := range files {
		if isWithin(file.Name, folders...) {
			if err := digestEntry(sum, file, buffer[:]); err != nil {
				return "", err
			}
		}
	}
	return hex.EncodeToString(sum.Sum(nil)), nil
}

// digestEntry reads all of it. A zip's own checksums are too weak to decide that one version may run another's file.
func digestEntry(sum io.Writer, file *zip.File, buffer []byte) error {
	raw, err := file.OpenRaw()
	if err != nil {
		return err
	}
	fmt.Fprintln(sum, len(file.Name), file.Name, file.Method, file.ExternalAttrs, file.UncompressedSize64,
		file.CompressedSize64)
	_, err = io.CopyBuffer(sum, raw, buffer)
	return err
}

func (s *Shared) linkOrUnpack(dir string, parent *os.Root, file *zip.File, buffer []byte) error {
	sum := sha256.New()
	if err := digestEntry(sum, file, buffer); err != nil {
		return err
	}
	key := [sha256.Size]byte(sum.Sum(nil))
	s.mu.Lock()
	latest, known := s.copies[key]
	s.mu.Unlock()

	// The name is local and no links have been unpacked yet, so this path is inside dir.
	path := filepath.Join(dir, file.Name)
	if !known || !latest.linkTo(path, file.Name) {
		if err := unpackFile(parent, file, buffer); err != nil {
			return err
		}
		info, err := os.Lstat(path)
		if err != nil {
			return err
		}
		latest.modified, latest.inode = info.ModTime(), inodeOf(info)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.copies == nil {
		s.copies = map[[sha256.Size]byte]unpackedFile{}
	}
	s.copies[key] = unpackedFile{dir, latest.modified, latest.inode}
	return nil
}

// linkTo fails if the copy has gone, or a function has written to it.
func (u unpackedFile) linkTo(path, name string) bool {
	source := filepath.Join(u.dir, name)
	info, err := os.Lstat(source)
	if err != nil || !info.Mode().IsRegular() || !info.ModTime().Equal(u.modified) {
		return false
	}
	if os.Link(source, path) != nil {
		return false
	}
	// The function may have put a link in the place of a folder, which leads to a file that is not its own.
	if info, err = os.Lstat(path); err != nil || inodeOf(info) != u.inode {
		_ = os.Remove(path)
		return false
	}
	return true
}

func inodeOf(info os.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Ino }

// Forget is for a folder that is being deleted.
func (s *Shared) Forget(dir string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.copies, func(_ [sha256.Size]byte, file unpackedFile) bool { return file.dir == dir })
}
