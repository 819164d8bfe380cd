package local

import (
	"context"
	"io"

	"fission.local/fission/pkg/local/internal/nodes"
)

// appRepositories start the names of apps' images in nodes and in the engine. No registry has that host name.
const appRepositories = "fission.local/apps/"

// ImageBuild describes an image to be built from a Dockerfile.
type ImageBuild struct {
	Namespace, Name string
	Dir, Dockerfile string
	// Arguments are NAME=VALUE.
	Arguments []string
	// Registry, if set, gets the image. Otherwise the nodes of the home's kind cluster do.
	Registry string
	// InUse, if not nil, names all images that the nodes must keep. The app's others are removed.
	InUse []string
	Log   io.Writer
}

// BuildImage returns the name by which the cluster finds the image, which is the same for the same image, and the
// ports that it exposes.
func (h Home) BuildImage(ctx context.Context, build ImageBuild) (name string, ports []int, _ error) {
	record, err := newKind(h, UpOptions{}).read()
	if err != nil {
		return "", nil, err
	}
	engine, _, err := nodes.FindEngine(ctx, record.Engine)
	if err != nil {
		return "", nil, err
	}
	args := []string{"--file", build.Dockerfile}
	for _, argument := range build.Arguments {
		args = append(args, "--build-arg", argument)
	}
	repository := appRepositories + build.Namespace + "/" + build.Name
	image, err := engine.Build(ctx, repository, build.Log, append(args, build.Dir)...)
	if err != nil {
		return "", nil, err
	}
	const tagLength = 32
	tag := ":" + image.ID[:min(tagLength, len(image.ID))]
	if build.Registry != "" {
		name = build.Registry + "/" + build.Name + tag
		return name, image.Ports, engine.Push(ctx, image, name)
	}
	name = repository + tag
	if build.InUse != nil {
		record.Prune(ctx, repository, append(build.InUse, name))
	}
	return name, image.Ports, record.Give(ctx, image, name)
}
