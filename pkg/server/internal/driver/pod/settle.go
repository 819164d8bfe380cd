package pod

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"fission.local/fission/internal/kube"
	"fission.local/fission/pkg/server/internal/driver/pod/podspec"
)

const (
	// emptyGrace is for the containers of a pool's pod that holds nothing.
	emptyGrace = 10
	// eventsEvery spaces the looks at the events of a pod that has not started. Its status
	// says nothing of a volume that cannot be mounted.
	eventsEvery = 4 * time.Second
)

func (d *Driver) reconcilePod(ctx context.Context, uid types.UID) error {
	var m *member
	var pod *corev1.Pod
	var remove, overdue bool
	d.locked(func() {
		if m = d.members[uid]; m == nil || m.object.DeletionTimestamp != nil {
			return
		}
		pod = m.object
		remove = m.retired && m.isEmpty() && (!m.isReplica() || m.hasEnded())
		if pod.Spec.NodeName != "" && pod.Status.PodIP == "" {
			if m.eventsRead.IsZero() {
				m.eventsRead = time.Now()
			}
			if overdue = time.Since(m.eventsRead) >= eventsEvery; overdue {
				m.eventsRead = time.Now()
			}
			d.queue.AddAfter(podKey(pod), time.Until(m.eventsRead.Add(eventsEvery)))
		}
	})
	switch {
	case remove:
		return d.remove(ctx, m, pod, new(int64(emptyGrace)))
	case overdue:
		return d.readEvents(ctx, m, pod)
	}
	return nil
}

func (d *Driver) remove(ctx context.Context, m *member, pod *corev1.Pod, graceSeconds *int64) error {
	err := d.pods.Delete(ctx, pod.Namespace, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: graceSeconds})
	if apierrors.IsNotFound(err) {
		d.locked(func() { d.forget(m) })
	}
	return unlessGone(err)
}

func (d *Driver) readEvents(ctx context.Context, m *member, pod *corev1.Pod) error {
	events, _, err := kube.Core[*corev1.Event](d.config.Client, "events").List(ctx, pod.Namespace, metav1.ListOptions{
		FieldSelector: "type=Warning,reason!=FailedScheduling,involvedObject.uid=" + string(pod.UID),
	})
	if len(events) == 0 {
		return err
	}
	latest := events[0]
	for _, event := range events {
		if podspec.Unmountable(event) != nil || podspec.Unmountable(latest) == nil && event.LastTimestamp.After(latest.LastTimestamp.Time) {
			latest = event
		}
	}
	d.locked(func() {
		m.event = latest
		d.review(m)
	})
	return nil
}
