package code

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/internal/download"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/server/api"
)

var errEmpty = errors.New("the file is empty")

// Archive turns an input into what a package holds, and uploads it if that is needed.
func Archive(ctx context.Context, client *api.Client, streams *term.Streams, input Input) (api.Archive, error) {
	if address, remote := input.URL(); remote {
		// A link from "archive get-url" expires, so the package names the archive itself if it is here.
		if _, id, linked := strings.Cut(download.Shown(address), api.ArchiveLinkPrefix); linked {
			if _, err := client.KeepArchive(ctx, id); err == nil {
				return api.StoredArchive(id), compare(id, input.Checksum)
			}
		}
		if user, err := client.OwnUser(ctx); err == nil && user.Role != api.Admin {
			return mirror(ctx, client, streams, input)
		}
		return Remote(ctx, streams, input)
	}
	stop := streams.Busy("Packing " + strings.Join(input.Include, ", "))
	content, err := Pack(input)
	stop()
	if err != nil {
		return api.Archive{}, err
	}
	defer content.Close()
	if warning := Warning(content.Files.Credentials()); warning != "" {
		streams.Warnf("%s", warning)
	}
	if _, stored := content.Archive.StoredID(); stored {
		_, err = content.Upload(ctx, client, streams)
	}
	return content.Archive, err
}

// Upload sends the content to the archive service, unless that has it already.
func (c *Content) Upload(ctx context.Context, client *api.Client, streams *term.Streams) (sent bool, err error) {
	id := c.Archive.SHA256()
	if _, err := client.KeepArchive(ctx, id); !apierrors.IsNotFound(err) {
		return false, err
	}
	body, stop := streams.Progress("Uploading", c.Size, io.NewSectionReader(c.file, 0, c.Size))
	defer stop()
	if _, err := client.UploadArchive(ctx, body, id); err != nil {
		return false, fmt.Errorf("uploading %s (%s): %w", c.name, term.Size(c.Size), err)
	}
	return true, nil
}

// Remote is the archive of an input that names a URL. Unless the input is Insecure, the content is
// fetched once, for its checksum.
func Remote(ctx context.Context, streams *term.Streams, input Input) (api.Archive, error) {
	address, _ := input.URL()
	archive := api.Archive{Type: "url", URL: address}
	if id, stored := archive.StoredID(); stored {
		return api.StoredArchive(id), compare(id, input.Checksum)
	}
	shown := download.Shown(address)
	if name := path.Base(shown); !input.Zip && strings.Count(shown, "/") > 2 && len(path.Ext(name)) > 1 {
		archive.Filename = name
	}
	sum := input.Checksum
	if !input.Insecure {
		hash := sha256.New()
		if err := Fetch(ctx, nil, streams, archive, hash); err != nil {
			return archive, fmt.Errorf("%w\nIf only the cluster can reach that address, add --insecure", err)
		}
		sum = hex.EncodeToString(hash.Sum(nil))
		if err := compare(sum, input.Checksum); err != nil {
			return archive, fmt.Errorf("%s: %w", shown, err)
		}
	}
	if sum != "" {
		archive.Checksum = api.Checksum{Type: "sha256", Sum: strings.ToLower(sum)}
	}
	return archive, nil
}

// Fetch streams an archive's content, and then fails if it does not have its checksum.
func Fetch(ctx context.Context, client *api.Client, streams *term.Streams, archive api.Archive, to io.Writer) error {
	body, size, err := open(ctx, client, archive)
	if err != nil {
		return err
	}
	defer body.Close()
	counted, stop := streams.Progress("Downloading", size, body)
	defer stop()
	hash := sha256.New()
	if _, err := io.Copy(io.MultiWriter(to, hash), counted); err != nil {
		return err
	}
	return compare(hex.EncodeToString(hash.Sum(nil)), archive.SHA256())
}

func open(ctx context.Context, client *api.Client, archive api.Archive) (body io.ReadCloser, size int64, err error) {
	if archive.OCI != nil {
		return nil, 0, fmt.Errorf("the code is in the image %s; pull that from its registry", archive.OCI.Image)
	}
	if len(archive.Literal) > 0 {
		return io.NopCloser(bytes.NewReader(archive.Literal)), int64(len(archive.Literal)), nil
	}
	if id, stored := archive.StoredID(); stored {
		body, err = client.DownloadArchive(ctx, id)
		return body, 0, err
	}
	response, err := download.Guard{AllowLoopback: true}.Get(ctx, archive.URL)
	if err != nil {
		return nil, 0, fmt.Errorf("fetching %s: %w", download.Shown(archive.URL), err)
	}
	return response.Body, response.ContentLength, nil
}
