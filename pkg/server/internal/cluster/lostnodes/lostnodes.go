// Package lostnodes moves our pods off a node that has gone. Kubernetes takes most of a minute to notice, and five more
// to evict. Until then Services lead to the node, Deployments count its pods, and the scheduler sends it new ones.
package lostnodes

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"fission.local/fission/internal/kube"
	"fission.local/fission/pkg/server/internal/web"
)

// Evict works until ctx ends. A node is lost when its kubelet's Lease is overdue and none of our pods there answers.
// Either alone may be a fault of the API server, or of the network around this pod.
func Evict(ctx context.Context, client *kube.Client, renewals *Renewals) {
	for ticks := time.Tick(time.Second); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
		var checks sync.WaitGroup
		for _, node := range renewals.overdue() {
			checks.Go(func() {
				if err := evictIfSilent(ctx, client, node); err != nil && ctx.Err() == nil {
					slog.Warn("cannot look at a node that may be lost", "node", node, "error", err)
				}
			})
		}
		checks.Wait()
	}
}

func evictIfSilent(ctx context.Context, client *kube.Client, node string) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	var all, unmarked []*corev1.Pod
	for namespace, label := range map[string]string{kube.Namespace: kube.ComponentLabel, "": kube.ManagedLabel} {
		pods, _, err := client.Pods().List(ctx, namespace,
			metav1.ListOptions{LabelSelector: label, FieldSelector: "spec.nodeName=" + node, ResourceVersion: "0"})
		if err != nil {
			return err
		}
		all = append(all, pods...)
	}
	for _, pod := range all {
		if pod.Labels[kube.LostLabel] == "" || pod.DeletionTimestamp == nil {
			unmarked = append(unmarked, pod)
		}
	}
	if len(unmarked) == 0 || anyAnswers(ctx, all) {
		return nil
	}
	slog.Warn("a node is lost, so its pods are replaced", "node", node, "pods", len(unmarked))
	// All are marked before any is deleted, or a replacement could be sent to the same node.
	mark := map[string]any{"metadata": map[string]any{"labels": map[string]string{kube.LostLabel: "true"}}}
	return errors.Join(forEach(unmarked, func(pod *corev1.Pod) error {
		_, err := client.Pods().Patch(ctx, pod.Namespace, pod.Name, types.MergePatchType, mark)
		return err
	}), forEach(unmarked, func(pod *corev1.Pod) error {
		return client.Pods().Delete(ctx, pod.Namespace, pod.Name, metav1.DeleteOptions{})
	}))
}

// anyAnswers takes a refusal for an answer, so neither the port nor the state of the pod's programs matters.
func anyAnswers(ctx context.Context, pods []*corev1.Pod) bool {
	var answered atomic.Bool
	_ = forEach(pods, func(pod *corev1.Pod) error {
		if pod.Status.PodIP == "" {
			return nil
		}
		conn, err := web.Dial(ctx, "tcp", net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(kube.MetricsPort)))
		if err == nil {
			_ = conn.Close()
		}
		if !web.HostIsGone(err) {
			answered.Store(true)
		}
		return nil
	})
	return answered.Load()
}

func forEach(pods []*corev1.Pod, do func(*corev1.Pod) error) error {
	failures := make([]error, len(pods))
	var group sync.WaitGroup
	for i, pod := range pods {
		group.Go(func() {
			if err := do(pod); !apierrors.IsNotFound(err) {
				failures[i] = err
			}
		})
	}
	group.Wait()
	return errors.Join(failures...)
}
