package install

import (
	"context"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/internal/kube"
	"fission.local/fission/pkg/server/api"
)

const (
	// protocolAnnotation has the api.Protocol of a component's pod.
	protocolAnnotation = "fission.io/protocol"
	// drainLimit is above the routers' terminationGracePeriodSeconds.
	drainLimit = 8 * time.Minute
)

// applyComponents replaces the pods of an earlier protocol in the order that loses no request. An executor feeds no
// such router, which then cannot start a cold function, whereas a router takes the table of an earlier executor. The
// controller is last, so that the API takes nothing new while a component would ignore it.
func applyComponents(ctx context.Context, client *kube.Client, objects []*object) error {
	for _, component := range []string{kube.Router, kube.Executor, kube.Controller} {
		deployment := named(objects, kindDeployment, component)
		if err := applyStage(ctx, client, []*object{deployment}, stagePods); err != nil {
			return err
		}
		if err := waitOut(ctx, func() []blocker { return replacing(ctx, client, component) }); err != nil {
			return err
		}
	}
	return nil
}

// replacing is empty once a component has no running pod of an earlier protocol, not even one that drains.
func replacing(ctx context.Context, client *kube.Client, component string) (blockers []blocker) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	pods, _, err := client.Pods().List(ctx, kube.Namespace, metav1.ListOptions{LabelSelector: kube.ComponentLabel})
	if err != nil {
		return []blocker{apiBlocker(err)}
	}
	isOutdated := func(pod *corev1.Pod) bool {
		protocol, _ := strconv.Atoi(pod.Annotations[protocolAnnotation])
		return protocol < api.Protocol
	}
	// Without an executor no new router becomes ready, and no old one has anything to lose.
	if !slices.ContainsFunc(pods, isReadyExecutor) {
		return nil
	}
	pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return pod.Labels[kube.ComponentLabel] != component })
	at := slices.IndexFunc(pods, func(pod *corev1.Pod) bool {
		return isOutdated(pod) && pod.Status.Phase == corev1.PodRunning
	})
	if at < 0 {
		return nil
	}
	for _, pod := range pods {
		if !isOutdated(pod) && pod.DeletionTimestamp == nil {
			blockers = append(blockers, podBlockers(pod, func() bool { return nodeStarting(ctx, client) })...)
		}
	}
	return append(blockers, blocker{component, "pod " + pods[at].Name + " of the earlier release has not been replaced",
		"See why with: kubectl describe pods -n " + kube.Namespace + " -l " + kube.ComponentLabel + "=" + component,
		drainLimit})
}

func isReadyExecutor(pod *corev1.Pod) bool {
	return pod.Labels[kube.ComponentLabel] == kube.Executor &&
		slices.ContainsFunc(pod.Status.Conditions, func(condition corev1.PodCondition) bool {
			return condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue
		})
}
