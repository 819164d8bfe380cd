package appdata

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// files has contents by path. One that starts with "-> " is a link.
type files = map[string]string

type failer interface {
	Helper()
	Fatal(...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func releaseOf(content files) Release {
	var packed bytes.Buffer
	writer := zip.NewWriter(&packed)
	for _, name := range slices.Sorted(maps.Keys(content)) {
		header := &zip.FileHeader{Name: name}
		text, isLink := strings.CutPrefix(content[name], "-> ")
		if isLink {
			header.SetMode(fs.ModeSymlink | 0o777)
		}
		file, _ := writer.CreateHeader(header)
		_, _ = file.Write([]byte(text))
	}
	_ = writer.Close()
	return Release{
		ID: fmt.Sprintf("%.12x", sha256.Sum256(packed.Bytes())), Generated: []string{"node_modules"},
		Open: func(context.Context) (*io.SectionReader, func(), error) {
			return io.NewSectionReader(bytes.NewReader(packed.Bytes()), 0, int64(packed.Len())), func() {}, nil
		},
	}
}

// deploy puts a release in place, and lets go of the lock.
func deploy(t failer, f Folder, content files) (skipped []string) {
	t.Helper()
	release := releaseOf(content)
	hold, err := f.Hold(context.Background(), release.ID, release)
	must(t, err)
	must(t, hold.Lock.Close())
	return hold.Skipped
}

func read(t failer, dir string) files {
	t.Helper()
	found := files{}
	must(t, walk(dir, func(name string, entry fs.DirEntry) (err error) {
		if entry.Type() == fs.ModeSymlink {
			found[name], err = os.Readlink(filepath.Join(dir, name))
			found[name] = "-> " + found[name]
		} else if !entry.IsDir() {
			text, err := os.ReadFile(filepath.Join(dir, name))
			found[name] = string(text)
			return err
		}
		return err
	}))
	return found
}

func write(t failer, dir string, content files) {
	t.Helper()
	for name, text := range content {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
}

func wantFiles(t *testing.T, dir string, want files) {
	t.Helper()
	if diff := cmp.Diff(want, read(t, dir)); diff != "" {
		t.Fatal(diff)
	}
}

func copyOf(t failer, f Folder) []byte {
	t.Helper()
	var copied bytes.Buffer
	must(t, f.Export(context.Background(), &copied))
	return copied.Bytes()
}

// TestMain works in memory where it can, as the tests would otherwise spend their time waiting for syncs.
func TestMain(m *testing.M) {
	if exists("/dev/shm") {
		_ = os.Setenv("TMPDIR", "/dev/shm")
	}
	m.Run()
}
