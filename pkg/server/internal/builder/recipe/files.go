package recipe

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"fission.local/fission/internal/pack"
	"fission.local/fission/internal/runtimes/descriptor"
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
	return file, pack.WriteFile(file, content, 0o666)
}

var errNoResult = errors.New(
	"the build command exited with 0 but wrote nothing. Its result belongs at the path in $DEPLOY_PKG, " +
		`as a file or a folder; for example, end it with: cp -r "$SRC_PKG" "$DEPLOY_PKG"`)

func checkResult(path string) error {
	if !descriptor.HasContent(path) {
		return errNoResult
	}
	return nil
}

// deliver writes a result as Fission stores it: in a zip, unless it is one file and bare is set.
func deliver(result descriptor.Result, bare bool, artifact io.Writer) (err error) {
	var files *pack.Files
	switch {
	case descriptor.IsFolder(result.Path):
		files, err = pack.Folder(result.Path)
	case bare:
		return copyFile(artifact, result.Path)
	default:
		files, err = pack.Select(filepath.Dir(result.Path), []string{result.Path}, nil)
	}
	if err != nil {
		return fmt.Errorf("packing the result: %w", err)
	}
	return files.WriteZipOver(result.Layer, artifact)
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

// folderOf is path itself if it is a folder, and otherwise the folder that it is in.
func folderOf(path string) string {
	if descriptor.IsFolder(path) {
		return path
	}
	return filepath.Dir(path)
}
