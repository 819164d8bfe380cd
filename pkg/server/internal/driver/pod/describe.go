package pod

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/internal/kube"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver/pod/podspec"
)

// Pods describes every pod of ours. A Deployment whose pods are being refused stands in for them.
func (d *Driver) Pods() []api.Pod {
	var pods []api.Pod
	for _, pod := range otherPods(d.cluster) {
		pods = append(pods, describe(pod, podspec.Stuck(pod), isReady(pod)))
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, pod := range d.pods {
		pods = append(pods, describeTracked(pod, time.Now())...)
	}
	for owner, p := range d.pools.pools {
		pods = append(pods, describeRefused(d.cluster, owner, &p.template, p.refusal)...)
	}
	for owner, r := range d.replicas.replicas {
		pods = append(pods, describeRefused(d.cluster, owner, &r.template, r.refusal)...)
	}
	return pods
}

// otherPods are those of the components and of builds.
func otherPods(c *cluster) []*corev1.Pod {
	builders := slices.DeleteFunc(c.pods.all(), func(pod *corev1.Pod) bool {
		return pod.Labels[podspec.RoleLabel] != string(api.RoleBuilder)
	})
	return append(builders, c.controlPods.all()...)
}

func describe(pod *corev1.Pod, trouble *podspec.Trouble, running bool) api.Pod {
	described := api.Pod{
		Name: pod.Name, Namespace: pod.Namespace, UID: string(pod.UID), State: api.PodStarting,
		Role:      cmp.Or(api.PodRole(pod.Labels[podspec.RoleLabel]), api.RoleControl),
		Component: pod.Labels[kube.ComponentLabel], Environment: pod.Labels[podspec.EnvironmentLabel],
		Function: pod.Annotations[targetAnnotation], IP: pod.Status.PodIP, Node: pod.Spec.NodeName,
		Created: pod.CreationTimestamp.Time,
	}
	if described.Function != "" {
		described.ExecutorType = api.ExecutorType(pod.Labels[executorTypeLabel])
	}
	for _, status := range pod.Status.ContainerStatuses {
		described.Restarts += int(status.RestartCount)
	}
	switch {
	case pod.DeletionTimestamp != nil:
		described.State = api.PodDraining
	case trouble != nil:
		described.State, described.Reason, described.Message = api.PodFailing, trouble.Reason, trouble.Message
	case running:
		described.State = api.PodRunning
	}
	return described
}

// describeTracked gives one entry for each instance, or one for a pod that has none.
func describeTracked(p *trackedPod, now time.Time) (pods []api.Pod) {
	if p.isEmpty() && len(p.state.Instances) == len(p.stopping) && (p.retired && p.loadFailure == "" || p.isLeaving()) {
		return nil // It is no more than a container that has yet to stop.
	}
	if p.holdsData() && p.isEmpty() && p.canLoad() || p.isWaiting() {
		return nil // It only lingers.
	}
	trouble := p.trouble(now)
	if p.loadFailure != "" && trouble == nil {
		trouble = &podspec.Trouble{Reason: "LoadFailed", Message: p.loadFailure}
	}
	pod := describe(p.Pod, trouble, len(p.instances) > 0 || p.isGeneric() && p.canLoad())
	pod.MemoryBytes = p.state.MemoryBytes / int64(max(len(p.instances), 1))
	if pod.State == api.PodStarting {
		pod.Message = p.waitingFor()
	}
	if len(p.instances) == 0 {
		return []api.Pod{pod}
	}
	for _, held := range p.instances {
		// A pool's pod is in its environment's namespace, but is looked for in its function's.
		pod.Role, pod.Namespace, pod.Function = api.RoleSpecialized, held.Function.Namespace, held.Function.Name
		pod.Instance, pod.ExecutorType = held.ID, held.Executor
		pods = append(pods, pod)
	}
	return pods
}

func describeRefused(c *cluster, owner api.Key, template *corev1.PodTemplateSpec, known *podspec.Trouble) []api.Pod {
	deployment := c.deployment(owner)
	trouble := cmp.Or(known, podsRefused(deployment, template))
	if trouble == nil {
		return nil
	}
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta}
	pod.Namespace, pod.Name, pod.CreationTimestamp = owner.Namespace, objectName(owner), metav1.Now()
	if deployment != nil {
		pod.CreationTimestamp = deployment.CreationTimestamp
	}
	return []api.Pod{describe(pod, trouble, false)}
}

// DeletePod deletes a pod that Pods lists. Its agent holds it until its instances have been stopped.
func (d *Driver) DeletePod(ctx context.Context, namespace, name string) error {
	var found *corev1.Pod
	for _, pod := range otherPods(d.cluster) {
		if pod.Namespace == namespace && pod.Name == name {
			found = pod
		}
	}
	d.locked(func() {
		for _, p := range d.pods {
			if p.Name == name && (p.Namespace == namespace || p.tenant == namespace) {
				found = p.Pod
				d.instances.reportLeaving(p)
			}
		}
	})
	if found == nil {
		return apierrors.NewNotFound(corev1.Resource("pods"), name)
	}
	return ignoreNotFound(d.cluster.pods.Delete(ctx, found.Namespace, name, metav1.DeleteOptions{}))
}
