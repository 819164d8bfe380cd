package snapshot_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"fission.local/fission/pkg/cli/internal/backup/snapshot"
	"fission.local/fission/pkg/server/api"
)

func quiet(string, ...any) {}

func sample(tb testing.TB) []txtar.File { return sampleOf(tb, 1) }

func sampleOf(tb testing.TB, format int) []txtar.File {
	archive, err := txtar.ParseFile(fmt.Sprintf("../testdata/format-%d.txtar", format))
	if err != nil {
		tb.Fatal(err)
	}
	return archive.Files
}

func tarOf(files []txtar.File) []byte {
	var out bytes.Buffer
	members := tar.NewWriter(&out)
	for _, file := range files {
		_ = members.WriteHeader(&tar.Header{Name: file.Name, Size: int64(len(file.Data)), Mode: 0o644})
		_, _ = members.Write(file.Data)
	}
	members.Close()
	return out.Bytes()
}

func gzipOf(content []byte) []byte {
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	_, _ = zipped.Write(content)
	zipped.Close()
	return out.Bytes()
}

func newSpool(tb testing.TB, limit int64) *snapshot.Spool {
	spool := &snapshot.Spool{Limit: limit}
	tb.Cleanup(spool.Close)
	return spool
}

func read(tb testing.TB, dump []byte) (*snapshot.Snapshot, error) {
	return snapshot.Read(bytes.NewReader(dump), newSpool(tb, 1000), quiet)
}

