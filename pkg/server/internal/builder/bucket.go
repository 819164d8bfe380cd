package builder

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/google/renameio/v2"

	"fission.local/fission/internal/atomicfile"
	"fission.local/fission/pkg/server/internal/storage/bucket"
)

// The libraries go to a bucket too, or each new leader would install them again, and cold starts would wait for that.

func librariesIn(b *bucket.Bucket) *bucket.Bucket { return b.Folder(path.Join("v1", firstLibrary)) }

// downloadLibrary reports whether the bucket had it.
func (b *Builder) downloadLibrary(file string) bool {
	if b.config.Bucket == nil {
		return false
	}
	content, err := librariesIn(b.config.Bucket).Get(filepath.Base(file))
	if err != nil {
		return false
	}
	defer content.Close()
	fill := func(partial *os.File) error {
		_, err := io.Copy(partial, content)
		return err
	}
	return atomicfile.Write(file, fill, renameio.WithTempDir(b.partial)) == nil
}

// uploadLibrary ignores a failure, which costs one more installation.
func (b *Builder) uploadLibrary(file string) {
	if b.config.Bucket != nil {
		_ = librariesIn(b.config.Bucket).PutFile(filepath.Base(file), file)
	}
}

func (b *Builder) removeUploadsUnless(current map[string]bool) {
	if b.config.Bucket == nil {
		return
	}
	objects, _ := librariesIn(b.config.Bucket).List()
	for _, object := range objects {
		if !current[filepath.Join(b.libraries, object.Name)] {
			_ = librariesIn(b.config.Bucket).Remove(object.Name)
		}
	}
}

// UploadLibraries puts those of a volume into a bucket. The arguments are as in Config.
func UploadLibraries(dir string, to *bucket.Bucket) error {
	dir = filepath.Join(dir, "v1", firstLibrary)
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		err = errors.Join(err, librariesIn(to).PutFile(entry.Name(), filepath.Join(dir, entry.Name())))
	}
	return err
}
