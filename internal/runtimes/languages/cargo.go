package languages

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"fission.local/fission/internal/runtimes/descriptor"
)

// targetLife bounds the folder of compiled crates, from which Cargo never deletes.
const targetLife = 7 * 24 * time.Hour

// cargoTarget lends a build the folder in which compiled dependencies are kept. One build has it at a time, since
// the programs of two projects may have one name.
func cargoTarget(ctx context.Context, b *descriptor.Build) (dir string, release func(), err error) {
	lock, err := os.Create(filepath.Join(b.Cache, "target.lock"))
	if err != nil {
		return "", nil, err
	}
	const mode = syscall.LOCK_EX | syscall.LOCK_NB
	for errors.Is(syscall.Flock(int(lock.Fd()), mode), syscall.EWOULDBLOCK) && ctx.Err() == nil {
		time.Sleep(100 * time.Millisecond)
	}
	dir = filepath.Join(b.Cache, "target")
	mark := filepath.Join(dir, "created")
	info, missing := os.Stat(mark)
	if ctx.Err() == nil && (missing != nil || b.Fresh || time.Since(info.ModTime()) > targetLife) {
		err = errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700), os.WriteFile(mark, nil, 0o600))
	}
	if err := errors.Join(err, ctx.Err(), touchAll(b.Root)); err != nil {
		lock.Close()
		return "", nil, err
	}
	return dir, func() { lock.Close() }, nil
}

// touchAll has Cargo, which goes by the times of files, take none of them for those of an earlier build.
func touchAll(root string) error {
	now := time.Now()
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		return os.Chtimes(path, now, now)
	})
}

// keepPrograms copies the programs that a file of Cargo's messages names.
func keepPrograms(messages, to string) error {
	text, err := os.ReadFile(messages)
	if err := errors.Join(err, os.RemoveAll(to), os.MkdirAll(to, 0o755)); err != nil {
		return err
	}
	for line := range strings.Lines(string(text)) {
		var message struct{ Executable string }
		if json.Unmarshal([]byte(line), &message) != nil || message.Executable == "" {
			continue
		}
		program, err := os.ReadFile(message.Executable)
		if err == nil {
			err = os.WriteFile(filepath.Join(to, filepath.Base(message.Executable)), program, 0o755)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
