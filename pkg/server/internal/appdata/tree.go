package appdata

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
)

// The files that SQLite keeps beside a database are named after it, with these endings.
const (
	walEnding     = "-wal"
	journalEnding = "-journal"
	indexEnding   = "-shm"
)

// databaseOf names the database that a file would belong to, if it were one of SQLite's.
func databaseOf(name string) string {
	for _, ending := range []string{walEnding, journalEnding, indexEnding} {
		if database, ok := strings.CutSuffix(name, ending); ok && fs.ValidPath(database) {
			return database
		}
	}
	return name
}

// tree looks at the app's folder, and follows no link in it.
type tree struct {
	dir string
	// folders has those that were found to be real ones.
	folders map[string]bool
}

func newTree(dir string) tree { return tree{dir, map[string]bool{".": true}} }

func (t tree) path(name string) string { return filepath.Join(t.dir, name) }

// stat returns nil for a name that is absent, or that lies beyond a link.
func (t tree) stat(name string) fs.FileInfo {
	if !t.isFolder(path.Dir(name)) {
		return nil
	}
	info, _ := os.Lstat(t.path(name))
	return info
}

func (t tree) isFolder(name string) bool {
	if !t.folders[name] {
		info := t.stat(name)
		t.folders[name] = info != nil && info.IsDir()
	}
	return t.folders[name]
}

// holds reports whether a file is as its release had it. Permissions do not count, since mounting a volume sets them.
func (t tree) holds(name string, e entry) bool {
	info := t.stat(name)
	if info == nil || info.Mode().Type() != e.Mode.Type() {
		return false
	}
	if e.Mode.Type() == fs.ModeSymlink {
		text, _ := os.Readlink(t.path(name))
		sum, _ := sumOf(strings.NewReader(text))
		return sum == e.Sum
	}
	file, err := os.OpenFile(t.path(name), os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	sum, err := sumOf(file)
	return err == nil && (sum == e.Sum || sum == e.UnixSum)
}

// isChanged reports whether the app has changed, made or deleted a file since a release was placed. A database counts
// as one file with its log and its journal: its changes may be in those alone, and they fit no other copy of it.
func (t tree) isChanged(name string, placed manifest, taken map[string]bool) bool {
	database := databaseOf(name)
	// A checkpoint moves changes from the log to the database, so that is the order in which to look.
	for _, part := range []string{database + walEnding, database + journalEnding, database} {
		e, info := placed.Entries[part], t.stat(part)
		switch {
		case part != name && info != nil && info.IsDir():
		case taken[part], e.isFile() && !t.holds(part, e):
			return true
		case !e.isFile() && info != nil && !info.IsDir() && (info.Size() > 0 || part == database):
			return true
		}
	}
	e := placed.Entries[name]
	return name == database+indexEnding && e.isFile() && !t.holds(name, e)
}
