package code

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"unicode/utf8"

	"github.com/google/renameio/v2"

	"fission.local/fission/internal/atomicfile"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/server/api"
)

// Save writes an archive's content to a file, or to standard output if path is "" or "-". A
// download that fails leaves the file as it was.
func Save(ctx context.Context, client *api.Client, streams *term.Streams, archive api.Archive, path string) error {
	if path == "" || path == "-" {
		return show(ctx, client, streams, archive)
	}
	fill := func(file *os.File) error { return Fetch(ctx, client, streams, archive, file) }
	if info, err := os.Lstat(path); err != nil || info.Mode().IsRegular() {
		return atomicfile.Write(path, fill, renameio.WithPermissions(0o666), renameio.WithExistingPermissions())
	}
	// A device, a pipe or a link is written to, never replaced.
	file, err := os.Create(path)
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	return cmp.Or(fill(file), file.Close())
}

func show(ctx context.Context, client *api.Client, streams *term.Streams, archive api.Archive) error {
	if !streams.OutTerminal || archive.OCI != nil {
		return Fetch(ctx, client, streams, archive, streams.Out)
	}
	if len(archive.Literal) == 0 || !utf8.Valid(archive.Literal) || bytes.Contains(archive.Literal, []byte{0}) {
		return errors.New("the archive is not short text, so it is not shown on a terminal\n" +
			"Send it to a file by adding: > archive.zip")
	}
	return streams.Copy(bytes.NewReader(archive.Literal))
}
