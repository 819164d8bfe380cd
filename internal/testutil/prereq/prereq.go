// Package prereq lets tests state what they need from the machine.
package prereq

import (
	"os"
	"os/exec"
	"testing"
)

// Missing skips a test that cannot run here. CI must run every test, so there it fails.
func Missing(tb testing.TB, reason string) {
	tb.Helper()
	if os.Getenv("CI") != "" {
		tb.Fatalf("CI may not skip a test: %s", reason)
	}
	tb.Skip(reason)
}

// Programs calls Missing unless every one of the programs is on PATH.
func Programs(tb testing.TB, names ...string) {
	tb.Helper()
	for _, name := range names {
		if _, err := exec.LookPath(name); err != nil {
			Missing(tb, name+" is not on PATH")
		}
	}
}
