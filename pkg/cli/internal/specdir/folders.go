package specdir

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"fission.local/fission/internal/runtimes"
)

// Folders lists every folder in which a change could alter what the directory deploys. What an
// ignore file or an exclude leaves out of the archives is not among them.
func (d *Directory) Folders() (folders []string) {
	if d.Path != "" {
		// The root is there for a checkout that replaces the whole spec directory.
		folders = append(treeOf(d.Path), d.Root)
	}
	for _, upload := range d.Uploads {
		for _, pattern := range upload.Include {
			way, matches := follow(d.rootOf(upload), pattern)
			folders = append(folders, way...)
			for _, match := range matches {
				if upload.content == nil {
					folders = append(folders, treeOf(match)...)
				}
			}
		}
		if upload.content != nil {
			for _, path := range upload.content.Files.Paths() {
				folders = append(folders, folderOf(path))
			}
		}
	}
	return realFolders(folders)
}

// follow returns the folders that a glob passes through, and what it ends at.
func follow(root, pattern string) (way, matches []string) {
	if filepath.IsAbs(pattern) {
		root = "/"
	}
	matches = []string{root}
	for part := range strings.SplitSeq(strings.Trim(filepath.Clean(pattern), "/"), "/") {
		way = append(way, matches...)
		var next []string
		for _, folder := range matches {
			names, _ := fs.Glob(os.DirFS(folder), part)
			for _, name := range append(names, part) {
				next = append(next, filepath.Join(folder, name))
			}
		}
		slices.Sort(next)
		matches = slices.Compact(next)
	}
	if filepath.IsAbs(pattern) {
		way = slices.DeleteFunc(way, func(folder string) bool {
			return strings.Count(folder, "/") < strings.Count(filepath.Dir(pattern), "/")
		})
	}
	return way, matches
}

// folderOf is a folder itself, or the one that holds a file, after any links.
func folderOf(path string) string {
	switch info, err := os.Lstat(path); {
	case err == nil && info.IsDir():
		return path
	case err == nil && info.Mode()&fs.ModeSymlink != 0:
		if target, err := filepath.EvalSymlinks(path); err == nil {
			return folderOf(target)
		}
	}
	return filepath.Dir(path)
}

func treeOf(root string) (folders []string) {
	// What cannot be read cannot be watched, and reading the project reports it.
	_ = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || !entry.IsDir():
		case entry.Name() == ".git" || runtimes.Ignored(entry.Name()):
			return fs.SkipDir
		default:
			folders = append(folders, filepath.Join(root, name))
		}
		return nil
	})
	return folders
}

// realFolders gives each folder one name, as the kernel has one watch for it.
func realFolders(paths []string) (folders []string) {
	slices.Sort(paths)
	for _, path := range slices.Compact(paths) {
		path, _ = filepath.Abs(path)
		if path, err := filepath.EvalSymlinks(path); err == nil {
			folders = append(folders, folderOf(path))
		}
	}
	slices.Sort(folders)
	return slices.Compact(folders)
}
