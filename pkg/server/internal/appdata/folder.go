// Package appdata keeps the lasting folder of an app. It lets one release at a time hold the folder, puts a release's
// files among those that the app has written, and copies the app's files out and in.
//
// Version 1 of the layout gives each app the folder v1/NAMESPACE/NAME:
//
//	lock, *.lock                  see lock.go
//	files/app                     the app's folder: its release's files, and its own
//	files/data                    FISSION_DATA_DIR
//	files/holder                  a link whose text is the version that may share the lock
//	files/state.json              which release is in app, and which paths the app has taken from releases
//	files/releases/ID.json        the list of a release's files
//	files/parked                  the files of the next release, or of the last, while they are not in app
//	files/reserve                 room for going back to the last release on a full disk
//	restored                      a complete copy that is to replace files
package appdata

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"k8s.io/apimachinery/pkg/types"

	"fission.local/fission/internal/confine"
)

const layout = "v1"

// Folder is the path of one app's data. It need not exist.
type Folder string

// Of returns an app's folder under a root. The names must be valid ones of objects.
func Of(root string, app types.NamespacedName) Folder {
	return Folder(filepath.Join(root, layout, app.Namespace, app.Name))
}

// List names the apps that have data under a root.
func List(root string) (apps []types.NamespacedName, _ error) {
	found, err := fs.Glob(os.DirFS(root), layout+"/*/*/files")
	for _, path := range found {
		app := filepath.Dir(path)
		apps = append(apps, types.NamespacedName{Namespace: filepath.Base(filepath.Dir(app)), Name: filepath.Base(app)})
	}
	return apps, err
}

func (f Folder) path(name string) string { return filepath.Join(string(f), name) }

func (f Folder) file(parts ...string) string {
	return filepath.Join(f.path("files"), filepath.Join(parts...))
}

// App is the folder that the app runs in.
func (f Folder) App() string { return f.file("app") }

// Data is a second folder, in which releases put nothing.
func (f Folder) Data() string { return f.file("data") }

// Exists reports whether the app has data.
func (f Folder) Exists() bool { return exists(f.file()) }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Size adds up the files in App and Data, with those of the release.
func (f Folder) Size(ctx context.Context) (size int64, err error) {
	for _, dir := range []string{f.App(), f.Data()} {
		// Files come and go while the app runs.
		err = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				if info, err := entry.Info(); err == nil {
					size += info.Size()
				}
			}
			return ctx.Err()
		})
	}
	return size, err
}

// Delete removes the folder, once no process holds it.
func (f Folder) Delete(ctx context.Context) error {
	return f.alone(ctx, func() error {
		if err := f.discardFiles(); err != nil {
			return err
		}
		for _, name := range []string{"discarded", "restored", "incoming"} {
			if err := confine.RemoveAll(f.path(name)); err != nil {
				return err
			}
		}
		// From here on, a new app of this name may be making the folder again.
		for _, name := range []string{webLock, importLock, placingLock, dataLock, "."} {
			_ = os.Remove(f.path(name))
		}
		return nil
	})
}

// discardFiles renames first, so that a kill leaves all of the data or none.
func (f Folder) discardFiles() error {
	if err := confine.RemoveAll(f.path("discarded")); err != nil {
		return err
	}
	return ignoreMissing(os.Rename(f.file(), f.path("discarded")))
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
