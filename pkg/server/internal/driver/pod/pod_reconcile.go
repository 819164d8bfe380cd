package pod

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// emptyGrace is the grace period, in seconds, of a pod that holds nothing.
	emptyGrace = 10
	// eventsInterval is how often the events of a pod that has not started are read. Its status
	// says nothing of a volume that cannot be mounted.
	eventsInterval = 4 * time.Second
)

// reconcilePod deletes a pod that is of no more use, and finds out why one does not start.
func (t *tracker) reconcilePod(ctx context.Context, uid types.UID) error {
	t.mu.Lock()
	pod := t.pods[uid]
	if pod == nil || pod.DeletionTimestamp != nil {
		t.mu.Unlock()
		return nil
	}
	// A running replica is deleted by its manager, which must first lower the Deployment's count.
	object, unneeded := pod.Pod, pod.retired && pod.isEmpty() && (!pod.isReplica() || pod.hasEnded())
	readEvents := false
	if now := time.Now(); pod.Spec.NodeName != "" && pod.Status.PodIP == "" {
		if !now.Before(pod.eventsDue) {
			readEvents, pod.eventsDue = !pod.eventsDue.IsZero(), now.Add(eventsInterval)
		}
		t.queue.AddAfter(podKey(pod), pod.eventsDue.Sub(now))
	}
	t.mu.Unlock()

	if unneeded {
		return t.deletePod(ctx, object, new(int64(emptyGrace)))
	}
	if !readEvents {
		return nil
	}
	warning, err := t.cluster.latestWarning(ctx, object)
	if warning != nil {
		t.locked(func() {
			pod.warning = warning
			t.review(pod)
		})
	}
	return err
}

func (t *tracker) deletePod(ctx context.Context, object *corev1.Pod, graceSeconds *int64) error {
	options := metav1.DeleteOptions{GracePeriodSeconds: graceSeconds}
	err := t.cluster.pods.Delete(ctx, object.Namespace, object.Name, options)
	if apierrors.IsNotFound(err) {
		t.onPodEvent(object, true)
	}
	return ignoreNotFound(err)
}
