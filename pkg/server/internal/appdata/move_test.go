package appdata

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"fission.local/fission/internal/script"
	"fission.local/fission/internal/testutil/prereq"
)

// Any of these may be a file, a link or a folder.
var somePaths = []string{"a", "a/b", "a/b/c", "a/c", "m.py", "z", "z/a", "db", "db-wal", "node_modules/x/index.js"}

func within(name, dir string) bool { return strings.HasPrefix(name+"/", dir+"/") }

// history is what an app and its releases have done to a folder.
type history struct {
	folder  Folder
	outside string
	release files
	// written has the app's files that it has not deleted, and deleted the files of releases that it has.
	written files
	deleted map[string]bool
	// touched has all the paths at which the app has done anything.
	touched []string
	count   int
}

func drawRelease(t *rapid.T) files {
	release := files{}
	for _, name := range rapid.SliceOfN(rapid.SampledFrom(somePaths), 0, 6).Draw(t, "paths") {
		maps.DeleteFunc(release, func(other, _ string) bool { return within(other, name) || within(name, other) })
		release[name] = rapid.SampledFrom([]string{"one", "two", "-> ."}).Draw(t, "content")
	}
	return release
}

// act replaces whatever is at a path, as the app.
func (h *history) act(t *rapid.T) {
	name := rapid.SampledFrom(somePaths[:len(somePaths)-1]).Draw(t, "path")
	app := newTree(h.folder.App())
	if !app.isFolder(path.Dir(name)) {
		h.touched = append(h.touched, path.Dir(name))
	}
	if free, _ := makeFolder(app, path.Dir(name)); !free {
		return
	}
	for gone := range read(t, app.dir) {
		if within(gone, name) {
			delete(h.written, gone)
			h.deleted[gone] = h.deleted[gone] || h.release[gone] != ""
			h.touched = append(h.touched, gone)
		}
	}
	must(t, os.RemoveAll(app.path(name)))
	h.touched, h.count = append(h.touched, name), h.count+1
	switch rapid.SampledFrom([]string{"write", "write", "link", "delete"}).Draw(t, "action") {
	case "write":
		h.written[name] = fmt.Sprint("by the app, ", h.count)
		write(t, app.dir, files{name: h.written[name]})
	case "link":
		h.written[name] = "-> " + h.outside
		must(t, os.Symlink(h.outside, app.path(name)))
	}
}

// cutShort starts a release, and stops it after some steps as a kill would.
func (h *history) cutShort(release files, steps int) {
	defer func() { afterStep, _ = func() {}, recover() }()
	afterStep = func() {
		steps--
		if steps < 0 {
			panic("killed")
		}
	}
	if hold, err := h.folder.Hold(context.Background(), "killed", releaseOf(release)); err == nil {
		hold.Lock.Close()
	}
}

func (h *history) deploy(t *rapid.T) {
	before := read(t, h.folder.App())
	for range rapid.IntRange(0, 2).Draw(t, "kills") {
		h.cutShort(drawRelease(t), rapid.IntRange(0, 5).Draw(t, "steps"))
	}
	h.release = drawRelease(t)
	deploy(t, h.folder, h.release)
	if after := read(t, h.folder.App()); h.written["db-wal"] != "" && before["db"] != after["db"] {
		t.Fatalf("a database with a log of the app's went from %q to %q", before["db"], after["db"])
	}
}

func (h *history) restore(t *rapid.T) {
	other := Folder(h.folder.path("other"))
	must(t, other.Import(context.Background(), bytes.NewReader(copyOf(t, h.folder)), false))
	deploy(t, other, h.release)
	if want, got := read(t, h.folder.App()), read(t, other.App()); !maps.Equal(want, got) {
		t.Fatalf("the copy has %v, want %v", got, want)
	}
	h.folder = other
}

func (h *history) check(t *rapid.T) {
	found := read(t, h.folder.App())
	for _, name := range somePaths {
		related := func(other string) bool {
			return within(name, other) || within(other, name) || databaseOf(name) == databaseOf(other)
		}
		want := h.release[name]
		if h.written[name] != "" || h.deleted[name] {
			want = h.written[name]
		} else if slices.ContainsFunc(h.touched, related) {
			continue
		}
		if found[name] != want {
			t.Fatalf("%s holds %q, want %q", name, found[name], want)
		}
	}
	if outside := read(t, h.outside); !maps.Equal(outside, files{"a": "one", "b": "one", "c": "one"}) {
		t.Fatalf("a link was followed, and left %v", outside)
	}
}

func TestAReleaseChangesItsOwnFilesAndNoneOfTheApps(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		dir := t.TempDir()
		h := &history{
			folder: Folder(dir + "/data"), outside: dir + "/outside", written: files{}, deleted: map[string]bool{},
		}
		write(r, h.outside, files{"a": "one", "b": "one", "c": "one"})
		h.deploy(r)
		actions := []func(*rapid.T){h.act, h.act, h.act, h.deploy, h.deploy, h.deploy}
		for range rapid.IntRange(1, 8).Draw(r, "length") {
			rapid.SampledFrom(actions).Draw(r, "next")(r)
			h.check(r)
		}
		if rapid.IntRange(0, 3).Draw(r, "restore") == 0 {
			h.restore(r)
			h.deploy(r)
			h.check(r)
		}
	})
}

