package serverimage

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"encoding/binary"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// writeELF writes the headers of an executable with one segment.
func writeELF(t *testing.T, path string, machine elf.Machine, segment elf.ProgType) {
	header := elf.Header64{
		Type: uint16(elf.ET_EXEC), Machine: uint16(machine), Version: 1, Phoff: 64, Ehsize: 64, Phentsize: 56, Phnum: 1,
	}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	content := must(binary.Append(must(binary.Append(nil, binary.LittleEndian, header)),
		binary.LittleEndian, elf.Prog64{Type: uint32(segment)}))
	if err := os.WriteFile(path, content, 0o755); err != nil {
		t.Fatal(err)
	}
}

func TestSourcesInOrder(t *testing.T) {
	folder := t.TempDir()
	self, beside := filepath.Join(folder, "fission"), filepath.Join(folder, "fission-linux-arm64")
	sources := []string{folder, "."}
	expect := func(situation string, want Program) {
		t.Helper()
		want.arch = "arm64"
		if got, err := find("arm64", self, sources); got != want || err != nil {
			t.Errorf("%s: found %+v, %v", situation, got, err)
		}
	}
	if _, err := find("arm64", self, sources[:1]); err == nil || !strings.Contains(err.Error(), "--server-image") {
		t.Errorf("with no source of an image: %v", err)
	}
	writeELF(t, self, elf.EM_X86_64, elf.PT_LOAD)
	expect("another architecture", Program{source: "."})
	writeELF(t, beside, elf.EM_AARCH64, elf.PT_LOAD)
	writeELF(t, self, elf.EM_AARCH64, elf.PT_INTERP)
	expect("linked dynamically", Program{file: beside})
	writeELF(t, self, elf.EM_AARCH64, elf.PT_LOAD)
	expect("static", Program{file: self})
}

func TestImageHoldsTheProgramAndIsNamedByIt(t *testing.T) {
	build := func(content string) *Image {
		file := filepath.Join(t.TempDir(), "program")
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return must(Program{arch: "arm64", file: file}.Build(t.Context()))
	}
	image := build("one")
	if same, other := build("one").LocalName(), build("two").LocalName(); same != image.LocalName() || other == same {
		t.Errorf("names: %s, again %s, and of another program %s", image.LocalName(), same, other)
	}

	var archive bytes.Buffer
	if err := image.WriteArchive(&archive); err != nil {
		t.Fatal(err)
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil }
	loaded := must(tarball.Image(open, new(must(name.NewTag(image.LocalName())))))
	if config := must(loaded.ConfigFile()); config.Architecture != "arm64" ||
		config.Config.User != "65532:65532" || config.Config.Entrypoint[0] != "/fission" {
		t.Errorf("config: %+v", config)
	}
	files := tar.NewReader(mutate.Extract(loaded))
	if header := must(files.Next()); header.Name != "fission" ||
		header.Mode != 0o755 || string(must(io.ReadAll(files))) != "one" {
		t.Errorf("first file: %+v", header)
	}
}

func TestPushExplainsRefusals(t *testing.T) {
	if _, err := Push(t.Context(), "https://registry.example.com", nil); err == nil ||
		!strings.Contains(err.Error(), "is not a registry") {
		t.Errorf("with a URL: %v", err)
	}
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("WWW-Authenticate", "Basic")
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer registry.Close()
	host := registry.Listener.Addr().String()
	if _, err := Push(t.Context(), host+"/team", nil); err == nil || !strings.Contains(err.Error(), "docker login "+host) {
		t.Errorf("without credentials: %v", err)
	}
}
