package serverimage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Push makes the image for each architecture and uploads them as one, with the user's Docker
// credentials. Registry is a host with an optional path. Push returns the image's name.
func Push(ctx context.Context, registry string, architectures []string) (string, error) {
	target, err := name.NewRepository(strings.TrimSuffix(registry, "/") + "/" + repository)
	if err != nil || strings.Contains(registry, "://") {
		return "", fmt.Errorf("%q is not a registry; write one as in registry.example.com/team", registry)
	}
	index := mutate.IndexMediaType(empty.Index, types.DockerManifestList)
	var tags []byte
	for _, arch := range architectures {
		program, err := Find(arch)
		if err != nil {
			return "", err
		}
		image, err := program.Build(ctx)
		if err != nil {
			return "", err
		}
		compressed, err := image.compressed()
		if err != nil {
			return "", err
		}
		tags = append(tags, image.tag...)
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add: compressed, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}},
		})
	}
	tag := target.Tag(tagOf(tags))
	err = remote.WriteIndex(tag, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain))
	if err != nil {
		return "", explainPush(tag, err)
	}
	return tag.Name(), nil
}

func (i *Image) compressed() (v1.Image, error) {
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(i.layer)), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	return i.with(layer)
}

func explainPush(tag name.Tag, err error) error {
	fix := "Check --registry, or name an image that is published already with --server-image"
	refusal, refused := errors.AsType[*transport.Error](err)
	if refused && (refusal.StatusCode == http.StatusUnauthorized || refusal.StatusCode == http.StatusForbidden) {
		fix = "Log in as a user who may push there: docker login " + tag.RegistryStr()
	}
	return fmt.Errorf("cannot push %s: %w\n%s", tag, err, fix)
}
