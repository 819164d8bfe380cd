package serverimage

import (
	"context"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

const mainPackage = "fission.local/fission/cmd/fission"

// Program is where a static Linux build of this program comes from: a file, or its source.
type Program struct {
	arch   string
	file   string
	source string
}

// Find looks for this program in a form that runs on Linux nodes of an architecture: this
// executable, the file that a release ships beside it, or its source and a Go toolchain.
func Find(arch string) (Program, error) {
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	if err != nil {
		return Program{}, err
	}
	return find(arch, self, sourceFolders())
}

func find(arch, self string, sources []string) (Program, error) {
	beside := filepath.Join(filepath.Dir(self), "fission-linux-"+arch)
	for _, file := range []string{self, beside} {
		if runsAlone(file, arch) {
			return Program{arch: arch, file: file}, nil
		}
	}
	for _, folder := range sources {
		list := exec.Command("go", "list", "-find", mainPackage)
		list.Dir = folder
		if list.Run() == nil {
			return Program{arch: arch, source: folder}, nil
		}
	}
	return Program{}, fmt.Errorf("there is nothing to make the server image from: "+
		"this program is not a static one for linux/%s, "+
		"there is no such file at %s, and Go or the source is missing\n"+
		"Use a release archive, build with CGO_ENABLED=0, or name an image with --server-image", arch, beside)
}

// sourceFolders lists where the source may be: where it was compiled, and here.
func sourceFolders() []string {
	if _, file, _, _ := runtime.Caller(0); filepath.IsAbs(file) {
		return []string{filepath.Dir(file), "."}
	}
	return []string{"."}
}

// runsAlone reports whether a file is a Linux executable for arch that needs no loader.
func runsAlone(path, arch string) bool {
	file, err := elf.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	machine, known := map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}[arch]
	return known && file.Machine == machine &&
		!slices.ContainsFunc(file.Progs, func(segment *elf.Prog) bool { return segment.Type == elf.PT_INTERP })
}

func (p Program) read(ctx context.Context) ([]byte, error) {
	if p.file != "" {
		return os.ReadFile(p.file)
	}
	scratch, err := os.MkdirTemp("", "fission-build-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	output := filepath.Join(scratch, "fission")
	build := exec.CommandContext(ctx, "go", "build", "-ldflags=-s -w", "-o", output, mainPackage)
	build.Dir, build.Env = p.source, append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+p.arch)
	if said, err := build.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("building the server for linux/%s in %s: %w\n%s",
			p.arch, p.source, err, strings.TrimSpace(string(said)))
	}
	return os.ReadFile(output)
}
