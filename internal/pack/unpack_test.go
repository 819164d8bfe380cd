package pack

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"fission.local/fission/internal/limits"
)

// zipOf takes pairs of a name, however wrong, and a content as in a tree.
func zipOf(pairs ...string) []byte {
	var buffer bytes.Buffer
	archive := zip.NewWriter(&buffer)
	for pair := range slices.Chunk(pairs, 2) {
		header := &zip.FileHeader{Name: pair[0]}
		content, isLink := strings.CutPrefix(pair[1], "-> ")
		if isLink {
			header.SetMode(fs.ModeSymlink | 0o777)
		}
		entry, _ := archive.CreateHeader(header)
		_, _ = io.WriteString(entry, content)
	}
	_ = archive.Close()
	return buffer.Bytes()
}

func TestOtherSystemsZipsReadLikeCleanOnes(t *testing.T) {
	for system, zip := range map[string][]byte{
		"macOS":   zipOf("app/", "", "app/lib/a", "a", "__MACOSX/", "", "__MACOSX/app/lib/._a", "junk", ".DS_Store", "junk"),
		"Windows": zipOf(`app\`, "", `app\lib\`, "", `app\lib\a`, "a"),
		"tar":     zipOf("./", "", "./app/lib/a", "a"),
	} {
		dir, err := unpacked(t, zip, limits.Default())
		if diff := cmp.Diff(tree{"lib/a": "a"}, readTree(t, TopFolder(dir))); diff != "" || err != nil {
			t.Errorf("%s: %v\n%s", system, err, diff)
		}
	}
}

var smallLimits = limits.Limits{UnpackedBytes: 1000, UnpackedEntries: 10}

func badZips() map[string][]byte {
	whole := zipOf("a", "content")
	return map[string][]byte{
		`"../a" would land outside`:          zipOf("../a", ""),
		`"/etc/a" would land outside`:        zipOf("/etc/a", ""),
		`"a\\..\\..\\b" would land outside`:  zipOf(`a\..\..\b`, ""),
		`links to "/etc"`:                    zipOf("a", "-> /etc"),
		`links to "../.."`:                   zipOf("a/b", "-> ../.."),
		`link "b" leads outside`:             zipOf("a", "-> .", "b", "-> a/.."),
		`link "loop" leads`:                  zipOf("loop", "-> loop"),
		`unpacking "dir"`:                    zipOf("dir", "-> b", "dir/a", ""),
		"truncated":                          whole[:len(whole)-10],
		`unpacking "a": zip: checksum error`: bytes.Replace(whole, []byte("content"), []byte("altered"), 1),
		`limit of 1000 bytes`:                zipOf("a", strings.Repeat("a", 600), "b", strings.Repeat("b", 600)),
		"limit of 10 entries":                zipOf(strings.Repeat("a/", 10)+"a", ""),
	}
}

func TestBadZipsAreRefusedByName(t *testing.T) {
	for want, zip := range badZips() {
		if _, err := unpacked(t, zip, smallLimits); !strings.Contains(fmt.Sprint(err), want) || !IsZip(bytes.NewReader(zip)) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

type meter struct {
	io.ReaderAt
	read int
}

func (m *meter) ReadAt(buffer []byte, offset int64) (int, error) {
	m.read += len(buffer)
	return m.ReaderAt.ReadAt(buffer, offset)
}

func TestAHugeDirectoryIsNotReadToItsEnd(t *testing.T) {
	const entries, bytesEach = 200_000, 47
	zip := zipOf(slices.Repeat([]string{"a", ""}, entries)...)
	content := &meter{ReaderAt: bytes.NewReader(zip)}
	err := Check(content, int64(len(zip)), smallLimits)
	if !strings.Contains(fmt.Sprint(err), "limit of 10 entries") || content.read > entries*bytesEach/4 {
		t.Errorf("got %v after reading %d bytes", err, content.read)
	}
}

func FuzzUnpack(f *testing.F) {
	f.Add(zipOf("a/b", "content", "c", "-> a/b"))
	for _, zip := range badZips() {
		f.Add(zip)
	}
	f.Fuzz(func(t *testing.T, zip []byte) {
		dir, failure := unpacked(t, zip, smallLimits)
		outer, _ := filepath.EvalSymlinks(filepath.Dir(dir))
		dir = filepath.Join(outer, filepath.Base(dir))
		var size int64
		_ = filepath.WalkDir(outer, func(path string, _ fs.DirEntry, _ error) error {
			if path != outer && !strings.HasPrefix(path+"/", dir+"/") {
				t.Errorf("%s was written", path)
			}
			if target, err := filepath.EvalSymlinks(path); failure == nil && err == nil &&
				path != outer && !strings.HasPrefix(target+"/", dir+"/") {
				t.Errorf("%s leads to %s", path, target)
			}
			if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() {
				size += info.Size()
			}
			return nil
		})
		if size > smallLimits.UnpackedBytes {
			t.Errorf("%d bytes were written", size)
		}
	})
}
