package pack

import (
	"archive/zip"
	"bufio"
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"fission.local/fission/internal/atomicfile"
	"fission.local/fission/internal/limits"
)

const (
	maxLayerBytes = 2 << 30
	// layerInUse is how long after its last use a layer may still be needed by a running build.
	layerInUse = time.Hour
)

// Layers is a folder that caches installed dependencies, as one zip for each key. A zip is never changed, so builds
// can share it. Those that were used longest ago are deleted when the cache passes 2 GiB.
type Layers string

// Get returns the path of a key's zip, if there is one. A key must be fit for a file's name.
func (l Layers) Get(key string) (path string, ok bool) {
	path = filepath.Join(string(l), key+".zip")
	return path, os.Chtimes(path, time.Time{}, time.Now()) == nil
}

// Put stores what root holds in folders of the given name, at any depth, and returns the zip's path.
func (l Layers) Put(key, root, folder string) (path string, err error) {
	files, err := Folder(root)
	if err != nil {
		return "", err
	}
	maps.DeleteFunc(files.entries, func(name string, _ entry) bool { return !isWithin(name, folder) })
	if err := os.MkdirAll(string(l), 0o700); err != nil {
		return "", err
	}
	path = filepath.Join(string(l), key+".zip")
	defer l.trim(maxLayerBytes)
	return path, atomicfile.Write(path, func(file *os.File) error { return files.WriteZip(file) })
}

// isWithin reports whether an archive's entry is a folder of one of these names, or is inside one.
func isWithin(name string, folders ...string) bool {
	for part := range strings.SplitSeq(name, "/") {
		if part != "" && slices.Contains(folders, part) {
			return true
		}
	}
	return false
}

func (l Layers) trim(budget int64) {
	entries, _ := os.ReadDir(string(l))
	var layers []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			layers = append(layers, info)
		}
	}
	slices.SortFunc(layers, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, layer := range layers {
		if budget -= layer.Size(); budget < 0 && time.Since(layer.ModTime()) > layerInUse {
			_ = os.Remove(filepath.Join(string(l), layer.Name()))
		}
	}
}

// UnpackLayer puts a layer's files into dir, for a build whose commands need them.
func UnpackLayer(ctx context.Context, layer, dir string) error {
	file, err := os.Open(layer)
	if err != nil {
		return err
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd)
	if err == nil {
		_, err = Unpack(ctx, file, size, dir, limits.Limits{})
	}
	return err
}

// WriteZipOver is WriteZip with the entries of a layer added, if layer is not "". Where both have a name, the file on
// disk wins. What the layer has is copied without being compressed again.
func (f *Files) WriteZipOver(layer string, w io.Writer) error {
	if layer == "" {
		return f.WriteZip(w)
	}
	content, err := os.Open(layer)
	if err != nil {
		return fmt.Errorf("reading the cached dependencies: %w", err)
	}
	defer content.Close()
	size, err := content.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	base, err := zip.NewReader(newReadAhead(content), size)
	if err != nil {
		return fmt.Errorf("reading the cached dependencies: %w", err)
	}
	packed := map[string]*zip.File{}
	for _, file := range base.File {
		packed[strings.TrimSuffix(file.Name, "/")] = file
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(packed)), maps.Keys(f.entries))
	slices.Sort(names)
	// The zip's writer takes this buffer in place of its own small one, and flushes it.
	archive, buffer := zip.NewWriter(bufio.NewWriterSize(w, readAheadBytes)), make([]byte, 64<<10)
	for _, name := range slices.Compact(names) {
		entry, onDisk := f.entries[name]
		switch file := packed[name]; {
		case name == ".":
		case file != nil && (!onDisk || entry.equals(file, buffer)):
			err = copyEntry(archive, file, buffer)
		default:
			err = entry.write(archive, name)
		}
		if err != nil {
			return fmt.Errorf("packing %s: %w", name, err)
		}
	}
	return archive.Close()
}

// copyEntry is zip.Writer.Copy without a new buffer for each file.
func copyEntry(archive *zip.Writer, file *zip.File, buffer []byte) error {
	from, err := file.OpenRaw()
	if err != nil {
		return err
	}
	header := file.FileHeader
	to, err := archive.CreateRaw(&header)
	if err == nil && !file.Mode().IsDir() {
		_, err = io.CopyBuffer(to, from, buffer)
	}
	return err
}

// equals reports whether a regular file is still what was packed.
func (e entry) equals(packed *zip.File, buffer []byte) bool {
	if !e.mode.IsRegular() || permissions(e.mode) != packed.Mode() {
		return false
	}
	file, err := os.Open(e.path)
	if err != nil {
		return false
	}
	defer file.Close()
	sum := crc32.NewIEEE()
	size, err := io.CopyBuffer(sum, struct{ io.Reader }{file}, buffer) // File.WriteTo would ignore the buffer.
	return err == nil && uint64(size) == packed.UncompressedSize64 && sum.Sum32() == packed.CRC32
}
