package filewatch

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/server/api"
)

const specs = `{kind: DeploymentConfig, uid: u}
---
{kind: ArchiveUploadSpec, name: code, include: [src]}
---
{kind: Package, metadata: {name: p}, spec: {environment: {name: e}, deployment: {url: "archive://code"}}}
`

func write(t *testing.T, name, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(name, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
}

func loadProject() (*specdir.Directory, error) {
	return specdir.Load(specdir.Options{Path: "specs", Namespace: "default"}, false)
}

func describe(directory *specdir.Directory, err error) string {
	if err != nil {
		return err.Error()
	}
	return specdir.Objects[*api.Package](directory)[0].Spec.Deployment.SHA256()
}

// start returns a function that waits until the project is deployed as it is on disk, and
// returns how many deployments that took. Each lasts until the next save calls it off.
func start(t *testing.T, outputs ...io.Writer) (caughtUp func() int) {
	deployed := make(chan string, 100)
	loop := Loop{Load: loadProject, Outputs: outputs, Deploy: func(latest context.Context, save Save) {
		deployed <- describe(save.Directory, save.Err)
		<-latest.Done()
	}}
	var running sync.WaitGroup
	running.Go(func() {
		if err := loop.Run(t.Context()); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(running.Wait)
	return func() int {
		t.Helper()
		directory, err := loadProject()
		defer directory.Close() //nolint:staticcheck // A directory comes with an error too, for its warnings.
		for count, want := 1, describe(directory, err); ; count++ {
			select {
			case got := <-deployed:
				if got == want {
					return count
				}
			case <-time.After(time.Minute):
				t.Fatalf("never deployed %s", want)
			}
		}
	}
}

func enter(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "specs/app.yaml", specs)
	write(t, "src/a.js", "0")
}

func TestEveryWayOfSavingIsSeen(t *testing.T) {
	enter(t)
	caughtUp := start(t)
	caughtUp()
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, save := range []func(){
		func() { write(t, "src/a.js", "in place") },
		func() { write(t, "a.tmp", "by renaming"); must(os.Rename("a.tmp", "src/a.js")) },
		func() { write(t, "src/a.js", "in place, after the renaming") },
		func() { write(t, "src/new/deep/b.js", "in a new folder") },
		func() { write(t, "src/new/deep/b.js", "there again") },
		func() { must(os.Rename("src/new", "src/moved")) },
		func() { write(t, "src/moved/deep/b.js", "in the moved folder") },
		func() { must(os.Chmod("src/a.js", 0o755)) },
		func() { write(t, ".fissionignore", "moved/") },
		func() { must(os.RemoveAll("src")) },
		func() { write(t, "src/a.js", "after the folder was gone") },
		func() { write(t, "specs/app.yaml", "{") },
		func() {
			write(t, "other/c.js", "c")
			write(t, "specs/app.yaml", strings.Replace(specs, "[src]", "['*/c.js']", 1))
		},
		func() { write(t, "other/c.js", "behind a glob") },
		func() { must(os.RemoveAll("specs")) },
		func() { write(t, "specs/app.yaml", specs) },
	} {
		save()
		caughtUp()
	}
}

func TestNoiseDeploysNothing(t *testing.T) {
	enter(t)
	write(t, ".fissionignore", "*.tmp")
	log, err := os.Create("src/dev.log")
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	caughtUp := start(t, log)
	caughtUp()
	for _, name := range []string{"src/.a.js.swp", "src/a.js~", "src/#a.js#", "src/b.tmp", "README"} {
		write(t, name, "noise")
	}
	time.Sleep(10 * quietTime) // Too short a wait could only hide a fault.
	write(t, "a.tmp", "1")
	if err := os.Rename("a.tmp", "src/a.js"); err != nil {
		t.Fatal(err)
	}
	if count := caughtUp(); count != 1 {
		t.Errorf("%d deployments for one save", count)
	}
	info, err := log.Stat()
	if watched := (folders{outputs: []os.FileInfo{info}}); err != nil ||
		!watched.isNoise("src/dev.log") || watched.isNoise("src/a.js") {
		t.Errorf("the program's own output is not told from a save: %v", err)
	}
}
