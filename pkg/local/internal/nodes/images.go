package nodes

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/kind/pkg/cluster/nodeutils"

	"fission.local/fission/internal/retry"
)

// AwaitRuntimes returns once count nodes can take images, which is well before Kubernetes runs.
func (c Cluster) AwaitRuntimes(ctx context.Context, count int) error {
	err := retry.For(ctx, 500*time.Millisecond, 5*time.Minute, func(ctx context.Context) error {
		nodes, err := c.Nodes(ctx)
		for i := 0; i < len(nodes) && err == nil; i++ {
			_, err = c.Engine.run(ctx, "exec", nodes[i].Name, "ctr", "version")
		}
		if err == nil && len(nodes) < count {
			return fmt.Errorf("%d of %d exist", len(nodes), count)
		}
		return err
	})
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("the nodes have not started: %w", err)
	}
	return err
}

// Load gives each node an image, which write produces as "docker save" does. Unless
// replace is set, a node that has an image of that name is left alone.
func (c Cluster) Load(ctx context.Context, image string, replace bool, write func(io.Writer) error) error {
	nodes, err := c.Engine.provider().ListNodes(c.Name)
	if err != nil {
		return err
	}
	var group errgroup.Group
	for _, node := range nodes {
		group.Go(func() error {
			if !replace {
				if _, err := nodeutils.ImageID(node, image); err == nil {
					return nil
				}
			}
			archive, writer := io.Pipe()
			defer archive.Close()
			defer context.AfterFunc(ctx, func() { archive.Close() })()
			go func() { writer.CloseWithError(write(writer)) }()
			if err := nodeutils.LoadImageArchive(node, archive); err != nil {
				return fmt.Errorf("loading %s into node %s: %w", image, node, withOutput(err))
			}
			return nil
		})
	}
	return group.Wait()
}

// Fetch gives each node an image: the engine's if it has one of that name, or else the registry's.
func (c Cluster) Fetch(ctx context.Context, image string) error {
	if c.Engine.Has(ctx, image) {
		return c.Load(ctx, image, true, func(w io.Writer) error { return c.Engine.save(ctx, image, w) })
	}
	const pull = `crictl inspecti -- "$0" >/dev/null 2>&1 || crictl pull -- "$0"`
	nodes, err := c.Nodes(ctx)
	for _, node := range nodes {
		if _, err := c.Engine.run(ctx, "exec", node.Name, "sh", "-c", pull, image); err != nil {
			return fmt.Errorf("%s does not have the image %s, and node %s cannot pull it: %w\n"+
				"Check its name, or build or pull it here first", c.Engine, image, node.Name, err)
		}
	}
	return err
}

// Prefetch has each node pull images in the background, one after another. A failure is left
// for the first pod that needs the image to report.
func (c Cluster) Prefetch(ctx context.Context, images ...string) {
	nodes, _ := c.Nodes(ctx)
	for _, node := range nodes {
		pull := []string{"exec", "--detach", node.Name, "sh", "-c", `for image; do crictl pull "$image"; done`, "sh"}
		_, _ = c.Engine.run(ctx, append(pull, images...)...)
	}
}

func (e Engine) save(ctx context.Context, image string, w io.Writer) error {
	save := exec.CommandContext(ctx, string(e), "save", "--", image)
	archive, err := save.StdoutPipe()
	if err != nil {
		return err
	}
	if err := save.Start(); err != nil {
		return err
	}
	if err = withoutIndex(archive, w); err == nil {
		_, err = io.Copy(io.Discard, archive)
	}
	return errors.Join(err, archive.Close(), save.Wait())
}

// withoutIndex copies an image's archive, less its OCI index. With the containerd image store that names every platform
// of the image, also those never pulled, and the node refuses it. Docker's own manifest names only what is there.
func withoutIndex(archive io.Reader, w io.Writer) error {
	from, to := tar.NewReader(archive), tar.NewWriter(w)
	for {
		header, err := from.Next()
		if errors.Is(err, io.EOF) {
			return to.Close()
		} else if err != nil {
			return err
		}
		if name := path.Clean(header.Name); name == "index.json" || name == "oci-layout" {
			continue
		}
		if err := to.WriteHeader(header); err != nil {
			return err
		}
		if _, err := io.Copy(to, from); err != nil {
			return err
		}
	}
}

// Prune removes a repository's images from the nodes, except those to keep. What it misses, it finds next time.
func (c Cluster) Prune(ctx context.Context, repository string, keep []string) {
	nodes, _ := c.Nodes(ctx)
	for _, node := range nodes {
		listed, _ := c.Engine.run(ctx, "exec", node.Name, "ctr", "--namespace=k8s.io", "images", "list", "--quiet")
		unused := slices.DeleteFunc(strings.Fields(listed), func(image string) bool {
			return !strings.HasPrefix(image, repository+":") || slices.Contains(keep, image)
		})
		if len(unused) > 0 {
			_, _ = c.Engine.run(ctx, append([]string{"exec", node.Name, "crictl", "rmi"}, unused...)...)
		}
	}
}
