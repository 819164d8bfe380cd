package recipe

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"fission.local/fission/internal/pack"
)

// placeSource unpacks a zip as folder, or copies anything else to file, and returns the one it made.
func (j Job) placeSource(ctx context.Context, archive, folder, file string) (string, error) {
	content, err := os.Open(archive)
	if err != nil {
		return "", err
	}
	defer content.Close()
	info, err := content.Stat()
	if err != nil {
		return "", err
	}
	if pack.IsZip(content) {
		if _, err := pack.Unpack(ctx, content, info.Size(), folder, j.Limits); err != nil {
			return "", fmt.Errorf("the source archive: %w", err)
		}
		return folder, nil
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return "", err
	}
	copied, err := os.Create(file)
	if err != nil {
		return "", err
	}
	_, err = io.Copy(copied, content)
	return file, errors.Join(err, copied.Close())
}

var errNoResult = errors.New("the build command exited with 0 but wrote nothing. Its result belongs at the path in $DEPLOY_PKG, " +
	`as a file or a folder; for example, end it with: cp -r "$SRC_PKG" "$DEPLOY_PKG"`)

func checkResult(path string) error {
	info, err := os.Stat(path)
	entries, _ := os.ReadDir(path)
	if err != nil || info.IsDir() && len(entries) == 0 || !info.IsDir() && info.Size() == 0 {
		return errNoResult
	}
	return nil
}

// nameSingleResult gives a result that is one file the name by which its runtime will find it.
func (w *workshop) nameSingleResult() error {
	if isFolder(w.deploy) {
		return nil
	}
	folder := w.deploy + ".d"
	named := filepath.Join(folder, w.sourceName())
	if w.source == folderOf(w.source) {
		named = filepath.Join(folder, Job{Runtime: w.Runtime}.sourceName()) // Filename would be that of a zip.
	}
	err := errors.Join(os.Mkdir(folder, 0o755), os.Rename(w.deploy, named))
	w.deploy = named
	return err
}

// deliver writes a result as Fission stores it.
func (j Job) deliver(result string, artifact io.Writer) (err error) {
	var files *pack.Files
	switch {
	case isFolder(result):
		files, err = pack.Folder(result)
	case j.KeepArchive:
		return copyFile(artifact, result)
	default:
		files, err = pack.Select(filepath.Dir(result), []string{result}, nil)
	}
	if err != nil {
		return fmt.Errorf("packing the result: %w", err)
	}
	return files.WriteZip(artifact)
}

func copyFile(to io.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(to, file)
	return err
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// folderOf is path itself if it is a folder, and otherwise the folder that it is in.
func folderOf(path string) string {
	if isFolder(path) {
		return path
	}
	return filepath.Dir(path)
}

// holds reports whether dir has a file of that name. One in another letter case, which
// works on the machine that it came from, is renamed.
func holds(dir, name string) bool {
	path := filepath.Join(dir, name)
	if _, err := os.Stat(path); err == nil {
		return true
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.EqualFold(entry.Name(), name) {
			return os.Rename(filepath.Join(dir, entry.Name()), path) == nil
		}
	}
	return false
}
