package appdata

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"testing"
	"time"
)

func briefly(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}

// startHolder leaves a process as the only one that has the lock, as the death of the agent does.
func startHolder(t *testing.T, f Folder, holder string, release Release) (kill func()) {
	hold, err := f.Hold(t.Context(), holder, release)
	must(t, err)
	process := exec.CommandContext(t.Context(), "sleep", "600")
	process.ExtraFiles = []*os.File{hold.Lock}
	must(t, process.Start())
	must(t, hold.Lock.Close())
	return func() { _, _ = process.Process.Kill(), process.Wait() }
}

func TestTheLockLastsAsLongAsAnyProcessOfItsVersion(t *testing.T) {
	f, first, second := Folder(t.TempDir()), releaseOf(files{"a": "1"}), releaseOf(files{"a": "2"})
	kills := []func(){startHolder(t, f, "v1", first), startHolder(t, f, "v1", first)}
	must(t, f.Stage(t.Context(), second))
	for _, kill := range kills {
		for holder, release := range map[string]Release{"v2": second, "the same code with another secret": first} {
			must(t, f.Stage(t.Context(), release))
			if _, err := f.Hold(briefly(t), holder, release); !errors.Is(err, ErrHeld) {
				t.Fatalf("%s got %v", holder, err)
			}
		}
		if err := f.Delete(briefly(t)); !errors.Is(err, ErrHeld) {
			t.Fatalf("deleting gave %v", err)
		}
		wantFiles(t, f.App(), files{"a": "1"})
		kill()
	}
	startHolder(t, f, "v2", second)()
	wantFiles(t, f.App(), files{"a": "2"})
	must(t, f.Delete(t.Context()))
	if exists(string(f)) {
		t.Error("the folder is still there")
	}
}

func TestAnImportReplacesDataOnlyIfToldAndOnlyWhole(t *testing.T) {
	source, f, release := Folder(t.TempDir()), Folder(t.TempDir()), files{"app.js": "1"}
	for folder, rows := range map[Folder]string{source: "dumped", f: "here"} {
		deploy(t, folder, release)
		write(t, folder.App(), files{"rows": rows})
	}
	write(t, source.Data(), files{"uploads/a\nb": "second folder"})
	copied := copyOf(t, source)
	if err := f.Import(t.Context(), bytes.NewReader(copied), false); !errors.Is(err, ErrExists) {
		t.Errorf("an import that was not told to overwrite gave %v", err)
	}
	for cut := 0; cut < len(copied)-1536; cut += 256 {
		if f.Import(t.Context(), bytes.NewReader(copied[:cut]), true) == nil {
			t.Errorf("the first %d bytes passed for a copy", cut)
		}
	}
	kill := startHolder(t, f, "v1", releaseOf(release))
	must(t, f.Import(t.Context(), bytes.NewReader(copied), true))
	if err := f.Settle(briefly(t)); !errors.Is(err, ErrHeld) {
		t.Errorf("beside a running app, the import gave %v", err)
	}
	kill()
	deploy(t, f, release)
	wantFiles(t, f.App(), files{"app.js": "1", "rows": "here"})

	must(t, f.Import(t.Context(), bytes.NewReader(copied), true))
	deploy(t, f, release) // The app's next instance is quicker than Settle.
	must(t, f.Settle(t.Context()))
	wantFiles(t, f.App(), files{"app.js": "1", "rows": "dumped"})
	wantFiles(t, f.Data(), files{"uploads/a\nb": "second folder"})
}
