package pack

import (
	"archive/zip"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"time"
)

// WriteZip streams the files as a zip. The same tree always gives the same bytes.
func (f *Files) WriteZip(w io.Writer) error {
	archive := zip.NewWriter(w)
	for _, name := range slices.Sorted(maps.Keys(f.entries)) {
		if name == "." {
			continue
		}
		if err := f.entries[name].write(archive, name); err != nil {
			return fmt.Errorf("packing %s: %w", name, err)
		}
	}
	return archive.Close()
}

func (e entry) write(archive *zip.Writer, name string) error {
	header := &zip.FileHeader{Name: name, Method: zip.Deflate, Modified: time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)}
	header.SetMode(e.mode.Type() | permissions(e.mode))
	if e.mode.IsDir() {
		header.Name += "/"
	}
	content, err := archive.CreateHeader(header)
	if err != nil || e.mode.IsDir() {
		return err
	}
	if e.link != "" {
		_, err := io.WriteString(content, e.link)
		return err
	}
	file, err := os.Open(e.path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(content, file)
	return err
}

// permissions keeps what git does of a mode: whether the file is executable. The rest
// depends on the umask of whoever made the file, and a pod may run as another user.
func permissions(mode fs.FileMode) fs.FileMode {
	if mode.IsRegular() && mode&0o111 == 0 {
		return 0o644
	}
	return 0o755
}
