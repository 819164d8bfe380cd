package nodes

import (
	"context"
	"slices"
	"strings"
)

// Cluster names a kind cluster, which need not exist.
type Cluster struct {
	Engine Engine `json:"engine"`
	Name   string `json:"name"`
}

// Node is one of a cluster's containers.
type Node struct {
	Name    string
	Running bool
}

const clusterLabel = "io.x-k8s.kind.cluster"

// ControlPlane is the name of the first node.
func (c Cluster) ControlPlane() string { return c.Name + "-control-plane" }

// Nodes lists the containers that exist, the control plane first.
func (c Cluster) Nodes(ctx context.Context) (nodes []Node, _ error) {
	text, err := c.Engine.run(ctx, "ps", "--all", "--filter",
		"label="+clusterLabel+"="+c.Name, "--format", "{{.Names}} {{.State}}")
	for _, line := range slices.Sorted(strings.Lines(text)) {
		name, state, _ := strings.Cut(strings.TrimSpace(line), " ")
		nodes = append(nodes, Node{name, strings.EqualFold(state, "running")})
	}
	return nodes, err
}

// Start starts the nodes that have stopped. They may get new addresses, which kind's nodes cope with.
func (c Cluster) Start(ctx context.Context) error { return c.toAll(ctx, "start") }

// Stop stops the nodes, and keeps their disks.
func (c Cluster) Stop(ctx context.Context) error { return c.toAll(ctx, "stop") }

// Delete removes the nodes and their disks.
// It takes the cluster out of the kubeconfig at a path.
func (c Cluster) Delete(kubeconfig string) error {
	return c.Engine.provider().Delete(c.Name, kubeconfig)
}

func (c Cluster) toAll(ctx context.Context, command ...string) error {
	nodes, err := c.Nodes(ctx)
	if len(nodes) == 0 {
		return err
	}
	for _, node := range nodes {
		command = append(command, node.Name)
	}
	_, err = c.Engine.run(ctx, command...)
	return err
}

// WriteKubeconfig writes a kubeconfig for a running cluster.
func (c Cluster) WriteKubeconfig(path string) error {
	return c.Engine.provider().ExportKubeConfig(c.Name, path, false)
}

// MakeFolder creates a folder on the control plane's disk.
func (c Cluster) MakeFolder(ctx context.Context, path string) error {
	_, err := c.Engine.run(ctx, "exec", c.ControlPlane(), "mkdir", "-p", path)
	return err
}
