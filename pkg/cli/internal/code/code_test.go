package code

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"fission.local/fission/internal/pack"
	"fission.local/fission/internal/runtimes"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/server/api"
)

func TestTheLanguageIsThatOfTheFilesNearestTheTop(t *testing.T) {
	for names, want := range map[string][]api.Builtin{
		"HELLO.JS":                             {api.Node},
		"a.mjs b.cjs":                          {api.Node},
		"main.py static/app.js build.sh":       {api.Python},
		"package.json setup.py":                {api.Node},
		"app/go.mod app/web/package.json":      {api.Go},
		"build.sh src/main.go":                 {api.Go},
		"index.js node_modules/x/gyp/setup.py": {api.Node},
		"run.sh README.md":                     {api.Binary},
		"a.js b.py":                            {api.Node, api.Python},
		"README.md":                            nil,
	} {
		if got := runtimes.Recognize(strings.Fields(names)...); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", names, got, want)
		}
	}
}

func write(t *testing.T, name string, content []byte) Input {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
		t.Fatal(err)
	}
	return Input{Dir: dir, Include: []string{name}}
}

func TestAProgramWithoutAnExtensionIsForTheBinaryRuntime(t *testing.T) {
	for _, start := range []string{"#!/bin/sh\n", "\x7fELF\x02"} {
		if got, err := Language(write(t, "tool", []byte(start))); got != api.Binary {
			t.Errorf("%q: got %q, %v", start, got, err)
		}
	}
}

func TestContentIsInlineBelowTheLimit(t *testing.T) {
	for size, inline := range map[int]bool{1: true, api.MaxLiteralSize - 1: true, api.MaxLiteralSize: false} {
		text := bytes.Repeat([]byte("x"), size)
		content, err := Pack(write(t, "a.js", text))
		if err != nil {
			t.Fatal(err)
		}
		content.Close()
		got := content.Archive
		if (len(got.Literal) > 0) != inline || got.Filename != "a.js" || got.SHA256() != api.LiteralArchive(text).SHA256() {
			t.Errorf("%d bytes: %d inline, file %q, digest %s", size, len(got.Literal), got.Filename, got.SHA256())
		}
	}
}

func TestZipPacksAFileOnce(t *testing.T) {
	packed := func(input Input) []byte {
		input.Zip = true
		content, err := Pack(input)
		if err != nil {
			t.Fatal(err)
		}
		defer content.Close()
		return content.Archive.Literal
	}
	once := packed(write(t, "a.js", []byte("x")))
	if twice := packed(write(t, "a.zip", once)); !pack.IsZip(bytes.NewReader(once)) || !bytes.Equal(once, twice) {
		t.Errorf("got %q, then %q", once, twice)
	}
}

func TestAFailedDownloadLeavesTheFileAsItWas(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "changed")
	}))
	defer server.Close()
	dir := write(t, "out", []byte("mine")).Dir
	archive := api.Archive{URL: server.URL, Checksum: api.Checksum{Sum: strings.Repeat("0", 64)}}
	err := Save(t.Context(), nil, term.New(nil, io.Discard, io.Discard), archive, filepath.Join(dir, "out"))
	kept, _ := os.ReadFile(filepath.Join(dir, "out"))
	entries, _ := os.ReadDir(dir)
	if err == nil || !strings.Contains(err.Error(), "checksum") || string(kept) != "mine" || len(entries) != 1 {
		t.Errorf("got %v, with %q among %v", err, kept, entries)
	}
}
