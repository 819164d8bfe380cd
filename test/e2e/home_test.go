package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/rogpeppe/go-internal/txtar"
	"go.etcd.io/bbolt"
)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// sampleFiles reads a sample. A file that is not plain text is kept as NAME.quoted, in lines of Go strings.
func sampleFiles(tb testing.TB, sample string) []txtar.File {
	files := txtar.Parse(contentOf(tb, sample)).Files
	for i, file := range files {
		name, quoted := strings.CutSuffix(file.Name, ".quoted")
		if !quoted {
			continue
		}
		files[i] = txtar.File{Name: name}
		for line := range strings.Lines(string(file.Data)) {
			piece, err := strconv.Unquote(strings.TrimSpace(line))
			must(tb, err)
			files[i].Data = append(files[i].Data, piece...)
		}
	}
	return files
}

// packDump makes a dump file from a sample of its members.
func packDump(tb testing.TB, sample string) string {
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	members := tar.NewWriter(zipped)
	for _, file := range sampleFiles(tb, sample) {
		_ = members.WriteHeader(&tar.Header{Name: file.Name, Size: int64(len(file.Data))})
		_, _ = members.Write(file.Data)
	}
	members.Close()
	zipped.Close()
	return writeFile(tb, "sample.tgz", out.String())
}

// unpackHome fills the cluster's empty home from a sample.
func (c *cluster) unpackHome(tb testing.TB, sample string) {
	for _, file := range sampleFiles(tb, sample) {
		save(tb, filepath.Join(c.home, file.Name), string(file.Data))
	}
	c.buildStateFile(tb)
}

// unpackHomeCommand copies a folder into the script's empty home.
func unpackHomeCommand(ts *testscript.TestScript, args []string) {
	s := scriptOf(ts)
	ts.Check(os.CopyFS(s.cluster.home, os.DirFS(ts.MkAbs(args[0]))))
	s.cluster.buildStateFile(s.tb)
}

// buildStateFile makes state.db from state.db.txt. A line of that has, with tabs between them, a bucket and its
// sequence, or a bucket, a key and its value.
func (c *cluster) buildStateFile(tb testing.TB) {
	file := filepath.Join(c.home, "embedded", "data", "state.db")
	db, err := bbolt.Open(file, 0o600, nil)
	must(tb, err)
	defer db.Close()
	must(tb, db.Update(func(tx *bbolt.Tx) error {
		for line := range strings.Lines(string(contentOf(tb, file+".txt"))) {
			fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
			bucket, err := tx.CreateBucketIfNotExists([]byte(fields[0]))
			must(tb, err)
			if len(fields) == 3 {
				must(tb, bucket.Put([]byte(fields[1]), []byte(fields[2])))
				continue
			}
			sequence, err := strconv.ParseUint(fields[1], 10, 64)
			must(tb, err)
			must(tb, bucket.SetSequence(sequence))
		}
		return nil
	}))
}
