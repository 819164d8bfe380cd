// Package code turns the user's files into the archives of a package, and back.
package code

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"fission.local/fission/internal/limits"
	"fission.local/fission/internal/pack"
	"fission.local/fission/internal/runtimes"
	"fission.local/fission/internal/suggest"
	"fission.local/fission/pkg/server/api"
)

// Input names the code of one archive.
type Input struct {
	// Include holds files, folders and globs, or one http or https URL.
	Include, Exclude []string
	// Dir is where relative paths start, by default the working directory.
	Dir string
	// Project packs an app's source: each included path keeps its place below Dir, and what git ignores,
	// credentials and installed dependencies stay out. Otherwise, credentials that are not named are refused.
	Project bool
	// Zip packs even a single file, unless that is a zip already.
	Zip bool
	// Checksum is the SHA-256 that the archive must have, if it is not "".
	Checksum string
	// Insecure leaves a URL without a checksum.
	Insecure bool
}

// URL returns the address that the input names, if it names no files.
func (i Input) URL() (string, bool) {
	if len(i.Include) != 1 {
		return "", false
	}
	scheme, _, found := strings.Cut(strings.ToLower(i.Include[0]), "://")
	return i.Include[0], found && (scheme == "http" || scheme == "https" || scheme == "fission")
}

func (i Input) files() (*pack.Files, error) {
	if i.Project {
		exclude := slices.Clone(i.Exclude)
		for _, runtime := range runtimes.All() {
			exclude = append(exclude, runtime.Ignored...)
		}
		return pack.Project(cmp.Or(i.Dir, "."), i.Include, exclude)
	}
	files, err := pack.Select(cmp.Or(i.Dir, "."), i.Include, i.Exclude)
	if !errors.Is(err, fs.ErrNotExist) {
		return files, err
	}
	for _, missing := range i.Include {
		folder := filepath.Dir(missing)
		entries, _ := os.ReadDir(filepath.Join(i.Dir, folder))
		var names []string
		for _, entry := range entries {
			names = append(names, entry.Name())
		}
		if nearest, found := suggest.Nearest(filepath.Base(missing), names); found && nearest != filepath.Base(missing) {
			return nil, fmt.Errorf("%w\nDid you mean %q?", err, filepath.Join(folder, nearest))
		}
	}
	return nil, err
}

// Content is local files as one archive. Close it when done.
type Content struct {
	// Archive is what a package holds: the bytes if they are few, else the id that Upload gives them.
	Archive api.Archive
	Size    int64
	// Files is what went into it.
	Files *pack.Files
	name  string
	file  *os.File
}

// Pack reads an input's files. Memory does not grow with their size.
func Pack(input Input) (*Content, error) {
	files, err := input.files()
	if err == nil && !input.Project {
		err = refuseCredentials(files)
	}
	if err != nil {
		return nil, err
	}
	content := &Content{Files: files, name: strings.Join(input.Include, ", ")}
	filename, err := content.open(files, input.Zip)
	if err == nil {
		err = content.describe(filename, input.Checksum)
	}
	if err != nil {
		content.Close()
		return nil, fmt.Errorf("%s: %w", content.name, err)
	}
	return content, nil
}

// Close releases the content's file.
func (c *Content) Close() { c.file.Close() }

// open returns a name if the archive is a single file.
func (c *Content) open(files *pack.Files, zip bool) (filename string, err error) {
	if path, single := files.Single(); single {
		if c.file, err = os.Open(path); err != nil || pack.IsZip(c.file) {
			return "", err
		}
		if err := checkEncoding(path, c.file); err != nil {
			return "", err
		}
		if !zip {
			return filepath.Base(path), nil
		}
		c.file.Close()
	}
	if c.file, err = os.CreateTemp("", "fission-*.zip"); err != nil {
		return "", err
	}
	// Without a name, the file goes however this process ends.
	return "", cmp.Or(os.Remove(c.file.Name()), files.WriteZip(c.file))
}

func (c *Content) describe(filename, checksum string) (err error) {
	hash := sha256.New()
	if c.Size, err = io.Copy(hash, io.NewSectionReader(c.file, 0, math.MaxInt64)); err != nil {
		return err
	}
	sum := hex.EncodeToString(hash.Sum(nil))
	if c.Size == 0 {
		return errEmpty
	}
	if err := compare(sum, checksum); err != nil {
		return err
	}
	// The server knows its own limits, and applies them to an upload.
	bounds := limits.Limits{UnpackedBytes: 1 << 50, UnpackedEntries: 1 << 24}
	c.Archive = api.StoredArchive(sum)
	if c.Size < api.MaxLiteralSize {
		bounds, c.Archive = limits.Default(), api.LiteralArchive(make([]byte, c.Size))
		if _, err := c.file.ReadAt(c.Archive.Literal, 0); err != nil {
			return err
		}
	}
	c.Archive.Filename = filename
	if filename == "" {
		return pack.Check(c.file, c.Size, bounds)
	}
	return nil
}

// checkEncoding refuses code as PowerShell saves it, in which every runtime sees only a syntax error.
func checkEncoding(name string, file io.ReaderAt) error {
	var mark [2]byte
	_, _ = file.ReadAt(mark[:], 0)
	if len(runtimes.Recognize(name)) > 0 && (mark == [2]byte{0xff, 0xfe} || mark == [2]byte{0xfe, 0xff}) {
		return errors.New("the file is saved as UTF-16; save it as UTF-8")
	}
	return nil
}

func compare(actual, wanted string) error {
	if wanted == "" || strings.EqualFold(actual, wanted) {
		return nil
	}
	return fmt.Errorf("the checksum does not match: the SHA-256 is %s, not %s", actual, wanted)
}
