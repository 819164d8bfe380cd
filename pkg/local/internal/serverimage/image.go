// Package serverimage makes the image that the components run in: this program, and no base.
package serverimage

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"fission.local/fission/internal/kube"
)

const (
	repository = "fission-server"
	// LocalRepository names the images that are loaded into nodes. No registry has that host name.
	LocalRepository = "fission.local/" + repository
)

// Image is the server image for one architecture. The same program makes the same image.
type Image struct {
	arch  string
	layer []byte // An uncompressed tar file.
	tag   string
}

// Build makes the image of a program.
func (p Program) Build(ctx context.Context) (*Image, error) {
	program, err := p.read(ctx)
	if err != nil {
		return nil, err
	}
	layer := bytes.NewBuffer(make([]byte, 0, len(program)+4096))
	files := tar.NewWriter(layer)
	header := &tar.Header{Name: strings.TrimPrefix(kube.Program, "/"), Mode: 0o755, Size: int64(len(program))}
	if err := files.WriteHeader(header); err != nil {
		return nil, err
	}
	if _, err := files.Write(program); err != nil {
		return nil, err
	}
	if err := files.Close(); err != nil {
		return nil, err
	}
	return &Image{arch: p.arch, layer: layer.Bytes(), tag: tagOf(layer.Bytes())}, nil
}

func tagOf(content []byte) string { return fmt.Sprintf("%.8x", sha256.Sum256(content)) }

// Tag is a digest of the program.
func (i *Image) Tag() string { return i.tag }

// Files is a tar file of all that the image holds.
func (i *Image) Files() []byte { return i.layer }

// LocalName is what the image is called once a node has loaded it.
func (i *Image) LocalName() string { return LocalRepository + ":" + i.tag }

// WriteArchive writes the image as "docker save" does. It is not compressed, as it goes
// no further than a node on this machine.
func (i *Image) WriteArchive(w io.Writer) error {
	tag, err := name.NewTag(i.LocalName())
	if err != nil {
		return err
	}
	image, err := i.with(static.NewLayer(i.layer, types.DockerUncompressedLayer))
	if err != nil {
		return err
	}
	return tarball.Write(tag, image, w)
}

func (i *Image) with(layer v1.Layer) (v1.Image, error) {
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: i.arch, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Entrypoint: []string{kube.Program}, User: fmt.Sprintf("%d:%d", kube.User, kube.User)},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}
