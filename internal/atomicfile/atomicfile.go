// Package atomicfile replaces a file in one step, so that a reader or a crash meets all of it or none.
package atomicfile

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// Write leaves the file as it was unless fill succeeds. Without options, the new
// file is filled beside the old, and only its owner can read it.
func Write(path string, fill func(*os.File) error, options ...renameio.Option) error {
	// Left to itself, renameio would try the system's temporary folder first.
	options = append([]renameio.Option{renameio.WithTempDir(filepath.Dir(path))}, options...)
	pending, err := renameio.NewPendingFile(path, options...)
	if err != nil { // Its own text names the temporary file.
		return fmt.Errorf("cannot write %s: %w", path, cmp.Or(errors.Unwrap(err), err))
	}
	defer func() { _ = pending.Cleanup() }()
	if err := fill(pending.File); err != nil {
		return err
	}
	return pending.CloseAtomicallyReplace()
}

// WriteBytes is Write for content that is at hand.
func WriteBytes(path string, content []byte, options ...renameio.Option) error {
	return Write(path, func(file *os.File) error {
		_, err := file.Write(content)
		return err
	}, options...)
}