func rewritten(t *testing.T, dump []byte) []byte {
	t.Helper()
	s, err := read(t, dump)
	if err != nil {
		t.Fatal(err)
	}
	var out bytes.Buffer
	if err := snapshot.Write(t.Context(), &out, s, quiet); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestTheSamplesAreWrittenAsTheyWereRead(t *testing.T) {
	for format := 1; format <= snapshot.Format; format++ {
		unzipped, err := gzip.NewReader(bytes.NewReader(rewritten(t, gzipOf(tarOf(sampleOf(t, format))))))
		if err != nil {
			t.Fatal(err)
		}
		members := tar.NewReader(unzipped)
		for _, want := range sampleOf(t, format) {
			member, err := members.Next()
			if err != nil || member.Name != want.Name {
				t.Fatalf("got %v, %v; want %s", member, err, want.Name)
			}
			if format < snapshot.Format && (want.Name == "fission-dump.json" || want.Name == "SHA256SUMS") {
				continue // These depend on the format's number.
			}
			got, _ := io.ReadAll(members)
			if diff := cmp.Diff(string(want.Data), string(got)); diff != "" {
				t.Errorf("format %d, %s: %s", format, want.Name, diff)
			}
		}
	}
}

func TestEveryTruncationIsNamed(t *testing.T) {
	dump := rewritten(t, gzipOf(tarOf(sampleOf(t, snapshot.Format))))
	for length := range len(dump) {
		if _, err := read(t, dump[:length]); !errors.Is(err, snapshot.ErrTruncated) {
			t.Fatalf("%d of %d bytes: %v", length, len(dump), err)
		}
	}
}

func TestNoChangedByteChangesWhatIsRead(t *testing.T) {
	dump := rewritten(t, gzipOf(tarOf(sampleOf(t, snapshot.Format))))
	const gzipHeader = 10
	accepted := 0
	for at := gzipHeader; at < len(dump); at++ {
		changed := slices.Clone(dump)
		changed[at] ^= 0x55
		_, err := read(t, changed)
		switch {
		case err == nil: // Deflate pads with bits that mean nothing.
			accepted++
			if accepted > 2 || !bytes.Equal(rewritten(t, changed), dump) {
				t.Fatalf("a change of byte %d went unnoticed", at)
			}
		case !errors.Is(err, snapshot.ErrAltered) && !errors.Is(err, snapshot.ErrTruncated):
			t.Errorf("byte %d: %v", at, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	edited := func(member int, from, to string) []byte {
		files := sample(t)
		files[member].Data = bytes.Replace(files[member].Data, []byte(from), []byte(to), 1)
		return gzipOf(tarOf(files))
	}
	files, whole := sample(t), gzipOf(tarOf(sample(t)))
	editedCall := func(from, to string) []byte {
		files := sampleOf(t, 2)
		files[3].Data = bytes.Replace(files[3].Data, []byte(from), []byte(to), 1)
		return gzipOf(tarOf(files))
	}
	var huge bytes.Buffer
	huge.Write(tarOf(files[:1])[:1024])
	_ = tar.NewWriter(&huge).WriteHeader(&tar.Header{Name: "objects.jsonl", Size: 2 << 30})
	for name, c := range map[string]struct {
		dump []byte
		want string
	}{
		"newer":           {edited(0, `"format":1`, `"format":4`), "as format 4, and this program reads up to format 3"},
		"no format":       {edited(0, `"format":1,`, ``), "names no format"},
		"edited object":   {edited(1, "/sample/first", "/sample/other"), "does not match its SHA256SUMS"},
		"unknown kind":    {edited(1, `"Secret"`, `"Widget"`), `line 1: unknown kind "Widget"`},
		"edited call":     {editedCall("worker", "other"), "does not match its SHA256SUMS"},
		"broken call":     {editedCall("{", "["), "calls.jsonl: line 1"},
		"calls removed":   {gzipOf(tarOf(slices.Delete(sampleOf(t, 2), 3, 4))), "does not match its SHA256SUMS"},
		"edited archive":  {edited(2, "second", "newest"), "has the SHA-256"},
		"large archive":   {edited(2, "second", strings.Repeat("x", 1000)), "limit of 1000 bytes"},
		"archive removed": {gzipOf(tarOf(slices.Delete(sample(t), 2, 3))), "does not match its SHA256SUMS"},
		"archive twice":   {gzipOf(tarOf(slices.Insert(sample(t), 2, files[2]))), "no object accounts for"},
		"no sums":         {gzipOf(tarOf(files[:3])), "truncated"},
		"member added":    {gzipOf(tarOf(append(sample(t), txtar.File{Name: "../extra"}))), "follows SHA256SUMS"},
		"two dumps":       {slices.Concat(whole, whole), "more data follows"},
		"text appended":   {slices.Concat(whole, []byte("and a line of text\n")), "altered"},
		"another tar":     {gzipOf(tarOf([]txtar.File{{Name: "README"}})), "not a dump"},
		"gzipped text":    {gzipOf([]byte("hello")), "not a dump"},
		"huge objects":    {gzipOf(huge.Bytes()), "at most 1000000 objects of 1024 MiB"},
	} {
		if _, err := read(t, c.dump); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func withArchive(id string, content snapshot.Content) *snapshot.Snapshot {
	s := snapshot.New(snapshot.Own)
	s.Entries = append(s.Entries,
		snapshot.NewEntry(&api.Package{Spec: api.PackageSpec{Deployment: api.StoredArchive(id)}}))
	s.Archives[id] = content
	return s
}

func TestWriteNoticesOtherContent(t *testing.T) {
	open := func(context.Context) (io.ReadCloser, error) { return io.NopCloser(strings.NewReader("damaged")), nil }
	s := withArchive(api.LiteralArchive([]byte("healthy")).SHA256(), snapshot.Content{Size: 7, Open: open})
	if err := snapshot.Write(t.Context(), io.Discard, s, quiet); err == nil {
		t.Error("a dump that could never be restored was written")
	}
}

func TestArchivesPassThroughAPipeInLittleMemory(t *testing.T) {
	const size = 48 << 20
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	id, content, err := newSpool(t, size).Add(io.LimitReader(rand.NewChaCha8([32]byte{}), size))
	if err != nil {
		t.Fatal(err)
	}
	reader, writer := io.Pipe()
	go func() { writer.CloseWithError(snapshot.Write(t.Context(), writer, withArchive(id, content), quiet)) }()
	s, err := snapshot.Read(reader, newSpool(t, size), quiet)
	if err != nil || s.Archives[id].Size != size {
		t.Fatal(s, err)
	}
	runtime.ReadMemStats(&after)
	if after.TotalAlloc-before.TotalAlloc > size/8 {
		t.Errorf("allocated %d bytes", after.TotalAlloc-before.TotalAlloc)
	}
	if left, _ := os.ReadDir(temporary); len(left) > 0 {
		t.Errorf("a kill would leave %v behind", left)
	}
}

// The fuzzer changes the tar file, as it would never get past gzip's checksum.
func FuzzRead(f *testing.F) {
	f.Add(tarOf(sample(f)))
	f.Add(tarOf(sampleOf(f, 2)))
	f.Add(tarOf(sample(f)[:2]))
	f.Fuzz(func(t *testing.T, members []byte) {
		if _, err := read(t, gzipOf(members)); err != nil {
			return
		}
		if once := rewritten(t, gzipOf(members)); !bytes.Equal(once, rewritten(t, once)) {
			t.Error("what was read does not survive being written")
		}
	})
}
