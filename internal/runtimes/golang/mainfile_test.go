package golang

import (
	"strings"
	"testing"
)

func FuzzAdaptKeepsEveryPosition(f *testing.F) {
	f.Add("package main\n//line other.go:7\nfunc main() {}\nvar A, b = 1, 2\n")
	f.Fuzz(func(t *testing.T, source string) {
		adapted := string(adapt([]byte(source), map[string]string{}))
		if blank := strings.NewReplacer("main", renamedMain); blank.Replace(adapted) != blank.Replace(source) {
			t.Errorf("got %q", adapted)
		}
	})
}
