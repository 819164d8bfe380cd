package agent

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"fission.local/fission/internal/confine"
)

// makeReadOnly takes the permission to write from a folder and all that it holds but caches. That does not stop root.
// Folders are unpacked writable, so one that is not has had its turn.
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
		if info.IsDir() && info.Mode()&0o222 == 0 {
			return filepath.SkipDir
		}
		return os.Chmod(path, info.Mode().Perm()&^0o222)
	})
}

// makePackagesReadOnly does most of makeReadOnly's work for a tree that has only its dependencies yet. It leaves the
// folders that hold the packages, and such as node_modules/.cache, which a seal may still have to change.
func makePackagesReadOnly(dir string) error {
	holders := dependencyFolders()
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() || !slices.Contains(holders, filepath.Base(filepath.Dir(path))) {
			return err
		}
		if strings.HasPrefix(entry.Name(), ".") {
			return filepath.SkipDir
		}
		return cmp.Or(makeReadOnly(path), filepath.SkipDir)
	})
}

// removeAll also removes folders that are read-only.
func removeAll(dir string) error { return confine.RemoveAll(dir) }
