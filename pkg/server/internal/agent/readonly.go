package agent

import (
	"io/fs"
	"os"
	"path/filepath"
)

// makeReadOnly takes the permission to write from a folder and all that it holds. That does not stop root.
func makeReadOnly(dir string) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type()&fs.ModeSymlink != 0 {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		return os.Chmod(path, info.Mode().Perm()&^0o222)
	})
}

// removeAll also removes folders that are read-only.
func removeAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // What stays in the way is reported below.
		}
		return nil
	})
	return os.RemoveAll(dir)
}
