package code

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/rand"

	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/server/api"
)

// Save writes an archive's content to a file, or to standard output if path is "" or "-". A
// download that fails leaves the file as it was.
func Save(ctx context.Context, client *api.Client, streams *term.Streams, archive api.Archive, path string) error {
	if path == "" || path == "-" {
		return show(ctx, client, streams, archive)
	}
	// A device, a pipe or a link is written to, never replaced.
	partial, mode := path, os.FileMode(0o666)
	info, err := os.Lstat(path)
	if err == nil {
		mode = info.Mode().Perm()
	}
	if err != nil || info.Mode().IsRegular() {
		partial += "." + rand.String(5) + ".partial"
		defer os.Remove(partial)
	}
	file, err := os.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	if err := cmp.Or(Fetch(ctx, client, streams, archive, file), file.Close()); err != nil || partial == path {
		return err
	}
	return os.Rename(partial, path)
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
