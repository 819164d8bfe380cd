package buildpod

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/driver/pod/podspec"
)

// use is what this controller has done with a pod.
type use struct {
	taken, deleted bool
	last           time.Time
}

func keyOf(pod *corev1.Pod) driver.Key { return driver.Key{Namespace: pod.Namespace, Name: pod.Name} }

// claim takes a pod for one build, and makes one if none is free.
func (b *Builder) claim(
	ctx context.Context, wanted *corev1.Pod, log io.Writer,
) (key driver.Key, reused bool, err error) {
	sameTemplate := func(pod *corev1.Pod) bool { return pod.Labels[templateLabel] == wanted.Labels[templateLabel] }
	b.removeFree(ctx, func(pod *corev1.Pod, _ use) bool {
		return pod.Namespace == wanted.Namespace &&
			pod.Labels[podspec.EnvironmentLabel] == wanted.Labels[podspec.EnvironmentLabel] && !sameTemplate(pod)
	})
	if key, found := b.take(func(pod *corev1.Pod, _ use) bool { return sameTemplate(pod) }); found {
		return key, true, nil
	}
	fmt.Fprintf(log, "Starting a builder pod on %s.\n", wanted.Spec.Containers[0].Image)
	key, err = b.create(ctx, wanted.DeepCopy())
	return key, false, err
}

// take claims a free pod that matches. It prefers the one used last, whose caches are the warmest.
func (b *Builder) take(matches func(*corev1.Pod, use) bool) (key driver.Key, found bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	var free []driver.Key
	for _, item := range b.pods.GetStore().List() {
		pod := item.(*corev1.Pod)
		key := keyOf(pod)
		if _, known := b.use[key]; !known {
			b.use[key] = use{last: time.Now()} // An earlier controller made it.
		}
		if used := b.use[key]; !used.taken && !used.deleted && pod.DeletionTimestamp == nil && matches(pod, used) {
			free = append(free, key)
		}
	}
	if len(free) == 0 {
		return key, false
	}
	key = slices.MaxFunc(free, func(one, other driver.Key) int { return b.use[one].last.Compare(b.use[other].last) })
	b.use[key] = use{taken: true}
	return key, true
}

func (b *Builder) create(ctx context.Context, pod *corev1.Pod) (driver.Key, error) {
	pod.Name = fmt.Sprintf("builder-%.40s-%s", pod.Labels[podspec.EnvironmentLabel], rand.String(6))
	key := keyOf(pod)
	container := &pod.Spec.Containers[0]
	container.Env = append(container.Env, corev1.EnvVar{Name: tokenVariable, Value: b.tokenOf(key)})
	if err := b.config.Image.Share(ctx, b.config.Client, pod.Namespace); err != nil {
		return key, err
	}
	b.recordUse(key, use{taken: true})
	_, err := b.config.Client.Pods().Create(ctx, pod)
	for changed := b.changed.Next(); err == nil && b.lookup(key) == nil; changed = b.changed.Next() {
		select {
		case <-changed:
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	if err != nil {
		b.release(ctx, key, false)
		return key, fmt.Errorf("creating a builder pod: %w", err)
	}
	return key, nil
}

func (b *Builder) recordUse(pod driver.Key, latest use) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.use[pod] = latest
}

// release frees a pod that was taken, or deletes it.
func (b *Builder) release(ctx context.Context, pod driver.Key, remove bool) {
	b.recordUse(pod, use{deleted: remove, last: time.Now()})
	if !remove {
		return
	}
	err := b.config.Client.Pods().Delete(ctx, pod.Namespace, pod.Name, metav1.DeleteOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		slog.Warn("cannot delete a builder pod", "pod", pod.String(), "error", err)
	}
}

func (b *Builder) removeFree(ctx context.Context, unwanted func(*corev1.Pod, use) bool) {
	for key, found := b.take(unwanted); found; key, found = b.take(unwanted) {
		b.release(ctx, key, true)
	}
}

// removeUnused deletes idle and dead pods. Kubernetes deletes those of an environment that goes.
func (b *Builder) removeUnused(ctx context.Context) {
	idle := time.Duration(b.config.Limits.PoolIdleSeconds) * time.Second
	for ticks := time.Tick(min(idle, time.Minute)); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
		b.forgetGone()
		b.removeFree(ctx, func(pod *corev1.Pod, used use) bool {
			return time.Since(used.last) > idle && !b.isKept(pod, used) || pod.Status.Phase == corev1.PodFailed ||
				pod.Status.Phase == corev1.PodSucceeded
		})
	}
}

// isKept reports whether a pod has keepLabel, and no other like it has been used since. It needs the lock.
func (b *Builder) isKept(pod *corev1.Pod, used use) bool {
	return pod.Labels[keepLabel] != "" && !slices.ContainsFunc(b.pods.GetStore().List(), func(item any) bool {
		other := item.(*corev1.Pod)
		return other.Labels[templateLabel] == pod.Labels[templateLabel] && b.use[keyOf(other)].last.After(used.last)
	})
}

// forgetGone drops the records of pods that are gone, and of failed deletions, which makes those pods free again.
func (b *Builder) forgetGone() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for key, used := range b.use {
		if used.deleted || !used.taken && b.lookup(key) == nil {
			delete(b.use, key)
		}
	}
}
