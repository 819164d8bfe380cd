package script

import (
	"slices"
	"strings"
	"testing"
)

func FuzzAShebangFromWindowsReadsAlike(f *testing.F) {
	for _, line := range []string{"", "#!", "#! /usr/bin/env  bash", "#!/bin/sh -eu"} {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		argv := interpreter(line)
		if !slices.Equal(argv, interpreter(line+"\r")) || argv[0] == "" || strings.ContainsAny(argv[0], " \t") {
			t.Errorf("got %q", argv)
		}
	})
}
