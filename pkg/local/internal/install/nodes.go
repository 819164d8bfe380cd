package install

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/internal/kube"
)

func linuxNodes(ctx context.Context, client *kube.Client) ([]*corev1.Node, error) {
	nodes, _, err := kube.Core[*corev1.Node](client, "nodes").List(ctx, "",
		metav1.ListOptions{LabelSelector: corev1.LabelOSStable + "=linux"})
	return nodes, err
}

// starting reports whether a node is kept from pods only until it is ready.
func starting(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		return taint.Key == corev1.TaintNodeNotReady || taint.Key == corev1.TaintNodeUnreachable
	})
}

// CheckNodes fails until the API server is ready and has count nodes. If there are several they
// must be ready too, or the first would get every pod.
func CheckNodes(ctx context.Context, client *kube.Client, count int) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if err := client.Request("GET", "/readyz").MaxRetries(0).Do(ctx).Error(); err != nil {
		return err
	}
	nodes, err := linuxNodes(ctx, client)
	if count > 1 {
		nodes = slices.DeleteFunc(nodes, starting)
	}
	if err == nil && len(nodes) < count {
		return fmt.Errorf("%d of %d nodes are ready", len(nodes), count)
	}
	return err
}

// Architectures lists those of the cluster's Linux nodes.
func Architectures(ctx context.Context, client *kube.Client) ([]string, error) {
	nodes, err := linuxNodes(ctx, client)
	if err != nil {
		return nil, err
	}
	if len(nodes) == 0 {
		return nil, errors.New("the cluster has no Linux node to run on")
	}
	return slices.Sorted(maps.Keys(countArchitectures(nodes))), nil
}
