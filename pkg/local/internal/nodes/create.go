package nodes

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"
	"time"

	"sigs.k8s.io/kind/pkg/apis/config/defaults"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	"sigs.k8s.io/kind/pkg/cluster"
	kindexec "sigs.k8s.io/kind/pkg/exec"
)

//go:embed tuning.yaml
var tuning string

// Shape is what a cluster is created with. None of it can change afterwards.
type Shape struct {
	// Image is the nodes' image, or "" for kind's default.
	Image   string `json:"image,omitempty"`
	Workers int    `json:"workers,omitempty"`
	// APIPort is where Kubernetes answers on 127.0.0.1.
	APIPort int       `json:"apiPort"`
	Ports   []Mapping `json:"ports"`
}

// Mapping publishes a node port on this machine.
type Mapping struct {
	Host     string `json:"host"`
	Port     int    `json:"port"`
	NodePort int    `json:"nodePort"`
}

// NodeImage is the image that the nodes run.
func (s Shape) NodeImage() string { return cmp.Or(s.Image, defaults.Image) }

// Pull fetches a node image. Kind would do that too, but tries for a long time, and cannot be interrupted.
func (e Engine) Pull(ctx context.Context, image string) error {
	if e == Podman && strings.HasPrefix(image, "kindest/") {
		image = "docker.io/" + image // Podman assumes no registry.
	}
	if _, err := e.run(ctx, "pull", "--quiet", "--", image); err != nil {
		return fmt.Errorf("cannot pull the node image %s: %w\n"+
			"Check the network, or name another with --node-image", image, err)
	}
	return nil
}

// Has reports whether the engine holds an image.
func (e Engine) Has(ctx context.Context, image string) bool {
	_, err := e.run(ctx, "image", "inspect", "--format", "{{.Id}}", "--", image)
	return err == nil
}

// Create makes the cluster and writes its kubeconfig. If it fails or ctx ends, no node remains.
func (c Cluster) Create(ctx context.Context, shape Shape, kubeconfig string) error {
	done := make(chan error, 1)
	go func() {
		done <- c.Engine.provider().Create(c.Name, cluster.CreateWithV1Alpha4Config(shape.config()),
			cluster.CreateWithNodeImage(shape.Image), cluster.CreateWithKubeconfigPath(kubeconfig))
	}()
	select {
	case err := <-done:
		if ctx.Err() == nil {
			return withOutput(err)
		}
	case <-ctx.Done():
		// Kind takes no context, but gives up once its nodes are gone, and it may be about to make them.
		for working := true; working; {
			_ = c.Delete(kubeconfig)
			select {
			case <-done:
				working = false
			case <-time.After(500 * time.Millisecond):
			}
		}
	}
	return errors.Join(context.Cause(ctx), c.Delete(kubeconfig))
}

// withOutput adds to one of kind's errors the end of what the failed command printed.
func withOutput(err error) error {
	if err == nil {
		return nil
	}
	text := err.Error()
	if failed := kindexec.RunErrorForError(err); failed != nil {
		lines := strings.Split(strings.TrimSpace(string(failed.Output)), "\n")
		text += "\n" + strings.Join(lines[max(0, len(lines)-15):], "\n")
	}
	// This is how a node fails whose systemd cannot start.
	if strings.Contains(text, "could not find a log line") || strings.Contains(text, "too many open files") {
		text += "\nThe usual cause is that inotify's limits are used up. " + inotifyFix
	}
	return errors.New(text)
}

func (s Shape) config() *v1alpha4.Cluster {
	first := v1alpha4.Node{Role: v1alpha4.ControlPlaneRole}
	for _, mapping := range s.Ports {
		first.ExtraPortMappings = append(first.ExtraPortMappings, v1alpha4.PortMapping{
			ListenAddress: mapping.Host, HostPort: int32(mapping.Port), ContainerPort: int32(mapping.NodePort),
		})
	}
	config := &v1alpha4.Cluster{
		Nodes:                []v1alpha4.Node{first},
		Networking:           v1alpha4.Networking{APIServerPort: int32(s.APIPort), ServiceSubnet: "10.96.0.0/16"},
		KubeadmConfigPatches: strings.Split(tuning, "---\n"),
	}
	for range s.Workers {
		config.Nodes = append(config.Nodes, v1alpha4.Node{Role: v1alpha4.WorkerRole})
	}
	if s.Workers > 0 {
		// Workers add to the first node, which kind would otherwise keep free of pods.
		config.KubeadmConfigPatches = append(config.KubeadmConfigPatches,
			"{kind: InitConfiguration, nodeRegistration: {taints: []}}")
	}
	return config
}
