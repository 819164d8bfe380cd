// Package released lets tests check that nothing an earlier release offered has gone.
package released

import (
	"errors"
	"flag"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
)

var record = flag.Bool("record", false, "add what exists now to the lists of what was released")

// Check fails the test unless current has every line of the file. With -record, which is for
// making a release, it first adds the new lines to the file. It never removes one.
func Check(tb testing.TB, file string, current []string) {
	tb.Helper()
	text, err := os.ReadFile(file)
	if err != nil && (!*record || !errors.Is(err, fs.ErrNotExist)) {
		tb.Fatal(err)
	}
	recorded := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	if *record {
		recorded = slices.Compact(slices.Sorted(slices.Values(append(recorded, current...))))
		if err := os.WriteFile(file, []byte(strings.Join(recorded, "\n")+"\n"), 0o644); err != nil {
			tb.Fatal(err)
		}
	}
	if len(recorded) == 0 {
		tb.Errorf("%s is empty", file)
	}
	for _, line := range recorded {
		if !slices.Contains(current, line) {
			tb.Errorf("this was released, and has gone or changed: %s", line)
		}
	}
}
