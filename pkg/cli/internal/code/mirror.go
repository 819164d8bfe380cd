package code

import (
	"cmp"
	"context"
	"os"

	"fission.local/fission/internal/pack"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/server/api"
)

// mirror uploads what a URL holds, for a user who may not have the server fetch it.
func mirror(ctx context.Context, client *api.Client, streams *term.Streams, input Input) (api.Archive, error) {
	input.Insecure = true // It is fetched here, and once.
	remote, err := Remote(ctx, streams, input)
	if _, stored := remote.StoredID(); stored || err != nil {
		return remote, err
	}
	file, err := os.CreateTemp("", "fission-*")
	if err != nil {
		return remote, err
	}
	content := &Content{name: "the download", file: file}
	defer content.Close()
	if err := os.Remove(file.Name()); err != nil {
		return remote, err
	}
	if err := Fetch(ctx, nil, streams, remote, file); err != nil {
		return remote, err
	}
	filename := cmp.Or(remote.Filename, "code")
	if pack.IsZip(file) {
		filename = ""
	}
	if err := content.describe(filename, ""); err != nil {
		return remote, err
	}
	if _, stored := content.Archive.StoredID(); stored {
		_, err = content.Upload(ctx, client, streams)
	}
	return content.Archive, err
}
