package oci

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"fission.local/fission/pkg/server/internal/web"
)

// get reads a manifest, with each of the credentials for its registry until one is accepted.
func (im *Images) get(ctx context.Context, s source, reference name.Reference) (found *remote.Descriptor, err error) {
	credentials, err := im.credentials(s, reference.Context())
	if err != nil {
		return nil, err
	}
	for _, credential := range credentials {
		found, err = remote.Get(reference,
			remote.WithContext(ctx), remote.WithTransport(im.Guard.Transport()), remote.WithAuth(credential))
		if !hasStatus(err, http.StatusUnauthorized, http.StatusForbidden) {
			return found, err
		}
	}
	return nil, fmt.Errorf("%w; a private image needs oci.imagePullSecrets with a login for %s",
		err, reference.Context().RegistryStr())
}

func hasStatus(err error, statuses ...int) bool {
	refusal, refused := errors.AsType[*transport.Error](err)
	return refused && slices.Contains(statuses, refusal.StatusCode)
}

// digestOf asks the registry only about an image that is not pinned.
func (im *Images) digestOf(ctx context.Context, s source) (string, error) {
	reference, err := name.ParseReference(s.Image)
	if err != nil || s.Digest != "" {
		return s.Digest, err
	}
	if pinned, ok := reference.(name.Digest); ok {
		return pinned.DigestStr(), nil
	}
	found, err := im.get(ctx, s, reference)
	if err != nil {
		return "", err
	}
	return found.Digest.String(), nil
}

// fetch finds an image by its digest. The library checks the manifest and each layer as it reads them.
func (im *Images) fetch(ctx context.Context, s source) (v1.Image, error) {
	reference, err := name.ParseReference(s.Image)
	if err != nil {
		return nil, err
	}
	found, err := im.get(ctx, s, reference.Context().Digest(s.Digest))
	if hasStatus(err, http.StatusNotFound) {
		if tagged, failure := im.get(ctx, s, reference); failure == nil {
			return nil, web.Errorf(http.StatusBadRequest, "wrong digest: the image has %s, not %s", tagged.Digest, s.Digest)
		}
	}
	if err != nil {
		return nil, err
	}
	if found.MediaType.IsIndex() {
		return chooseImage(found)
	}
	return found.Image()
}

// chooseImage prefers the server's own platform. Failing that it takes the first, as most code runs on any.
func chooseImage(found *remote.Descriptor) (v1.Image, error) {
	index, err := found.ImageIndex()
	if err != nil {
		return nil, err
	}
	listed, err := index.IndexManifest()
	if err != nil {
		return nil, err
	}
	// Docker lists attestations as images of an unknown platform.
	images := slices.DeleteFunc(listed.Manifests, func(entry v1.Descriptor) bool {
		return !entry.MediaType.IsImage() || entry.Platform != nil && entry.Platform.OS == "unknown"
	})
	if len(images) == 0 {
		return nil, web.Errorf(http.StatusBadRequest, "its index lists no image")
	}
	own := slices.IndexFunc(images, func(entry v1.Descriptor) bool {
		return entry.Platform != nil && entry.Platform.Satisfies(v1.Platform{OS: runtime.GOOS, Architecture: runtime.GOARCH})
	})
	return index.Image(images[max(own, 0)].Digest)
}
