package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/internal/kube"
)

// FitCluster completes the options with what the cluster shows of itself.
func FitCluster(ctx context.Context, client *kube.Client, options *Options) error {
	nodes, err := linuxNodes(ctx, client)
	if err != nil {
		return err
	}
	counts := countArchitectures(nodes)
	if counts[options.Architecture] == 0 && len(counts) > 0 { // Built packages stay valid while it stays the same.
		options.Architecture = slices.MaxFunc(slices.Sorted(maps.Keys(counts)), func(a, b string) int {
			return cmp.Compare(counts[a], counts[b])
		})
	}
	if client.Request("GET", "/apis/security.openshift.io").Do(ctx).Error() == nil {
		options.OpenShift = true
	}
	if options.HA && counts[options.Architecture] < 2 {
		return errors.New("--ha needs at least two Linux nodes of one architecture")
	}
	return nil
}

func countArchitectures(nodes []*corev1.Node) map[string]int {
	counts := map[string]int{}
	for _, node := range nodes {
		counts[node.Status.NodeInfo.Architecture]++
	}
	return counts
}

// Cautions lists what is true of a cluster, can surprise, and is not ours to change. The second line of each is advice.
func Cautions(ctx context.Context, client *kube.Client) (cautions []error, _ error) {
	options, err := Remembered(ctx, client)
	if err != nil {
		return nil, err
	}
	nodes, err := linuxNodes(ctx, client)
	return cautionsFor(options, nodes), err
}

func cautionsFor(options Options, nodes []*corev1.Node) (cautions []error) {
	add := func(condition bool, format string, args ...any) {
		if condition {
			cautions = append(cautions, fmt.Errorf(format, args...))
		}
	}
	add(len(nodes) > 1 && !options.HA && !options.Kind,
		"the loss of the controller's node stops deploys, cold starts, timers and queues\nSee: fission install --ha")
	add(len(countArchitectures(nodes)) > 1,
		"the nodes have several architectures, and builds and functions use only those with %s\n"+
			"For another, give an environment's runtime and its builder the same nodeSelector", options.Architecture)
	add(slices.ContainsFunc(nodes, func(node *corev1.Node) bool {
		return strings.HasPrefix(node.Status.NodeInfo.ContainerRuntimeVersion, "cri-o")
	}), "CRI-O may refuse the short name of an image\nName the registry in each image of your own, as in docker.io/me/app")
	add(options.OpenShift, "OpenShift runs every image as a user of its own choice\n"+
		"An image of yours that needs root, or one fixed user, needs a security context constraint that allows it")
	for _, node := range nodes {
		add(starting(node), "node %s is not ready\nSee why with: kubectl describe node %[1]s", node.Name)
	}
	return cautions
}
