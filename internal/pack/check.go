package pack

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"strings"

	"fission.local/fission/internal/limits"
)

// IsZip tells a zip, whole or cut short, by its first bytes.
func IsZip(content io.ReaderAt) bool {
	var magic [4]byte
	_, _ = content.ReadAt(magic[:], 0)
	return string(magic[:]) == "PK\x03\x04" || string(magic[:]) == "PK\x05\x06"
}

// Check refuses a zip that is cut short, is past the limits or has a name that leaves its
// folder. It reads only the zip's directory.
func Check(content io.ReaderAt, size int64, bounds limits.Limits) error {
	_, _, err := list(content, size, bounds)
	return err
}

// list returns the entries worth unpacking, under clean names, and their size together.
// Declared sizes can be trusted, as archive/zip fails an entry that runs past its own.
func list(content io.ReaderAt, size int64, bounds limits.Limits) (files []*zip.File, total int64, err error) {
	bounds = bounds.WithDefaults()
	tooMany := fmt.Errorf("the zip has more than the limit of %d entries (--max-unpacked-entries)", bounds.UnpackedEntries)
	all, err := readDirectory(content, size, bounds.UnpackedEntries, tooMany)
	if err != nil {
		return nil, 0, err
	}
	files, names := make([]*zip.File, 0, len(all)), make(map[string]bool, len(all))
	for _, file := range all {
		name := strings.ReplaceAll(file.Name, `\`, "/")
		if strings.HasSuffix(name, "/") {
			file.SetMode(folderMode)
		}
		if name = path.Clean(name); !filepath.IsLocal(name) {
			return nil, 0, fmt.Errorf("the zip's entry %q would land outside its folder", file.Name)
		}
		if name == "." || isFinderLitter(name) {
			continue
		}
		// The folders that a name implies cost as much as those that are listed.
		for at := name; at != "" && !names[at]; at = at[:max(strings.LastIndexByte(at, '/'), 0)] {
			names[at] = true
		}
		if max(len(names), len(files)+1) > bounds.UnpackedEntries {
			return nil, 0, tooMany
		}
		if file.UncompressedSize64 > uint64(bounds.UnpackedBytes-total) {
			return nil, 0, fmt.Errorf("the zip unpacks to more than the limit of %d bytes (--max-unpacked-size), at %q",
				bounds.UnpackedBytes, name)
		}
		file.Name, total, files = name, total+int64(file.UncompressedSize64), append(files, file)
	}
	return files, total, nil
}

func isFinderLitter(name string) bool {
	return strings.HasPrefix(name+"/", "__MACOSX/") || path.Base(name) == ".DS_Store"
}

func readDirectory(content io.ReaderAt, size int64, entries int, tooMany error) ([]*zip.File, error) {
	// The search for the directory's end reads up to 65 KiB that may hold marks of their own.
	counter := &entryCounter{ReaderAt: content, left: entries + 1<<15, refusal: tooMany}
	archive, err := zip.NewReader(counter, size)
	counter.refusal = nil
	switch {
	case errors.Is(err, tooMany):
		return nil, tooMany
	case err != nil && !errors.Is(err, zip.ErrInsecurePath):
		return nil, fmt.Errorf("the zip is truncated or damaged: %w", err)
	}
	return archive.File, nil
}

// entryCounter stops archive/zip, which holds the whole directory in memory, from reading
// one with millions of entries.
type entryCounter struct {
	io.ReaderAt
	left    int
	refusal error // nil once the directory has been read
}

func (c *entryCounter) ReadAt(buffer []byte, offset int64) (int, error) {
	n, err := c.ReaderAt.ReadAt(buffer, offset)
	if c.refusal != nil {
		if c.left -= bytes.Count(buffer[:n], []byte("PK\x01\x02")); c.left < 0 {
			return 0, c.refusal
		}
	}
	return n, err
}
