// Package e2e drives the real program against real clusters. docs/testing.md describes it.
package e2e

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
)

// scratch holds the programs and the homes. Its path is short, as that of a socket must be. It is not in /tmp, which
// would then be closed to functions.
var scratch string

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("/var/tmp", "e2e"); err != nil {
		panic(err)
	}
	// The tests mostly wait for pods and timers, so even a small machine has room for four at a time.
	if err := flag.Set("test.parallel", "4"); err != nil {
		panic(err)
	}
	flag.Parse()
	code := m.Run()
	if err := errors.Join(embedded.stop(), kind.stop(), os.RemoveAll(scratch)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

var (
	staticProgram = sync.OnceValues(func() (string, error) { return build("static", "CGO_ENABLED=0") })
	racingProgram = sync.OnceValues(func() (string, error) { return build("race", "CGO_ENABLED=1", "-race") })
)

// hostProgram is the program for embedded clusters. It detects races if the tests do.
func hostProgram() (string, error) {
	info, ok := debug.ReadBuildInfo()
	if ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return racingProgram()
	}
	return staticProgram()
}

func build(name, cgo string, flags ...string) (string, error) {
	// go test would otherwise keep a result after the source has changed: it only knows what the test itself reads.
	for _, dir := range []string{"cmd", "pkg", "internal", "manifests"} {
		err := fs.WalkDir(os.DirFS("../.."), dir, func(_ string, _ fs.DirEntry, err error) error { return err })
		if err != nil {
			return "", err
		}
	}
	program := filepath.Join(scratch, name, "fission")
	compile := exec.Command("go", slices.Concat([]string{"build", "-ldflags=-s -w", "-o", program}, flags,
		[]string{"../../cmd/fission"})...)
	compile.Env = append(os.Environ(), cgo)
	if output, err := compile.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building fission: %w\n%s", err, output)
	}
	return program, nil
}