func TestAFileStaysTheAppsAfterAReleaseHasHadTheSame(t *testing.T) {
	f := Folder(t.TempDir())
	deploy(t, f, files{"app.js": "1"})
	write(t, f.App(), files{"uploads/cat.png": "cat"})
	if skipped := deploy(t, f, files{"app.js": "2", "uploads/cat.png": "cat"}); len(skipped) != 1 {
		t.Errorf("the release says that it skipped %v", skipped)
	}
	deploy(t, f, files{"app.js": "3"})
	wantFiles(t, f.App(), files{"app.js": "3", "uploads/cat.png": "cat"})
}

func TestADatabaseThatWasOnlyReadIsReplaced(t *testing.T) {
	f := Folder(t.TempDir())
	deploy(t, f, files{"places.db": "1"})
	write(t, f.App(), files{"places.db-wal": "", "places.db-shm": "index"})
	deploy(t, f, files{"places.db": "2"})
	wantFiles(t, f.App(), files{"places.db": "2", "places.db-wal": "", "places.db-shm": "index"})
}

func TestAReleaseDecidesOnDependenciesAndBytecode(t *testing.T) {
	f := Folder(t.TempDir())
	deploy(t, f, files{"node_modules/x/a.js": "1", "shop/m.py": "1", "shop/n.py": "1", "old/o.py": "1"})
	write(t, f.App(), files{
		"node_modules/x/a.js": "patched", "node_modules/.prisma/dev.db": "rows", "old/__pycache__/o.cpython-313.pyc": "1",
		"shop/__pycache__/m.cpython-313.pyc": "1", "shop/__pycache__/n.cpython-313.pyc": "1",
	})
	deploy(t, f, files{"node_modules/x/a.js": "2", "shop/m.py": "2", "shop/n.py": "1", "old": "a file"})
	wantFiles(t, f.App(), files{
		"node_modules/x/a.js": "2", "node_modules/.prisma/dev.db": "rows", "old": "a file",
		"shop/m.py": "2", "shop/n.py": "1", "shop/__pycache__/n.cpython-313.pyc": "1",
	})
}

func TestAScriptFromWindowsStaysTheReleasesOnceItHasRun(t *testing.T) {
	f := Folder(t.TempDir())
	deploy(t, f, files{"start.sh": "\uFEFFecho 1\r\n"})
	script.PrepareFolder(f.App())
	wantFiles(t, f.App(), files{"start.sh": "echo 1\n"})
	deploy(t, f, files{"start.sh": "echo 2\r\n"})
	wantFiles(t, f.App(), files{"start.sh": "echo 2\r\n"})
}

func TestABadArchiveChangesNothing(t *testing.T) {
	f := Folder(t.TempDir())
	deploy(t, f, files{"a": "1"})
	for _, bad := range []files{{"a": "2", "../b": "2"}, {"a": "2", "b": "-> /etc"}, {"a": "2", "a/b": "2"}} {
		if _, err := f.Hold(t.Context(), "bad", releaseOf(bad)); err == nil {
			t.Errorf("%v was taken", bad)
		}
		wantFiles(t, f.App(), files{"a": "1"})
	}
}

func TestOnAFullDiskAReleaseIsRefusedAndTheLastComesBack(t *testing.T) {
	disk := t.TempDir()
	if output, err := exec.Command("mount", "-t", "tmpfs", "-o", "size=3m", "tmpfs", disk).CombinedOutput(); err != nil {
		prereq.Missing(t, "the right to mount a small disk: "+string(output))
	}
	t.Cleanup(func() { must(t, exec.Command("umount", disk).Run()) })
	f := Folder(disk)
	first, second := files{"app": strings.Repeat("1", 50_000), "lib/a": "1"}, files{"app": strings.Repeat("2", 50_000)}
	deploy(t, f, first)
	deploy(t, f, second)
	if os.WriteFile(filepath.Join(f.Data(), "rows"), make([]byte, 3<<20), 0o644) == nil {
		t.Fatal("the disk is not full")
	}
	rows := read(t, f.Data())

	back := releaseOf(first)
	back.Open = func(context.Context) (*io.SectionReader, func(), error) { return nil, nil, errors.New("not needed") }
	hold, err := f.Hold(t.Context(), "back", back)
	must(t, err)
	hold.Lock.Close()
	wantFiles(t, f.App(), first)

	err = f.Stage(t.Context(), releaseOf(files{"app": strings.Repeat("3", 500_000)}))
	if err == nil || !strings.Contains(err.Error(), "no room for the release") {
		t.Fatalf("a release that does not fit gave %v", err)
	}
	deploy(t, f, first)
	wantFiles(t, f.App(), first)
	wantFiles(t, f.Data(), rows)
}
