package e2e

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
	"go.etcd.io/bbolt"
)

// unpackHomeCommand copies a folder into the script's empty home. The state file is kept as text, with
// tabs between the fields: a bucket and its sequence, or a bucket, a key and its value.
func unpackHomeCommand(ts *testscript.TestScript, args []string) {
	home := scriptOf(ts).cluster.home
	ts.Check(os.CopyFS(home, os.DirFS(ts.MkAbs(args[0]))))
	file := filepath.Join(home, "embedded", "data", "state.db")
	db, err := bbolt.Open(file, 0o600, nil)
	ts.Check(err)
	defer db.Close()
	ts.Check(db.Update(func(tx *bbolt.Tx) error {
		for line := range strings.Lines(ts.ReadFile(file + ".txt")) {
			fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
			bucket, err := tx.CreateBucketIfNotExists([]byte(fields[0]))
			ts.Check(err)
			if sequence, err := strconv.ParseUint(fields[1], 10, 64); err == nil {
				ts.Check(bucket.SetSequence(sequence))
			} else {
				ts.Check(bucket.Put([]byte(fields[1]), []byte(fields[2])))
			}
		}
		return nil
	}))
}
