package pack

import (
	"archive/zip"
	"io"

	"fission.local/fission/internal/limits"
)

// List returns the entries that Unpack would write, under the names and with the permissions that it would give them.
func List(content io.ReaderAt, size int64, bounds limits.Limits) ([]*zip.File, error) {
	files, _, err := list(content, size, bounds)
	for _, file := range files {
		file.SetMode(file.Mode().Type() | permissions(file.Mode().Perm()))
	}
	return files, err
}
