// Package filewatch deploys a project again each time that its files change.
package filewatch

import (
	"context"
	"io"
	"io/fs"
	"os"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"

	"fission.local/fission/pkg/cli/internal/specdir"
)

// Save is one state of a project's files.
type Save struct {
	Directory *specdir.Directory
	// Err is why the files cannot be deployed.
	Err error
}

// Loop reads a project after each change, and deploys it if it differs.
type Loop struct {
	// Load reads and packs the project. Even beside an error, the directory names what to watch.
	Load func() (*specdir.Directory, error)
	// Deploy is called for one save at a time. Its context ends when there is a newer one.
	Deploy func(latest context.Context, save Save)
	// Again asks for a deployment although nothing has changed.
	Again <-chan struct{}
	// Outputs are where the program writes. If one is a file of the project, its growth is no save.
	Outputs []io.Writer
}

// Run deploys the project as it is, and then each save, until ctx ends.
func (l Loop) Run(ctx context.Context) error {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return explainLimit(err)
	}
	defer watcher.Close()
	watched := &folders{Watcher: watcher, outermost: map[string]fs.FileInfo{}}
	workingDirectory, _ := os.Getwd() // Without one, only absolute paths work, and those need none.
	for _, output := range l.Outputs {
		if file, ok := output.(*os.File); ok {
			if info, err := file.Stat(); err == nil {
				watched.outputs = append(watched.outputs, info)
			}
		}
	}
	stop, last := func() {}, ""
	defer func() { stop() }()
	for asked := true; ctx.Err() == nil; asked = watched.await(ctx, l.Again) {
		watched.outermostChanged() // What is missing now must be noticed when it is back.
		if now := stat(workingDirectory); now != nil && !sameFolder(now, stat(".")) {
			_ = os.Chdir(workingDirectory) // It has been replaced. If this fails, Load reports what is missing.
		}
		save, err := l.load(watched)
		if err != nil {
			return err
		}
		if identity := save.identity(); asked || identity != last {
			stop()
			stop, last = l.start(ctx, save), identity
		} else {
			save.Directory.Close()
		}
	}
	return nil
}

// load reads again after it has found new folders, since a file may have been written there
// before the watch began. It also retries a first error, which may come from a half-written save.
func (l Loop) load(watched *folders) (Save, error) {
	const mostReadings = 10
	for reading := 1; ; reading++ {
		directory, loadErr := l.Load()
		grew, err := watched.cover(directory.Folders())
		retry := loadErr != nil && reading == 1
		if err == nil && (!grew && !retry || reading == mostReadings) {
			return Save{directory, loadErr}, nil
		}
		directory.Close()
		if err != nil {
			return Save{}, err
		}
		if retry {
			time.Sleep(5 * quietTime)
		}
	}
}

func (l Loop) start(ctx context.Context, save Save) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		defer save.Directory.Close()
		l.Deploy(ctx, save)
	})
	return func() {
		cancel()
		running.Wait()
	}
}

func (s Save) identity() string {
	if s.Err != nil {
		return s.Err.Error()
	}
	return s.Directory.Digest()
}
