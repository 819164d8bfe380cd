package agent

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"fission.local/fission/internal/confine"
)

// makeReadOnly takes the permission to write from a folder and all that it holds but caches. That does not stop root.
func makeReadOnly(dir string, caches ...string) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type()&fs.ModeSymlink != 0 {
			return err
		}
		if slices.Contains(caches, path) {
			return filepath.SkipDir
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		return os.Chmod(path, info.Mode().Perm()&^0o222)
	})
}

// removeAll also removes folders that are read-only.
func removeAll(dir string) error { return confine.RemoveAll(dir) }
