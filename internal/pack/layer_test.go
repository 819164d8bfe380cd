package pack

import (
	"archive/zip"
	"bytes"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"fission.local/fission/internal/limits"
)

func folderWith(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		_ = os.MkdirAll(filepath.Dir(path), 0o755)
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func zipOver(t *testing.T, dir, layer string) []byte {
	var packed bytes.Buffer
	files, err := Folder(dir)
	if err == nil {
		err = files.WriteZipOver(layer, &packed)
	}
	if err != nil {
		t.Fatal(err)
	}
	return packed.Bytes()
}

func TestSourceOverALayerGivesTheZipOfTheWholeFolder(t *testing.T) {
	installed := folderWith(t, map[string]string{"a.js": "old", "deps/x/x.js": "x", "deps/y.js": "y", "lib/deps/z": "z"})
	layers := Layers(t.TempDir())
	if _, ok := layers.Get("key"); ok {
		t.Fatal("an empty cache has the key")
	}
	if _, err := layers.Put("key", installed, "deps"); err != nil {
		t.Fatal(err)
	}
	layer, _ := layers.Get("key")
	source := folderWith(t, map[string]string{"b.js": "new", "lib/c.js": "c", "deps/y.js": "Y", "deps/x/x.js": "x"})
	whole := folderWith(t, map[string]string{
		"b.js": "new", "lib/c.js": "c", "deps/x/x.js": "x", "deps/y.js": "Y", "lib/deps/z": "z",
	})
	if !bytes.Equal(zipOver(t, source, layer), zipOver(t, whole, "")) {
		t.Error("the zips differ")
	}
}

func TestLayersDeleteTheLongestUnusedPastTheirRoom(t *testing.T) {
	layers := Layers(folderWith(t, map[string]string{"a.zip": "12345", "b.zip": "12345", "c.zip": "12345"}))
	for age, name := range []string{"a.zip", "b.zip", "c.zip"} {
		_ = os.Chtimes(filepath.Join(string(layers), name), time.Time{}, time.Now().AddDate(0, 0, -1-age))
	}
	layers.Get("c")
	layers.trim(10)
	for key, want := range map[string]bool{"a": true, "b": false, "c": true} {
		if _, got := layers.Get(key); got != want {
			t.Errorf("%s is cached: %v", key, got)
		}
	}
}

func TestSharedLinksOnlyUnchangedDependencies(t *testing.T) {
	shared := &Shared{Folders: []string{"deps"}}
	unpacked := func(namesAndContents ...string) string {
		var packed bytes.Buffer
		archive := zip.NewWriter(&packed)
		for at := 0; at < len(namesAndContents); at += 2 {
			entry, _ := archive.Create(namesAndContents[at])
			_, _ = io.WriteString(entry, namesAndContents[at+1])
		}
		_ = archive.Close()
		dir := filepath.Join(t.TempDir(), "code")
		content := bytes.NewReader(packed.Bytes())
		if _, err := shared.Unpack(t.Context(), Whole, content, content.Size(), dir, limits.Limits{}); err != nil {
			t.Fatal(err)
		}
		return dir
	}
	first := unpacked("own", "1", "deps/a/same", "1", "deps/newer", "1", "deps/edited", "1", "deps/twice", "1")
	edited := filepath.Join(first, "deps/edited")
	_ = os.WriteFile(edited, []byte("2"), 0o644)
	_ = os.Chtimes(edited, time.Time{}, time.Now().Add(time.Minute))
	second := unpacked(
		"own", "1", "deps/a/same", "1", "deps/newer", "2", "deps/edited", "1", "deps/twice", "1", "deps/twice", "2")
	for name, want := range map[string]string{
		"own": "11", "deps/a/same": "11", "deps/newer": "12", "deps/edited": "21", "deps/twice": "12",
	} {
		a, b := filepath.Join(first, name), filepath.Join(second, name)
		textA, _ := os.ReadFile(a)
		textB, _ := os.ReadFile(b)
		infoA, _ := os.Stat(a)
		infoB, _ := os.Stat(b)
		if got := string(textA) + string(textB); got != want || os.SameFile(infoA, infoB) != (name == "deps/a/same") {
			t.Errorf("%s holds %q, want %q; linked: %v", name, got, want, os.SameFile(infoA, infoB))
		}
	}
}
